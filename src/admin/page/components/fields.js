// The fields of a form.

import {html, show} from "../core/dom.js";
import {parseNumber, tableControl} from "./table_field.js";

/** @typedef {string | [value: string, label: string]} Option */
/** @typedef {Record<string, any>} Values By the fields' names. */
/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {"text" | "password" | "number" | "checkbox" | "select" | "textarea" | "table" | "file"} [type]
 * An empty number or file reads as undefined, and a table as an object.
 * @property {any} [value]
 * @property {Option[]} [options] Of a select, or suggestions for a text.
 * @property {import("./table_field.js").KnownKey[]} [knownKeys] Of a table.
 * @property {number} [rows] Of a textarea.
 * @property {boolean} [required]
 * @property {string} [hint]
 * @property {string} [group] The title of the folded section that it goes in.
 * @property {(choices: Values) => boolean} [when] Whether it applies, given the form's selects and checkboxes.
 */
/** @typedef {{element: HTMLElement, read(): unknown, setOptions?(options: Option[]): void, offerFor?(choices: Values): void}} Control */

let lists = 0;

/** @param {Option[]} options @param {string} [chosen] */
const optionElements = (options, chosen) => options.map(option => {
  const [value, label] = typeof option === "string" ? [option, option] : option;
  return html("option", {value, selected: value === chosen}, label);
});

/** Redraws the options only if they differ, as that closes a list that is open.
 * @param {HTMLElement} list @param {Option[]} options @param {() => string} chosen */
function withOptions(list, options, chosen) {
  let drawn = "";
  /** @param {Option[]} fresh */
  function setOptions(fresh) {
    if (drawn !== JSON.stringify(fresh)) show(list, optionElements(fresh, chosen()));
    drawn = JSON.stringify(fresh);
  }
  setOptions(options);
  return setOptions;
}

/** @param {Field} field @returns {Control} */
function controlOf({name, type = "text", value, options, knownKeys = [], required, rows = 5}) {
  const common = {name, required, spellcheck: "false"};
  switch (type) {
  case "table":
    return tableControl(value ?? {}, knownKeys);
  case "select": {
    const element = html("select", common);
    return {element, read: () => element.value,
            setOptions: withOptions(element, options ?? [], () => element.length ? element.value : value)};
  }
  case "textarea": {
    const element = html("textarea", {...common, rows}, value);
    return {element, read: () => element.value};
  }
  case "checkbox": {
    const element = html("input", {...common, type, checked: Boolean(value)});
    return {element, read: () => element.checked};
  }
  case "file": {
    const element = html("input", {...common, type});
    return {element, read: () => element.files?.[0]};
  }
  case "number": {
    const element = html("input", {...common, value: value?.toString(), autocomplete: "off"});
    return {element, read: () => element.value.trim() ? parseNumber(element.value) : undefined};
  }
  default: {
    const list = html("datalist", {id: `suggestions-${++lists}`});
    const input = html("input", {...common, type, value, list: options && list.id,
                                 autocomplete: type === "password" ? "new-password" : "off"});
    return {element: html("div", {}, input, list), read: () => input.value,
            setOptions: withOptions(list, options ?? [], () => "")};
  }
  }
}

/** A fieldset holds the label and the control, so that one which does not apply can be disabled whole.
 * @param {Field} field */
export function buildField(field) {
  const {label, type, hint} = field;
  const control = controlOf(field);
  const element = html("fieldset", {class: `of-${type ?? "text"}`},
    type === "table" ? [html("legend", {}, label), control.element]
      : type === "checkbox" ? html("label", {class: "check"}, control.element, label)
      : html("label", {}, label, control.element),
    hint && html("small", {}, hint));
  return {...field, control, element};
}
