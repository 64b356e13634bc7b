// The form of a parameter whose value is an object: a field for each usual key, and a table of the rest.

import {typedUris, urisOf} from "./uris.js";

/** @typedef {import("../../components/fields.js").Field & {isUris?: boolean, parse?: (text: string) => unknown}} KeyField Its name is the key. */
/** @typedef {Record<string, any>} Value */

const OTHERS = "other keys";

/** @param {unknown} value */
const isBlank = value => value === undefined || value === "" || value === false ||
  (typeof value === "object" && !Object.keys(value ?? {}).length);

/** @param {string} name @param {string} label @param {string} hint @returns {KeyField} */
export const uriField = (name, label, hint) => ({name, label, hint, type: "textarea", rows: 2, required: true, isUris: true});

/** @type {KeyField} */
export const ACK_MODE_FIELD = {
  name: "ack-mode", group: "More settings", label: "Acknowledge", type: "select", hint: "Only on-confirm never loses a message.",
  options: [["", "default (on-confirm)"], "on-confirm", "on-publish", "no-ack"]};

/**
 * A blank field leaves its key out, unless it was stored blank: an empty routing key is not the same as none.
 * @param {KeyField[]} keyFields @param {import("../../components/table_field.js").KnownKey[]} knownKeys
 * @returns {Pick<import("./parameter_actions.js").Component, "fields" | "valueOf">}
 */
export const keyedValue = (keyFields, knownKeys) => ({
  fields: (/** @type {Value} */ shown = {}) => [
    ...keyFields.map(field => ({...field, value: field.isUris ? urisOf(shown[field.name]).join("\n") : shown[field.name]})),
    {name: OTHERS, label: "Other keys", type: "table", group: "More settings", knownKeys,
     value: Object.fromEntries(Object.entries(shown).filter(([key]) => !keyFields.some(({name}) => name === key)))},
  ],

  valueOf(values, /** @type {Value} */ shown = {}, /** @type {Value} */ stored = {}) {
    const value = {...values[OTHERS]};
    for (const {name, isUris, parse} of keyFields) {
      const given = values[name];
      if (isUris) value[name] = typedUris(given, shown[name], stored[name]);
      else if (!isBlank(given)) value[name] = parse ? parse(given) : given;
      else if (name in stored && isBlank(stored[name])) value[name] ??= stored[name];
    }
    return value;
  },
});
