// The table of SQL subscribers.

import {numberColumn, textColumn, vhostColumn} from "../../components/columns.js";
import {queueLink} from "../../components/links.js";
import {table} from "../../components/table.js";
import {pill} from "../../components/widgets.js";
import {count, duration} from "../../core/format.js";

const LATE_SECONDS = 60;

/** @typedef {import("../../core/reports.js").Report} Report */
/** @typedef {import("../../core/reports.js").Subscriber & {vhost: string, queue: string, blocksRotation: boolean}} Row */
/** @typedef {import("../../components/columns.js").Column<Row>} Column */

/** @param {Report} report @returns {Row[]} */
export const subscribersOf = ({vhost, name, subscribers, rotation_blocked_by: blocker}) => subscribers.map(subscriber =>
  ({...subscriber, vhost, queue: name, blocksRotation: blocker?.subscribers.includes(subscriber.name) ?? false}));

/** @param {Row} row */
export const isBehind = row => row.lag_seconds > LATE_SECONDS;

/** @param {Row} row */
export const pendingText = row => `${row.pending_is_estimate ? "about " : ""}${count(row.pending_events)}`;

/** @param {Row} row @returns {Parameters<typeof pill>} */
function stateOf(row) {
  if (row.blocksRotation) return ["blocks rotation", "bad", "The queue's tables cannot be emptied until it reads on."];
  if (isBehind(row)) return ["behind", "warn", "Events have waited for it for over a minute."];
  if (row.has_batch) return ["working", "blue", "It holds a batch."];
  return row.pending_events ? ["has work", "blue", "Events wait for it."] : ["caught up", "good", "It has nothing to read."];
}

/** @type {Column[]} */
const QUEUE_COLUMNS = [textColumn("Queue", row => row.queue, row => queueLink(row.vhost, row.queue)), vhostColumn];

/** @type {Column[]} */
const COLUMNS = [
  textColumn("State", row => stateOf(row)[0], row => pill(...stateOf(row))),
  {...numberColumn("Lag", row => row.lag_seconds, duration), meaning: "How long its oldest unfinished event has been ready"},
  {title: "Pending", figure: row => row.pending_events, text: pendingText, meaning: "Events that it has yet to finish"},
  numberColumn("Last active", row => row.idle_seconds, seconds => `${duration(seconds)} ago`),
];

/**
 * Its rows come from `subscribersOf`.
 * @param {{isOfOneQueue?: boolean}} options For a queue's page: with a title, and without the queue's name.
 */
export const subscriberTable = ({isOfOneQueue = false} = {}) => table({
  noun: ["SQL subscriber", "SQL subscribers"],
  ...isOfOneQueue && {id: "subscribers", title: "SQL subscribers"},
  columns: [textColumn("Subscriber", (/** @type {Row} */ row) => row.name), ...isOfOneQueue ? [] : QUEUE_COLUMNS, ...COLUMNS],
  key: row => JSON.stringify([row.vhost, row.queue, row.name]),
  sort: "-Lag",
  empty: "No SQL subscribers. pgque.subscribe(queue, name) adds one.",
});
