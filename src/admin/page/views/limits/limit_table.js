// The limits of vhosts or of users: of all, or of one.

import {actionButton} from "../../components/action.js";
import {textColumn} from "../../components/columns.js";
import {openForm} from "../../components/form.js";
import {table} from "../../components/table.js";
import {bar} from "../../components/widgets.js";
import {get, put, remove} from "../../core/api.js";
import {count} from "../../core/format.js";
import {hasTag, lackOfTag} from "../../core/session.js";
import {namesOf} from "../vhosts/vhost_reads.js";

/** @typedef {"vhost" | "user"} Kind */
/** @typedef {{holder: string, name: string, value: number}} Limit */

const KINDS = {
  vhost: {label: "Vhost", names: ["max-connections", "max-queues"]},
  user: {label: "User", names: ["max-connections", "max-channels"]},
};

/** @param {import("../../core/format.js").Figure} value */
const valueText = value => Number(value) < 0 ? "no limit" : count(value);

/** @param {Kind} kind @param {Limit} limit */
const subjectOf = (kind, {holder, name}) => `limit ${name} of the ${kind} "${holder}"`;

/** @param {number} [value] @returns {import("../../components/fields.js").Field} */
const valueField = value => ({name: "value", label: "Value", type: "number", required: true, value,
                              hint: "0 allows none, and -1 any number. Lowering it closes and deletes nothing."});

/** @param {Kind} kind @param {Limit} limit */
const save = (kind, limit) => put([`${kind}-limits`, limit.holder, limit.name], {value: limit.value})
  .then(() => `Set the ${subjectOf(kind, limit)} to ${valueText(limit.value)}.`);

/** @param {Kind} kind @param {string} [holder] @returns {Promise<Limit[]>} */
async function readLimits(kind, holder) {
  /** @type {(Record<Kind, string> & {value: Record<string, number>})[]} */
  const all = await get([`${kind}-limits`, ...holder ? [holder] : []]);
  return all.flatMap(each => Object.entries(each.value).map(([name, value]) => ({holder: each[kind], name, value})));
}

/** @param {Kind} kind @param {Limit} limit */
async function replacementQuestion(kind, limit) {
  const old = (await readLimits(kind, limit.holder)).find(each => each.name === limit.name);
  return old ? {title: `Replace the ${subjectOf(kind, limit)}?`, text: `It is now ${valueText(old.value)}.`, confirm: "Replace"} : null;
}

/** @param {Kind} kind @param {string} [only] */
async function openAdding(kind, only) {
  /** @param {import("../../components/fields.js").Values} values @returns {Limit} */
  const limitOf = ({holder = only, name, value}) => ({holder, name, value});
  openForm(`Add a ${kind} limit`, {
    fields: [!only && {name: "holder", label: KINDS[kind].label, type: "select", required: true, options: await namesOf(`${kind}s`)},
             {name: "name", label: "Limit", type: "select", options: KINDS[kind].names}, valueField()],
    submit: "Add",
    question: values => replacementQuestion(kind, limitOf(values)),
    run: values => save(kind, limitOf(values)),
  });
}

/** @param {Kind} kind @param {Limit} limit */
function rowButtons(kind, limit) {
  const subject = subjectOf(kind, limit);
  return [
    actionButton({label: "Edit", subject, run: () => openForm(`Edit the ${subject}`, {
      fields: [valueField(limit.value)], submit: "Save", run: ({value}) => save(kind, {...limit, value})})}),
    actionButton({
      label: "Clear", subject, tone: "danger",
      question: () => ({title: `Clear the ${subject}?`, confirm: "Clear",
                        text: `It is ${valueText(limit.value)}. Only the servers' own limits will hold.`}),
      run: () => remove([`${kind}-limits`, limit.holder, limit.name]).then(() => `Cleared the ${subject}.`),
    }),
  ];
}

/** @param {Kind} kind @param {string} [only] The name of the one whose limits it shows. */
export function limitTable(kind, only) {
  /** @type {import("../../components/columns.js").Column<Limit>[]} */
  const columns = [textColumn(KINDS[kind].label, row => row.holder), textColumn("Limit", row => row.name),
                   {title: "Value", text: row => valueText(row.value), figure: row => row.value < 0 ? Infinity : row.value}];
  const list = table({
    id: `${kind}-limits`, title: only ? "Limits" : `${KINDS[kind].label} limits`, noun: ["limit", "limits"], isPlain: Boolean(only),
    columns: columns.slice(only ? 1 : 0), key: row => JSON.stringify([row.holder, row.name]),
    actions: hasTag("administrator") ? row => rowButtons(kind, row) : undefined});
  list.element.append(bar(actionButton({label: `Add a ${kind} limit`, denied: lackOfTag("administrator"), run: () => openAdding(kind, only)})));
  return {element: list.element, refresh: async () => list.show(await readLimits(kind, only))};
}
