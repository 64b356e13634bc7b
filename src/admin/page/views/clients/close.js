// Closing connections.

import {actionButton} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {nullOn, request} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {count, counted, messageOf} from "../../core/format.js";
import {lackOfTag, userName} from "../../core/session.js";
import {clientName} from "./columns.js";

/** @typedef {import("./connections.js").Connection} Connection */

/** `fetch` takes a header as one character for each byte. @param {string} text */
const asHeader = text => Array.from(new TextEncoder().encode(text), byte => String.fromCharCode(byte)).join("");

/** @param {Connection[]} connections @param {string} reason */
async function close(connections, reason) {
  const options = {headers: reason ? {"X-Reason": asHeader(reason)} : undefined};
  let closed = 0;
  for (const {name} of connections) {
    const answer = await request("DELETE", ["connections", name], options).catch(nullOn(404)).catch(error => {
      throw new Error(`Closed ${count(closed)} of ${count(connections.length)}, and stopped at ${name}: ${messageOf(error)}`);
    });
    if (answer) closed++;
  }
  const gone = connections.length - closed;
  return `Closed ${counted(closed, "connection")}.${gone ? ` ${count(gone)} had gone already.` : ""}`;
}

/** @param {Connection} connection */
const line = connection => html("li", {}, `${connection.name}, of ${connection.user} in vhost ${connection.vhost}`,
                                html("div", {class: "faint"}, clientName(connection)));

/** @param {Connection[]} connections */
function askToClose(connections) {
  const unacked = connections.reduce((sum, each) => sum + each.messages_unacknowledged, 0);
  openForm(`Close ${counted(connections.length, "connection")}?`, {
    intro: [
      html("ul", {class: "closing"}, connections.map(line)),
      html("p", {}, `${counted(unacked, "unacked message")} will be requeued, and exclusive queues deleted. A client may connect again at once.`),
    ],
    fields: [{name: "reason", label: "Reason", value: `Closed by ${userName()}`, hint: "The client is told this."}],
    submit: `Close ${counted(connections.length, "connection")}`,
    run: ({reason}) => close(connections, reason.trim()),
  });
}

/** @param {string} label @param {Connection[]} connections */
export const closeButton = (label, connections) => actionButton({
  label, tone: "danger", run: () => askToClose(connections),
  denied: !connections.length ? "Select some connections first."
    : connections.some(({user}) => user !== userName()) ? lackOfTag("administrator") : null,
});
