// All queues and streams.

import {numberColumn, textColumn, vhostColumn} from "../../components/columns.js";
import {link, queueLink} from "../../components/links.js";
import {table} from "../../components/table.js";
import {facts, heading, slot} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {html, update} from "../../core/dom.js";
import {bytes, count, duration, keyOf, rate, rateOf} from "../../core/format.js";
import {reports} from "../../core/reports.js";
import {ownVhosts} from "../../core/session.js";
import {createQueueButton} from "./create.js";
import {MODES, flagsOf, modeOf, modePill, stateOf} from "./queue.js";

/** @typedef {import("./queue.js").Queue & {report?: import("../../core/reports.js").Report}} Row */

const KEYS = [
  "vhost", "name", "type", "database_available", "durable", "exclusive", "auto_delete", "policy", "operator_policy",
  "arguments.x-pgque-mode", "effective_policy_definition.pgque-mode", "messages_ready", "messages_unacknowledged",
  "message_bytes", "oldest_ready_age_seconds", "consumers", "message_stats.publish_details.rate",
  "message_stats.deliver_get_details.rate",
].join();

/** @param {string[]} lines */
const remarks = lines => lines.map(line => html("small", {}, line));

/** @param {Row} row */
const marksOf = row => [...flagsOf(row), ...row.policy ? [`policy ${row.policy}`] : [],
                        ...row.operator_policy ? [`operator policy ${row.operator_policy}`] : []];

/** Text and not a pill, so that it can wrap. @param {Row} row */
function stateCell(row) {
  const [state, tone, meaning] = stateOf(row);
  return html("span", {class: tone, title: meaning}, state);
}

/** @param {Row} row */
const onDisk = ({report}) => report ? [`${bytes(report.table_bytes)} on disk`] : [];

/** @param {Row} row */
const deadLetters = ({vhost, name, report}) => report?.dead_letters
  ? link(["queues", vhost, name, "dead-letters"], html("span", {class: "bad"}, count(report.dead_letters))) : count(report?.dead_letters);

/** @type {import("../../components/columns.js").Column<Row>[]} */
const COLUMNS = [
  textColumn("Queue", row => [row.name, ...marksOf(row)], row => [queueLink(row.vhost, row.name), remarks(marksOf(row))]),
  vhostColumn,
  textColumn("Type, mode", row => [row.type, modeOf(row)], row => [row.type, " ", modePill(row)]),
  textColumn("State", row => stateOf(row)[0], stateCell),
  numberColumn("Ready", row => row.messages_ready),
  numberColumn("Unacked", row => row.messages_unacknowledged),
  {...numberColumn("Oldest", row => row.oldest_ready_age_seconds, duration), meaning: "The age of the oldest ready message"},
  {...numberColumn("In", row => rateOf(row, "publish"), rate), meaning: "Publishes"},
  {...numberColumn("Out", row => rateOf(row, "deliver_get"), rate), meaning: "Deliveries and gets"},
  numberColumn("Consumers", row => row.consumers),
  {...numberColumn("Dead", row => row.report?.dead_letters, count, deadLetters), meaning: "Letters in PgQue's dead-letter table"},
  {title: "Size", meaning: "The bodies of its messages, and its tables in PostgreSQL", figure: row => row.message_bytes,
   text: row => [bytes(row.message_bytes), ...onDisk(row)], cell: row => [bytes(row.message_bytes), remarks(onDisk(row))]},
];

/** @returns {import("../../core/view.js").View} */
export function queuesView() {
  const controls = slot();
  const list = table({noun: ["queue", "queues"], columns: COLUMNS, key: keyOf, sort: "Queue"});

  async function refresh() {
    /** @type {[Row[], Awaited<ReturnType<typeof reports.ifQuick>>, string[]]} */
    const [rows, reported, vhosts] = await Promise.all([get(["queues"], {columns: KEYS}), reports.ifQuick(), ownVhosts("configure")]);
    for (const row of rows) row.report = reported?.get(keyOf(row));
    update(controls, createQueueButton(vhosts));
    list.show(rows);
  }
  return {title: "Queues", refresh, content: [
    heading("Queues", controls), list.element,
    html("details", {}, html("summary", {}, "What the modes mean"), facts(Object.entries(MODES)))]};
}
