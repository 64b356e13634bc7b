// The list of connections.

import {numberColumn, textColumn, vhostColumn} from "../../components/columns.js";
import {table} from "../../components/table.js";
import {heading} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {bytes, duration} from "../../core/format.js";
import {closeButton} from "./close.js";
import {bothNames, clientName, markColumn, scopeNote, shortLink, stateMark, unackedColumn, userColumn} from "./columns.js";

/** @typedef {import("./columns.js").Column<Connection>} Column */
/**
 * @typedef {Record<string, any> & {name: string, user: string, vhost: string, messages_unacknowledged: number}} Connection
 * As the API gives it.
 */

const LISTED = ["name", "user", "vhost", "node", "state", "ssl", "channels", "messages_unacknowledged", "connected_at",
                "recv_oct", "recv_oct_details", "send_oct", "send_oct_details",
                "client_properties.connection_name", "client_properties.product"].join();

/** @param {Connection} connection */
export const secondsOpen = connection => Math.max(0, Date.now() - connection.connected_at) / 1000;

/** @param {Connection} connection @param {"recv_oct" | "send_oct"} counter */
export const byteRate = (connection, counter) => `${bytes(connection[`${counter}_details`]?.rate)}/s`;

/** @param {Connection} connection */
function marksOf({state, ssl}) {
  const marks = [stateMark(state)];
  if (ssl) marks.push(["TLS", "blue", "It is encrypted."]);
  return marks;
}

/** @param {string} title @param {"recv_oct" | "send_oct"} counter @param {string} meaning @returns {Column} */
const byteColumn = (title, counter, meaning) => ({
  title, meaning, figure: row => row[counter], text: row => [bytes(row[counter]), byteRate(row, counter)],
  cell: row => [bytes(row[counter]), html("div", {class: "faint"}, byteRate(row, counter))],
});

/** @type {Column[]} */
const COLUMNS = [
  textColumn("Connection", row => [...bothNames(row.name), clientName(row)],
             row => [shortLink("connections", row.name), html("div", {class: "faint"}, clientName(row))]),
  userColumn,
  vhostColumn,
  textColumn("Server", row => row.node),
  markColumn("State", marksOf),
  numberColumn("Channels", row => row.channels),
  unackedColumn,
  byteColumn("Received", "recv_oct", "From the client"),
  byteColumn("Sent", "send_oct", "To the client"),
  numberColumn("Age", secondsOpen, duration),
];

/** @returns {import("../../core/view.js").View} */
export function connectionsView() {
  const list = table({noun: ["connection", "connections"], columns: COLUMNS, key: row => row.name, sort: "Connection",
                      selectionActions: rows => closeButton("Close selected", rows)});
  return {title: "Connections", content: [heading("Connections"), scopeNote(), list.element],
          refresh: async () => list.show(await get(["connections"], {columns: LISTED}))};
}
