// The control for an AMQP table, such as arguments or headers: a line with a key, a type and a value for each entry.

import {html} from "../core/dom.js";
import {messageOf} from "../core/format.js";
import {parseJson, toJson} from "../core/json.js";
import {bar} from "./widgets.js";

/** @typedef {"Text" | "Number" | "Boolean" | "JSON"} ValueType */
/** @typedef {{key: string, type: ValueType, meaning?: string, when?: (choices: Record<string, any>) => boolean}} KnownKey
 * `when` says whether it is offered, as for a field. */

/** @param {string} text */
export function parseNumber(text) {
  const plain = text.trim();
  if (!/^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(plain) || !Number.isFinite(Number(plain)))
    throw new Error(`"${text}" is not a number`);
  return parseJson(plain);
}

/** @type {Record<ValueType, (text: string) => unknown>} */
const PARSERS = {
  Text: text => text,
  Number: parseNumber,
  Boolean(text) {
    const word = text.trim().toLowerCase();
    if (word !== "true" && word !== "false") throw new Error(`"${text}" is neither true nor false`);
    return word === "true";
  },
  JSON: parseJson,
};

/** An input drops line breaks, so a text that has any is written as JSON. @param {unknown} value @returns {ValueType} */
const typeOf = value => typeof value === "string" && !/[\r\n]/.test(value) ? "Text" : typeof value === "boolean" ? "Boolean"
  : typeof value === "number" || typeof value === "bigint" ? "Number" : "JSON";

/** @param {Record<string, unknown>} initial @param {KnownKey[]} knownKeys */
export function tableControl(initial, knownKeys) {
  const lines = html("div", {class: "entries"});
  /** @type {Set<{key: HTMLInputElement, type: HTMLSelectElement, value: HTMLInputElement}>} */
  const entries = new Set();
  const adder = html("button", {type: "button", click: () => add("", "Text", "").key.focus()}, "Add an entry");

  /** @param {string} key @param {ValueType} type @param {string} value */
  function add(key, type, value) {
    const entry = {
      key: html("input", {value: key, placeholder: "Key", "aria-label": "Key"}),
      type: html("select", {"aria-label": "Type"}, Object.keys(PARSERS).map(name => html("option", {selected: name === type}, name))),
      value: html("input", {value, placeholder: "Value", "aria-label": "Value"}),
    };
    function drop() {
      entries.delete(entry);
      line.remove();
      adder.focus();
    }
    const line = html("div", {}, entry.key, entry.type, entry.value,
                      html("button", {type: "button", click: drop, "aria-label": "Remove this entry"}, "×"));
    entries.add(entry);
    lines.append(line);
    return entry;
  }

  function read() {
    const table = new Map();
    for (const {key, type, value} of entries) {
      if (!key.value && !value.value) continue;
      if (!key.value) throw new Error(`the value "${value.value}" has no key`);
      if (table.has(key.value)) throw new Error(`the key "${key.value}" is given twice`);
      try {
        table.set(key.value, PARSERS[/** @type {ValueType} */ (type.value)](value.value));
      } catch (error) {
        throw new Error(`${key.value}: ${messageOf(error)}`, {cause: error});
      }
    }
    return Object.fromEntries(table);
  }

  for (const [key, value] of Object.entries(initial)) add(key, typeOf(value), typeOf(value) === "Text" ? String(value) : toJson(value));
  const offers = knownKeys.map(({key, type, meaning}) =>
    html("button", {type: "button", class: "offer", title: meaning, click: () => add(key, type, "").value.focus()}, key));

  /** @param {Record<string, any>} choices */
  function offerFor(choices) {
    knownKeys.forEach(({when}, index) => offers[index].toggleAttribute("hidden", when ? !when(choices) : false));
  }
  return {element: html("div", {}, lines, bar(adder, offers)), read, offerFor};
}
