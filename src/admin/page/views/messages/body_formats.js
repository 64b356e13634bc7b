// A body as text, indented JSON or hex, in parts small enough for the browser to lay out at once.

const TEXT_PART = 64 << 10;
const HEX_PART = 8 << 10;
const HEX_LINE = 16;
const LONGEST_JSON = 2 << 20;
const DEEPEST_INDENT = 20;

/** @typedef {{count: number, part(index: number): string}} Parts */

/** Null unless the bytes are UTF-8 without NUL. @param {Uint8Array} bytes */
export function textOf(bytes) {
  try {
    return bytes.includes(0) ? null : new TextDecoder("utf-8", {fatal: true, ignoreBOM: true}).decode(bytes);
  } catch {
    return null;
  }
}

/** Why the text cannot be shown as JSON, or null. @param {string | null} text */
export function obstacleToJson(text) {
  if (text === null) return "The body is not text.";
  if (text.length > LONGEST_JSON) return "The body is too long to indent.";
  try {
    JSON.parse(text);
    return null;
  } catch {
    return "The body is not JSON.";
  }
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g;

/** Changes only white space. Parsing and writing it again would round numbers and reorder keys.
 * @param {string} json */
export function indented(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  return json.replace(TOKEN, token => {
    switch (token) {
    case "{": case "[":
      depth++;
      return token + newLine();
    case "}": case "]":
      depth--;
      return newLine() + token;
    case ",":
      return token + newLine();
    case ":":
      return ": ";
    default:
      return token.startsWith('"') ? token : token.replace(/\s/g, "");
    }
  });
}

/** @param {string} text @returns {Parts} */
export function textParts(text) {
  /** Never between the halves of a surrogate pair. @param {number} index */
  const border = index => index * TEXT_PART - Number((text.codePointAt(index * TEXT_PART - 1) ?? 0) > 0xffff);
  return {count: Math.ceil(text.length / TEXT_PART), part: index => text.slice(border(index), border(index + 1))};
}

/** @param {Uint8Array} bytes */
export const hexOf = bytes => Array.from(bytes, byte => byte.toString(16).padStart(2, "0")).join(" ");

/** @param {Uint8Array} bytes @returns {Parts} */
export function hexParts(bytes) {
  /** @param {number} index */
  function part(index) {
    const lines = [];
    for (let at = index * HEX_PART; at < Math.min(bytes.length, (index + 1) * HEX_PART); at += HEX_LINE) {
      const line = bytes.subarray(at, at + HEX_LINE);
      const letters = String.fromCharCode(...line).replace(/[^ -~]/g, ".");
      lines.push(`${at.toString(16).padStart(8, "0")}  ${hexOf(line).padEnd(HEX_LINE * 3)} ${letters}`);
    }
    return lines.join("\n");
  }
  return {count: Math.ceil(bytes.length / HEX_PART), part};
}
