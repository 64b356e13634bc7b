// Builds elements. Strings always become text nodes, so no name or body is ever parsed as markup.

/** @typedef {Node | string | null | undefined | false | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {(event: any) => unknown} Listener */
/** @typedef {Record<string, string | number | boolean | null | undefined | Listener>} Attributes */

// These hold what the user did, which a fresh copy of the element cannot know.
const KEPT_ATTRIBUTES = new Set(["open", "aria-busy"]);

/** @type {WeakMap<EventTarget, Map<string, Listener>>} */
const listeners = new WeakMap();

/** @param {Event} event */
function dispatch(event) {
  if (event.currentTarget) listeners.get(event.currentTarget)?.get(event.type)?.(event);
}

/** @param {Element} element @param {Map<string, Listener>} byEvent */
function listen(element, byEvent) {
  listeners.set(element, byEvent);
  for (const name of byEvent.keys()) element.addEventListener(name, dispatch);
}

/** @param {Child} child @returns {(Node | string)[]} */
const present = child => Array.isArray(child) ? child.flatMap(present) : child == null || child === false ? [] : [child];

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Children} children */
function fill(element, attributes, children) {
  const byEvent = new Map();
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") byEvent.set(name, value);
    else if (value != null && value !== false) element.setAttribute(name, String(value));
  }
  listen(element, byEvent);
  element.append(...present(children));
  return element;
}

/**
 * An attribute that is a function listens for the event of that name.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes} attributes @param {Children} children
 */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Children} children */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A part of index.html. @param {string} id */
export const part = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Node | undefined} node */
const keyOf = node => node instanceof Element ? node.getAttribute("data-key") : null;

/** @param {Node} old @param {Node} fresh Of the same kind. */
function copy(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name) && !KEPT_ATTRIBUTES.has(name)) old.removeAttribute(name);
  for (const {name, value} of fresh.attributes)
    if (old.getAttribute(name) !== value && !KEPT_ATTRIBUTES.has(name)) old.setAttribute(name, value);
  listen(old, listeners.get(fresh) ?? new Map());
  patch(old, [...fresh.childNodes]);
  if (old instanceof HTMLInputElement) old.checked = old.defaultChecked;
  if (old instanceof HTMLOptionElement && old.defaultSelected) old.selected = true;
}

/** @param {Element} parent @param {Node[]} fresh */
function patch(parent, fresh) {
  const keyed = new Map([...parent.children].map(child => [keyOf(child), child]));
  const wanted = new Set(fresh.map(keyOf));
  for (const [key, child] of keyed) if (key !== null && !wanted.has(key)) child.remove();
  fresh.forEach((node, index) => {
    const here = parent.childNodes[index];
    const key = keyOf(node);
    const old = key !== null ? keyed.get(key) : keyOf(here) === null ? here : undefined;
    if (!old) parent.insertBefore(node, here ?? null);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else copy(old === here ? old : parent.insertBefore(old, here ?? null), node);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild?.remove();
}

/**
 * Changes only what differs, so that a refresh keeps the selection and the focus. An element with
 * `data-key` follows its key, and others their place. `children` must be newly built: a table or
 * a form, which has state, goes in a view's `content` or in `show`.
 * @param {Element} parent @param {Children} children
 */
export function update(parent, ...children) {
  const focused = document.activeElement;
  patch(parent, [...html("div", {}, children).childNodes]);
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({preventScroll: true});
}

/** @param {Element} parent @param {Children} children */
export const show = (parent, ...children) => parent.replaceChildren(...present(children));
