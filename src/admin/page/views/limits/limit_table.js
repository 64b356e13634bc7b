// The limits of vhosts or of users: of all, or of one.

import {actionButton} from "../../components/action.js";
import {textColumn} from "../../components/columns.js";
import {openAdding, rowButtons} from "../../components/setting.js";
import {table} from "../../components/table.js";
import {bar} from "../../components/widgets.js";
import {get, put} from "../../core/api.js";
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

/** @param {Kind} kind @param {string} [holder] @returns {Promise<Limit[]>} */
async function readLimits(kind, holder) {
  /** @type {(Record<Kind, string> & {value: Record<string, number>})[]} */
  const all = await get([`${kind}-limits`, ...holder ? [holder] : []]);
  return all.flatMap(each => Object.entries(each.value).map(([name, value]) => ({holder: each[kind], name, value})));
}

/** @param {Kind} kind @returns {import("../../components/setting.js").Setting<Limit>} */
function settingOf(kind) {
  /** @param {Limit} limit */
  const subject = ({holder, name}) => `limit ${name} of the ${kind} "${holder}"`;
  /** @param {Limit} limit */
  const path = ({holder, name}) => [`${kind}-limits`, holder, name];
  return {
    subject, path,
    fields: limit => [{name: "value", label: "Value", type: "number", required: true, value: limit?.value,
                       hint: "0 allows none, and -1 any number. Lowering it closes and deletes nothing."}],
    stored: async ({holder, name}) => (await readLimits(kind, holder)).find(each => each.name === name),
    save: limit => put(path(limit), {value: limit.value}).then(() => `Set the ${subject(limit)} to ${valueText(limit.value)}.`),
    replacing: old => `It is now ${valueText(old.value)}.`,
    clearing: limit => `It is ${valueText(limit.value)}. Only the servers' own limits will hold.`,
  };
}

/** @param {Kind} kind @param {string} [only] The name of the one whose limits it shows. */
export function limitTable(kind, only) {
  const [setting, adding] = [settingOf(kind), `Add a ${kind} limit`];
  const add = async () => openAdding(adding, setting, [
    !only && {name: "holder", label: KINDS[kind].label, type: "select", required: true, options: await namesOf(`${kind}s`)},
    {name: "name", label: "Limit", type: "select", options: KINDS[kind].names}], {holder: only});
  /** @type {import("../../components/columns.js").Column<Limit>[]} */
  const columns = [textColumn(KINDS[kind].label, row => row.holder), textColumn("Limit", row => row.name),
                   {title: "Value", text: row => valueText(row.value), figure: row => row.value < 0 ? Infinity : row.value}];
  const list = table({
    id: `${kind}-limits`, title: only ? "Limits" : `${KINDS[kind].label} limits`, noun: ["limit", "limits"], isPlain: Boolean(only),
    columns: columns.slice(only ? 1 : 0), key: row => JSON.stringify([row.holder, row.name]),
    actions: hasTag("administrator") ? row => rowButtons(setting, row) : undefined});
  list.element.append(bar(actionButton({label: adding, denied: lackOfTag("administrator"), run: add})));
  return {element: list.element, refresh: async () => list.show(await readLimits(kind, only))};
}
