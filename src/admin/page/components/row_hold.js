// While the pointer is on a table's rows, or a dialog is open, no table adds, drops or moves a row.

/** @type {Element | null} */
let pointedAt = null;

export const areRowsHeld = () => Boolean(pointedAt?.isConnected || document.querySelector("dialog[open]"));

/** @param {{evenIfHeld?: boolean}} options */
export function redrawTables({evenIfHeld = false} = {}) {
  for (const table of document.querySelectorAll(".list"))
    table.dispatchEvent(new CustomEvent("redraw", {detail: evenIfHeld}));
}

/** The listeners of a table's body. */
export const HOLDS_ROWS = {
  /** @param {PointerEvent & {target: Element}} event */
  pointerenter(event) {
    pointedAt = event.target;
  },
  pointerleave() {
    pointedAt = null;
    redrawTables();
  },
};
