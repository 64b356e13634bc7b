// Policies and operator policies.

import {numberColumn, textColumn, vhostColumn} from "../../components/columns.js";
import {table} from "../../components/table.js";
import {bar, entries, entryLines, heading, note} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {keyOf} from "../../core/format.js";
import {hasTag} from "../../core/session.js";
import {vhostReports} from "../vhosts/vhost_reads.js";
import {addPolicyButton, policyButtons, reachOf} from "./policy_actions.js";
import {OPERATOR_POLICY_KEYS, POLICY_KEYS} from "./policy_keys.js";

/** @typedef {import("./policy_actions.js").Policy & {reach?: import("../vhosts/vhost_reads.js").Reach}} Row */

const QUEUE_TARGETS = ["queues", "classic_queues", "quorum_queues", "streams"];

/** @type {import("./policy_actions.js").Kind[]} */
const KINDS = [
  {route: "policies", inReport: "policies", noun: ["policy", "policies"], title: "Policies", adding: "Add a policy",
   tag: "policymaker", targets: ["all", ...QUEUE_TARGETS, "exchanges"], keys: POLICY_KEYS,
   meaning: "A queue or exchange gets one policy: of those that match its name, the one with the highest priority."},
  {route: "operator-policies", id: "operator", inReport: "operator_policies", noun: ["operator policy", "operator policies"],
   title: "Operator policies", adding: "Add an operator policy", tag: "administrator", targets: QUEUE_TARGETS, keys: OPERATOR_POLICY_KEYS,
   meaning: "A queue gets one of these too. It bounds what the queue's policy and arguments set."},
];

/** @type {import("../../components/columns.js").Column<Row>[]} */
const COLUMNS = [
  textColumn("Name", row => row.name),
  vhostColumn,
  textColumn("Pattern", row => row.pattern, row => html("code", {}, row.pattern)),
  textColumn("Apply to", row => row["apply-to"]),
  {title: "Definition", text: row => entryLines(row.definition), cell: row => entries(row.definition), isWhole: true},
  numberColumn("Priority", row => row.priority),
  {...numberColumn("Queues", row => row.reach?.queues), meaning: "How many it applies to now"},
  {...numberColumn("Exchanges", row => row.reach?.exchanges), meaning: "How many it applies to now"},
];

/** @param {import("./policy_actions.js").Kind} kind */
function policyTable(kind) {
  const list = table({
    id: kind.id, title: kind.title, noun: kind.noun, key: keyOf, sort: "Name",
    columns: kind.targets.includes("exchanges") ? COLUMNS : COLUMNS.filter(({title}) => title !== "Exchanges"),
    actions: hasTag(kind.tag) ? row => policyButtons(kind, row) : undefined});
  list.element.append(bar(addPolicyButton(kind), note(kind.meaning)));
  return list;
}

/** @returns {import("../../core/view.js").View} */
export function policiesView() {
  const lists = KINDS.map(policyTable);
  return {
    title: "Policies",
    content: [heading("Policies"), lists.map(list => list.element)],
    async refresh() {
      const [reports, ...all] = await Promise.all([vhostReports(), ...KINDS.map(kind => get([kind.route]))]);
      KINDS.forEach((kind, index) =>
        lists[index].show(all[index].map((/** @type {Row} */ row) => ({...row, reach: reachOf(kind, row, reports)}))));
    },
  };
}
