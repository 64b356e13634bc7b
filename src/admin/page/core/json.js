// JSON with exact integers: one that a number cannot hold is a BigInt.

/** @param {string} _key @param {unknown} value @param {{source?: string}} [context] */
const exactly = (_key, value, context) =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
    ? BigInt(String(context?.source)) : value;

/** A reviver makes parsing several times slower, so only a text with a long number gets one.
 * @param {string} text @returns {any} */
export const parseJson = text => /\d{16}/.test(text) ? JSON.parse(text, exactly) : JSON.parse(text);

const {rawJSON} = /** @type {{rawJSON(text: string): unknown}} */ (/** @type {unknown} */ (JSON));

/** @param {unknown} value @param {number} [indent] */
export const toJson = (value, indent) =>
  JSON.stringify(value, (_key, each) => typeof each === "bigint" ? rawJSON(String(each)) : each, indent);
