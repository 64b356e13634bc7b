// All that is known of one message.

import {openDialog} from "../../components/dialog.js";
import {exchangeLink, queueLink} from "../../components/links.js";
import {bar, facts} from "../../components/widgets.js";
import {html} from "../../core/dom.js";
import {asText, count} from "../../core/format.js";
import {bodyView} from "./body.js";
import {consumerLabel, deathsOf, shortTime} from "./message.js";

/** @typedef {import("./message.js").Message} Message */
/** @typedef {import("../../core/dom.js").Child} Child */

/** @param {string} title @param {Child} content */
const section = (title, content) => content && [html("h2", {}, title), content];

/** @param {Record<string, unknown>} table */
const valuesOf = table => Object.keys(table).length > 0 &&
  facts(Object.entries(table).map(([name, value]) => [name, html("code", {}, asText(value))]));

/** @param {string} vhost @param {Record<string, unknown>} death */
function deathLine(vhost, {reason, queue, count: times, time, exchange, "routing-keys": keys}) {
  const first = typeof time === "number" && new Date(time * 1000).toJSON();
  return html("li", {}, `${asText(reason)} in `, queueLink(vhost, asText(queue)), `, ${asText(times)}×`,
              first && `, first at ${shortTime(first)} UTC`,
              html("div", {class: "faint"}, `exchange ${asText(exchange) || "(default)"}, routing keys ${asText(keys)}`));
}

/** @param {string} label @param {string} [time] @returns {[string, string] | null} */
const moment = (label, time) => time ? [label, `${shortTime(time)} UTC`] : null;

/** @param {string} vhost @param {Message} message @param {string[]} bodyPath */
export function messageDetails(vhost, message, bodyPath) {
  const {headers, ...properties} = message.properties;
  const deaths = deathsOf(message);
  return html("div", {class: "message"},
    facts([["Exchange", exchangeLink(vhost, message.exchange)],
           ["Routing key", html("code", {}, message.routing_key)],
           message.state ? ["State", message.state] : null,
           message.deliveries ? ["Deliveries", count(message.deliveries)] : null,
           moment("Published", message.published_at), moment("Due", message.due_at), moment("Given up", message.time),
           message.consumer ? ["Given up by", consumerLabel(message.consumer)] : null,
           message.reason ? ["Reason", message.reason] : null]),
    bodyView(message, bodyPath),
    section("Deaths, newest first", deaths.length > 0 && html("ul", {}, deaths.map(death => deathLine(vhost, death)))),
    section("Headers", valuesOf(headers ?? {})),
    section("Properties", valuesOf(properties)));
}

/** A dialog that only shows something. @param {string} title @param {Child[]} content */
export function openReader(title, ...content) {
  const dialog = openDialog(title, bar(html("button", {autofocus: true, click: () => dialog.close()}, "Close")), content);
  dialog.classList.add("reader");
}
