// The columns of lists of messages.

import {numberColumn, textColumn} from "../../components/columns.js";
import {pill} from "../../components/widgets.js";
import {html} from "../../core/dom.js";
import {asText, bytes, counted} from "../../core/format.js";
import {hexOf, textOf} from "./body_formats.js";
import {consumerLabel, deathsOf, shortTime} from "./message.js";

/** @typedef {import("./message.js").Message} Message */
/** @typedef {import("../../components/columns.js").Column<Message>} Column */

const PREVIEW_CHARACTERS = 100;
const PREVIEW_BYTES = 16;
const TONES = /** @type {const} */ ({ready: "good", unacked: "blue", waiting: "warn", done: "faint"});

/** @param {Message} message */
function preview({start, size}) {
  const text = textOf(start);
  if (text === null) return hexOf(start.subarray(0, PREVIEW_BYTES)) + (size > PREVIEW_BYTES ? " …" : "");
  const characters = [...text.slice(0, 2 * PREVIEW_CHARACTERS + 1)];
  return characters.slice(0, PREVIEW_CHARACTERS).join("") + (characters.length > PREVIEW_CHARACTERS ? "…" : "");
}

/** @param {Message} message */
function history(message) {
  const [death] = deathsOf(message);
  return [message.deliveries ? counted(message.deliveries, "delivery", "deliveries") : "",
          death ? `${asText(death.reason)} in ${death.queue}` : ""].filter(Boolean);
}

/** @param {string} title @param {"published_at" | "due_at" | "time"} key @returns {Column} */
export const timeColumn = (title, key) => textColumn(`${title} (UTC)`, message => shortTime(message[key]));

/** @type {Column} */
export const stateColumn = textColumn("State", message => [message.state ?? "", ...history(message)], message => [
  message.state && pill(message.state, TONES[message.state]), html("div", {class: "faint history"}, history(message).join(", "))]);

/** @type {Column[]} */
export const LETTER_COLUMNS = [
  timeColumn("Given up", "time"),
  textColumn("Given up by", message => consumerLabel(message.consumer)),
  textColumn("Reason", message => message.reason ?? "none given"),
];

/** @type {Column} */
export const keyColumn = textColumn("Routing key", message => message.routing_key);

/** @param {Column[]} own @param {(message: Message) => void} open @returns {Column[]} */
export const messageColumns = (own, open) => [
  textColumn("Id", message => String(message.id), message =>
    html("button", {class: "opener", "aria-label": `Open ${message.id}`, click: () => open(message)}, String(message.id))),
  ...own,
  textColumn("Body", preview, message => html("code", {}, preview(message))),
  numberColumn("Size", message => message.size, bytes),
];
