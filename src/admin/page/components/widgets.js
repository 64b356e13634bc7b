// The small parts that views are made of.

import {html} from "../core/dom.js";
import {asText} from "../core/format.js";
import {hrefOf} from "../core/url.js";

/** @typedef {import("../core/dom.js").Child} Child */
/** @typedef {"faint" | "blue" | "good" | "warn" | "bad"} Tone */

/** @param {string} text @param {Tone} tone @param {string} [meaning] */
export const pill = (text, tone = "faint", meaning) => html("span", {class: `pill ${tone}`, title: meaning}, text);

/** @param {Child[]} content */
export const note = (...content) => html("p", {class: "faint"}, content);

/** A row that wraps. @param {Child[]} content */
export const bar = (...content) => html("div", {class: "bar"}, content);

/** Side by side where there is room. @param {Child[]} content */
export const pair = (...content) => html("div", {class: "pair"}, content);

/** A place for `update` to fill, which takes no room of its own. */
export const slot = () => html("div", {class: "slot"});

/** @param {string} title @param {Child[]} controls */
export const heading = (title, ...controls) => bar(html("h1", {title}, title), controls);

/** @param {string | null} title @param {Child[]} content */
export const card = (title, ...content) => html("section", {class: "card"}, title && html("h2", {}, title), content);

/** @param {([label: string, value: string, tone?: Tone | null] | false | null)[]} items */
export const tiles = items => html("div", {class: "tiles"}, items.map(item => item &&
  html("div", {class: "card"}, html("span", {class: "faint"}, item[0]), html("strong", {class: item[2]}, item[1]))));

/** @param {([label: string, value: Child] | false | null)[]} items */
export const facts = items => html("dl", {}, items.map(item => item && [html("dt", {}, item[0]), html("dd", {}, item[1])]));

/** Arguments, headers or a policy's definition, a line for each key. @param {Record<string, unknown> | null} [table] */
export const entryLines = table => Object.entries(table ?? {}).map(([key, value]) => `${key}: ${asText(value)}`);

/** @param {Record<string, unknown> | null} [table] */
export const entries = table => entryLines(table).map(line => html("div", {}, html("code", {}, line)));

/**
 * @param {string[]} path Of the object. The first tab is there, and the others one name below.
 * @param {[name: string, label: string][]} all @param {string} [current]
 */
export const tabs = (path, all, current = all[0][0]) => html("nav", {class: "tabs", "aria-label": "Sections"},
  all.map(([name, label], index) =>
    html("a", {href: hrefOf(index ? [...path, name] : path), "aria-current": name === current && "page"}, label)));

/** Hands a file to the browser to save. @param {Blob} content @param {string} name */
export function download(content, name) {
  const href = URL.createObjectURL(new Blob([content], {type: "application/octet-stream"}));
  html("a", {href, download: name}).click();
  URL.revokeObjectURL(href);
}
