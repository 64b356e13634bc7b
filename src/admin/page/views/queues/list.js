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
import {MODES, flagsOf, modeOf, modePill, stateOf, statePill} from "./queue.js";

/** @typedef {import("./queue.js").Queue & {report?: import("../../core/reports.js").Report}} Row */

const KEYS = [
  "vhost", "name", "type", "state", "durable", "exclusive", "auto_delete", "policy", "operator_policy",
  "arguments.x-pgque-mode", "effective_policy_definition.pgque-mode", "messages_ready", "messages_unacknowledged",
  "message_bytes", "oldest_ready_age_seconds", "consumers", "message_stats.publish_details.rate",
  "message_stats.deliver_get_details.rate",
].join();

/** @param {string[]} lines */
const remarks = lines => lines.map(line => html("small", {}, line));

/** @param {Row} row */
const policiesOf = row => [row.policy, row.operator_policy].flatMap(name => name ? [name] : []);

/** @param {Row} row */
const onDisk = ({report}) => report ? [`${bytes(report.table_bytes)} on disk`] : [];

/** @param {Row} row */
const deadLetters = ({vhost, name, report}) => report?.dead_letters
  ? link(["queues", vhost, name, "dead-letters"], html("span", {class: "bad"}, count(report.dead_letters))) : count(report?.dead_letters);

/** @type {import("../../components/columns.js").Column<Row>[]} */
const COLUMNS = [
  textColumn("Queue", row => [row.name, ...flagsOf(row)],
             row => [queueLink(row.vhost, row.name), remarks(flagsOf(row))]),
  vhostColumn,
  textColumn("Type", row => row.type),
  textColumn("Mode", modeOf, modePill),
  textColumn("State", stateOf, statePill),
  numberColumn("Ready", row => row.messages_ready),
  numberColumn("Unacked", row => row.messages_unacknowledged),
  {...numberColumn("Oldest", row => row.oldest_ready_age_seconds, duration), meaning: "The age of the oldest ready message"},
  {...numberColumn("In", row => rateOf(row, "publish"), rate), meaning: "Publishes"},
  {...numberColumn("Out", row => rateOf(row, "deliver_get"), rate), meaning: "Deliveries and gets"},
  numberColumn("Consumers", row => row.consumers),
  {...numberColumn("Dead", row => row.report?.dead_letters, count, deadLetters), meaning: "Letters in PgQue's dead-letter table"},
  {title: "Size", meaning: "The bodies of its messages, and its tables in PostgreSQL", figure: row => row.message_bytes,
   text: row => [bytes(row.message_bytes), ...onDisk(row)], cell: row => [bytes(row.message_bytes), remarks(onDisk(row))]},
  textColumn("Policy", policiesOf),
];

/** @returns {import("../../core/view.js").View} */
export function queueList() {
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
