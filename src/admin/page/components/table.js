// The table of every list. It is given all rows, and filters, sorts and pages them itself.

import {html, update} from "../core/dom.js";
import {count, counted} from "../core/format.js";
import {matching, sorted, textsOf} from "./columns.js";
import {HOLDS_ROWS, areRowsHeld} from "./row_hold.js";
import {tableControls} from "./table_controls.js";
import {bar, slot} from "./widgets.js";

const PAGE_SIZE = 50;
// With less room than this for each column, a row's cells go under one another.
const COLUMN_PIXELS = 78;

/** @typedef {import("../core/dom.js").Child} Child */
/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {[one: string, many: string]} noun
 * @property {import("./columns.js").Column<Row>[]} columns One titled "Vhost" adds the choice of vhost.
 * @property {(row: Row) => string} key Unique, and the same for the same object in every refresh.
 * @property {string} [id] Begins its parameters in the URL, where a view has several tables.
 * @property {string} [title]
 * @property {string} [sort] A column's title, after a "-" if descending. By default rows keep their order.
 * @property {string} [empty] What to say when there are no rows at all.
 * @property {boolean} [isPlain] No filter and no count: for a summary, or a page that the server chose.
 * @property {(row: Row) => Child} [actions]
 * @property {(rows: Row[]) => Child} [selectionActions] Lets rows be selected. Also called with none.
 */

/**
 * `element` is a card. `show` gives it rows; with `isNewList` they replace the old ones even under the pointer.
 * @template Row @param {TableOptions<Row>} options
 * @returns {{element: HTMLElement, show(rows: Row[], options?: {isNewList?: boolean}): void}}
 */
export function table({noun, columns, key, id, title, sort = "", empty, isPlain, actions, selectionActions}) {
  /** @type {Row[] | null} */
  let all = null;
  /** @type {Row[]} */
  let onPage = [];
  /** @type {Set<string>} */
  const selected = new Set();
  const controls = tableControls(id, sort, () => draw(true));
  const vhostColumn = columns.find(column => column.title === "Vhost");
  const [summary, selection, pager] = [html("span", {class: "faint count"}), slot(), bar()];
  const head = html("thead");
  const body = html("tbody", HOLDS_ROWS);
  const remark = html("p", {class: "faint"}, "Loading…");
  const heldNote = html("span", {class: "held warn", hidden: true}, "Paused, so that no row moves under the pointer");
  const grid = html("table", {"aria-label": title ?? noun[1], hidden: true}, head, body);
  const element = html("section", {class: "card list", redraw: event => draw(event.detail)},
    (title || !isPlain || selectionActions) && bar(title && html("h2", {}, title), selection, !isPlain && [controls.filters, summary]),
    grid, remark, pager, heldNote);
  new ResizeObserver(() => grid.classList.toggle(
    "stacked", element.clientWidth < COLUMN_PIXELS * (columns.length + (actions ? 3 : 1)))).observe(element);

  /** @param {Row[]} rows @param {boolean} isSelected */
  function select(rows, isSelected) {
    for (const row of rows) selected[isSelected ? "add" : "delete"](key(row));
    draw(false);
  }

  /** @param {Row[]} rows @param {string} label */
  const selector = (rows, label) => html("input", {
    type: "checkbox", "aria-label": label, checked: rows.length > 0 && rows.every(row => selected.has(key(row))),
    change: event => select(rows, event.target.checked)});

  /** @param {import("./columns.js").Column<Row>} column @param {string} order */
  function header({title: name, figure, meaning}, order) {
    const [first, second] = figure ? [`-${name}`, name] : [name, `-${name}`];
    return html("th", {class: figure && "number", scope: "col", title: meaning,
                       "aria-sort": order === name ? "ascending" : order === `-${name}` && "descending"},
                html("button", {click: () => controls.choose({sort: order === first ? second : first})}, name));
  }

  /** @param {import("./columns.js").Column<Row>} column @param {Row} row */
  function cell(column, row) {
    const texts = textsOf(column, row);
    const content = column.cell ? column.cell(row) : texts.map(text => html("div", {}, text));
    return html("td", {class: column.figure ? "number" : column.isWhole ? "text whole" : "text", "data-title": column.title},
                html("div", {title: !column.figure && texts.join("\n")}, content));
  }

  /** One that has gone keeps its place and size, but takes no click. @param {Row} row @param {Row | undefined} latest */
  const line = (row, latest) => html("tr", {"data-key": key(row), class: !latest && "gone"},
    selectionActions && html("td", {class: "select", inert: !latest}, selector([row], `Select ${textsOf(columns[0], row)[0]}`)),
    columns.map(column => cell(column, row)),
    actions && html("td", {class: "actions", inert: !latest}, actions(latest ?? row)));

  /** @param {Row[]} rows @param {import("./table_controls.js").Choice} choice */
  function chosenRows(rows, {filter, exact, vhost, sort: order}) {
    const inVhost = vhost && vhostColumn ? rows.filter(row => textsOf(vhostColumn, row).includes(vhost)) : rows;
    const found = matching(inVhost, columns, filter, exact);
    const column = columns.find(each => each.title === order.replace(/^-/, ""));
    return column ? sorted(found, column, order.startsWith("-")) : found;
  }

  /** @param {Row[]} rows @param {Map<string, Row>} byKey All that exist. */
  function drawRows(rows, byKey) {
    onPage = rows;
    update(body, rows.map(row => line(row, byKey.get(key(row)))));
  }

  /** Renews the rows that are shown, unless that changes the height of one. @param {Map<string, Row>} byKey */
  function drawInPlace(byKey) {
    const heights = () => [...body.rows].map(row => row.offsetHeight).join();
    const [shown, before] = [onPage, heights()];
    drawRows(shown.map(row => byKey.get(key(row)) ?? row), byKey);
    if (heights() !== before) drawRows(shown, byKey);
  }

  /** @param {boolean} evenIfHeld */
  function draw(evenIfHeld) {
    if (!all) return;
    const choice = controls.choice();
    const rows = chosenRows(all, choice);
    const pages = Math.ceil(rows.length / PAGE_SIZE);
    const page = Math.min(choice.page, pages);
    const byKey = new Map(all.map(row => [key(row), row]));
    const due = rows.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
    for (const each of selected) if (!byKey.has(each)) selected.delete(each);
    if (areRowsHeld() && !evenIfHeld) drawInPlace(byKey);
    else drawRows(due, byKey);
    heldNote.hidden = due.length === onPage.length && due.every((row, index) => row === onPage[index]);

    controls.drawFilters(vhostColumn ? all.flatMap(row => textsOf(vhostColumn, row)) : []);
    update(summary, rows.length < all.length && `${count(rows.length)} of `, counted(all.length, ...noun));
    update(selection, selectionActions?.(rows.filter(row => selected.has(key(row)))));
    update(head, html("tr", {}, selectionActions && html("th", {class: "select"}, selector(onPage, "Select all on this page")),
                      columns.map(column => header(column, choice.sort)), actions && html("td")));
    update(remark, rows.length < all.length ? `No ${noun[0]} matches the filter.` : empty ?? `No ${noun[1]}.`);
    update(pager, controls.pager(page, pages));
    grid.hidden = !onPage.length;
    remark.hidden = onPage.length > 0;
  }

  return {element, show(rows, {isNewList = !all} = {}) {
    all = rows;
    draw(isNewList);
  }};
}
