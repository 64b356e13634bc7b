// The list of channels, which a connection's page shows too.

import {numberColumn, textColumn, vhostColumn} from "../../components/columns.js";
import {table} from "../../components/table.js";
import {heading} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {rate, rateOf} from "../../core/format.js";
import {bothNames, markColumn, prefetchColumn, scopeNote, shortLink, stateMark, unackedColumn, userColumn} from "./columns.js";

/**
 * @typedef {object} Channel
 * @property {string} name
 * @property {string} user
 * @property {string} vhost
 * @property {string} node
 * @property {string} state
 * @property {boolean} confirm
 * @property {boolean} transactional
 * @property {number} consumer_count
 * @property {number} prefetch_count
 * @property {number} global_prefetch_count
 * @property {number} messages_unacknowledged
 * @property {number} messages_unconfirmed
 * @property {number} messages_uncommitted
 * @property {number} acks_uncommitted
 * @property {{name: string}} connection_details
 * @property {Record<string, any>} message_stats
 */

const LISTED = ["name", "user", "vhost", "state", "confirm", "transactional", "consumer_count", "prefetch_count",
                "messages_unacknowledged", "messages_unconfirmed", "message_stats.publish_details",
                "message_stats.deliver_get_details", "message_stats.ack_details"].join();

/** @param {Channel} channel */
export function channelMarks({state, confirm, transactional}) {
  const marks = [stateMark(state)];
  if (confirm) marks.push(["confirms", "blue", "The publisher is told when each message is safe."]);
  if (transactional) marks.push(["transactions", "blue", "Publishes and acks take effect when the client commits."]);
  return marks;
}

/** @type {import("./columns.js").Column<Channel>[]} */
const COLUMNS = [
  textColumn("Channel", row => bothNames(row.name), row => shortLink("channels", row.name)),
  userColumn,
  vhostColumn,
  markColumn("State", channelMarks),
  numberColumn("Consumers", row => row.consumer_count),
  unackedColumn,
  prefetchColumn,
  {...numberColumn("Unconfirmed", row => row.messages_unconfirmed), meaning: "Published, and waiting for PostgreSQL's commit"},
  numberColumn("Publish", row => rateOf(row, "publish"), rate),
  numberColumn("Deliver", row => rateOf(row, "deliver_get"), rate),
  numberColumn("Ack", row => rateOf(row, "ack"), rate),
];

/** @param {{id?: string, title?: string, without?: string[]}} options `without` has titles of columns. */
export const channelTable = ({id, title, without = []} = {}) => table({
  noun: ["channel", "channels"], id, title, sort: "Channel", key: row => row.name,
  columns: COLUMNS.filter(column => !without.includes(column.title)),
});

/** @returns {import("../../core/view.js").View} */
export function channelsView() {
  const list = channelTable();
  return {title: "Channels", content: [heading("Channels"), scopeNote(), list.element],
          refresh: async () => list.show(await get(["channels"], {columns: LISTED}))};
}
