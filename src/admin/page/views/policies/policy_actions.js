// Adding, changing and deleting policies and operator policies.

import {actionButton} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {remove} from "../../core/api.js";
import {counted} from "../../core/format.js";
import {addObject, changeObject, subjectOf} from "../../core/objects.js";
import {lackOfTag} from "../../core/session.js";
import {parameter} from "../../core/url.js";
import {vhostField, vhostReports} from "../vhosts/vhost_reads.js";

/** @typedef {{vhost: string, name: string, pattern: string, "apply-to": string, priority: number, definition: Record<string, unknown>}} Policy */
/**
 * @typedef {object} Kind
 * @property {string} route
 * @property {string} [id] Of its table.
 * @property {"policies" | "operator_policies"} inReport
 * @property {[one: string, many: string]} noun
 * @property {string} title
 * @property {string} adding The label of the button that adds one.
 * @property {string} meaning
 * @property {import("../../core/session.js").Tag} tag That changes them.
 * @property {string[]} targets
 * @property {import("../../components/table_field.js").KnownKey[]} keys
 */

/** Undefined if its vhost gave no report.
 * @param {Kind} kind @param {Policy} policy @param {Awaited<ReturnType<typeof vhostReports>>} reports */
export function reachOf(kind, {vhost, name}, reports) {
  const all = reports?.get(vhost)?.[kind.inReport];
  return all && (Object.hasOwn(all, name) ? all[name] : {queues: 0, exchanges: 0});
}

/** @param {Kind} kind @param {Policy} [policy] @returns {import("../../components/fields.js").Field[]} */
const fieldsOf = (kind, policy) => [
  {name: "pattern", label: "Pattern", value: policy?.pattern, required: policy?.pattern !== "",
   hint: "A regular expression for names, such as ^jobs\\. or .* for all."},
  {name: "apply-to", label: "Apply to", type: "select", value: policy?.["apply-to"],
   options: [...new Set([...kind.targets, ...policy ? [policy["apply-to"]] : []])]},
  {name: "priority", label: "Priority", type: "number", value: policy?.priority ?? 0, hint: "Of those that match, only the highest applies."},
  {name: "definition", label: "Definition", type: "table", value: policy?.definition, knownKeys: kind.keys,
   hint: "It takes effect at once: a lower max-length drops messages, and expires deletes unused queues."},
];

/** @param {Kind} kind */
export const addPolicyButton = kind => actionButton({
  label: kind.adding, denied: lackOfTag(kind.tag),
  run: async () => openForm(kind.adding, {
    fields: [await vhostField(parameter("vhost")), {name: "name", label: "Name", required: true}, ...fieldsOf(kind)],
    submit: "Add",
    run: ({vhost, name, ...body}) => addObject([kind.route, vhost, name], body, subjectOf(kind.noun[0], {vhost, name})),
  }),
});

/** @param {Kind} kind @param {Policy} policy */
export function policyButtons(kind, policy) {
  const path = [kind.route, policy.vhost, policy.name];
  const subject = subjectOf(kind.noun[0], policy);
  async function question() {
    const reach = reachOf(kind, policy, await vhostReports());
    const losers = reach ? `${counted(reach.queues, "queue")} and ${counted(reach.exchanges, "exchange")}` : "queues and exchanges that cannot be counted now";
    return {title: `Delete the ${subject}?`, confirm: "Delete", text: `It applies to ${losers}. Each gets the next one that matches, or none.`};
  }
  return [
    actionButton({label: "Edit", subject, run: () => openForm(`Edit the ${subject}`, {
      fields: fieldsOf(kind, policy), submit: "Save", run: values => changeObject(path, () => values, subject)})}),
    actionButton({label: "Delete", subject, tone: "danger", question, run: () => remove(path).then(() => `Deleted the ${subject}.`)}),
  ];
}
