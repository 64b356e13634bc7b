// The list of consumers, which queues, connections and channels show too.

import {textColumn} from "../../components/columns.js";
import {queueLink} from "../../components/links.js";
import {table} from "../../components/table.js";
import {entries, entryLines, heading} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {duration} from "../../core/format.js";
import {bothNames, markColumn, prefetchColumn, shortLink, unackedColumn} from "./columns.js";

/** @typedef {import("./columns.js").Mark} Mark */
/**
 * @typedef {object} Consumer
 * @property {string} consumer_tag
 * @property {{vhost: string, name: string}} queue
 * @property {{name: string, connection_name: string, user: string}} channel_details
 * @property {string} activity_status
 * @property {boolean} ack_required
 * @property {boolean} exclusive
 * @property {number} prefetch_count
 * @property {number} messages_unacknowledged
 * @property {number} consumer_timeout
 * @property {Record<string, unknown>} arguments
 */

// The API's timeout for a consumer that has none.
const TEN_YEARS_MS = 315_360_000_000;

/** @type {Record<string, Mark>} */
const ACTIVITIES = {
  up: ["active", "good", "It takes its turn at the queue's messages."],
  single_active: ["single active", "good", "It alone gets the queue's messages."],
  waiting: ["waiting", "faint", "It gets nothing until the single active consumer has gone."],
};

/** @param {Consumer} consumer */
function marksOf({activity_status, ack_required, exclusive, prefetch_count, messages_unacknowledged}) {
  const marks = [ACTIVITIES[activity_status]];
  if (prefetch_count && messages_unacknowledged >= prefetch_count)
    marks.push(["at prefetch", "faint", "It gets no more messages until it acknowledges one."]);
  if (!ack_required) marks.push(["auto ack", "blue", "A message is removed as soon as it is sent."]);
  if (exclusive) marks.push(["exclusive", "blue", "The queue takes no other consumer."]);
  return marks;
}

/** @param {Consumer} consumer */
const timeoutOf = ({ack_required, consumer_timeout}) => ack_required && consumer_timeout < TEN_YEARS_MS ? consumer_timeout / 1000 : Infinity;

/** @type {import("./columns.js").Column<Consumer>[]} */
const COLUMNS = [
  textColumn("Consumer", row => [row.consumer_tag, ...entryLines(row.arguments)], row => [row.consumer_tag, entries(row.arguments)]),
  textColumn("Queue", row => row.queue.name, ({queue}) => queueLink(queue.vhost, queue.name)),
  textColumn("Vhost", row => row.queue.vhost),
  textColumn("Channel", ({channel_details: {name, user}}) => [...bothNames(name), user],
             ({channel_details: {name, user}}) => [shortLink("channels", name), html("div", {class: "faint"}, user)]),
  markColumn("State", marksOf),
  unackedColumn,
  prefetchColumn,
  {title: "Timeout", figure: timeoutOf, text: row => timeoutOf(row) === Infinity ? "none" : duration(timeoutOf(row)),
   meaning: "How long a message may stay unacked before the channel is closed"},
];

/**
 * Its `show` takes the API's consumers, such as a queue's `consumer_details`.
 * @param {{id?: string, title?: string, without?: string[]}} options `without` has titles of columns.
 */
export const consumerTable = ({id, title, without = []} = {}) => table({
  noun: ["consumer", "consumers"], id, title, sort: "Consumer",
  columns: COLUMNS.filter(column => !without.includes(column.title)),
  key: row => JSON.stringify([row.channel_details.name, row.consumer_tag]),
});

/** @returns {import("../../core/view.js").View} */
export function consumersView() {
  const list = consumerTable();
  return {title: "Consumers", content: [heading("Consumers"), list.element],
          refresh: async () => list.show(await get(["consumers"]))};
}
