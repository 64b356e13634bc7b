// Shovels. Their settings need the policymaker tag and their state monitoring, so a row may have either alone.

import {actionButton} from "../../components/action.js";
import {numberColumn, textColumn, vhostColumn} from "../../components/columns.js";
import {table} from "../../components/table.js";
import {heading, note, pill} from "../../components/widgets.js";
import {get, nullOn, remove} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {counted, keyOf} from "../../core/format.js";
import {subjectOf} from "../../core/objects.js";
import {hasTag} from "../../core/session.js";
import {addParameterButton, deleteParameterButton, editParameterButton, readParameters} from "../parameters/parameter_actions.js";
import {urisOf} from "../parameters/uris.js";
import {SHOVEL} from "./shovel_component.js";

/** @typedef {import("../parameters/parameter_actions.js").Parameter & {state: string, status?: Record<string, any>}} Row */

/** @type {Record<string, [import("../../components/widgets.js").Tone, string]>} */
const STATES = {
  "running": ["good", "It moves what arrives."],
  "starting": ["blue", "It is connecting."],
  "blocked": ["warn", "The destination blocks publishers, or refuses the next message."],
  "terminated": ["bad", "It failed, and tries again after its reconnect delay."],
  "not running": ["bad", "No server runs it: its vhost is not served, or the database is unavailable or a copy."],
  "unknown": ["faint", "A server does not answer, or you lack the monitoring tag."],
};

/** What it reads or writes, and at which URIs. @param {Row} row @param {"src" | "dest"} end */
function endLines({value, status}, end) {
  /** @param {string} key */
  const setting = key => value?.[`${end}-${key}`] ?? status?.[`${end}_${key.replace("-", "_")}`];
  const named = [["queue", setting("queue")], ["exchange", setting("exchange")], ["key", setting("exchange-key")]]
    .filter(([, name]) => name !== undefined).map(([kind, name]) => `${kind} ${name || '""'}`).join(", ");
  return [named, ...urisOf(setting("uri"))].filter(Boolean);
}

/** @param {string} title @param {"src" | "dest"} end */
const endColumn = (title, end) => ({title, isWhole: true, text: (/** @type {Row} */ row) => endLines(row, end)});

/** @type {import("../../components/columns.js").Column<Row>[]} */
const COLUMNS = [
  textColumn("Name", row => row.name),
  vhostColumn,
  {title: "State", isWhole: true, text: row => [row.state, row.status?.reason ?? ""],
   cell: row => [pill(row.state, ...STATES[row.state]), html("div", {}, row.status?.reason)]},
  {...numberColumn("Forwarded", row => row.status?.forwarded), meaning: "Messages that it has moved"},
  {...numberColumn("Pending", row => row.status?.pending), meaning: "Messages that it has taken and not yet published"},
  endColumn("Source", "src"),
  endColumn("Destination", "dest"),
];

/** What stopping it does to messages. @param {Row} row */
function fateOfRest({value}) {
  if (value?.["src-exchange"] !== undefined) return "It reads from an exchange, so what it has not moved yet is lost.";
  const mode = value?.["ack-mode"] ?? "on-confirm";
  return mode === "on-confirm" ? "What it has not moved stays in the source queue."
    : `With the ack-mode ${mode}, what it has taken and the destination has not may be lost.`;
}

/** @param {Row} row */
function rowButtons(row) {
  const subject = subjectOf("shovel", row);
  const moved = row.status?.forwarded === undefined ? "" : `It has moved ${counted(row.status.forwarded, "message")}. `;
  const rest = fateOfRest(row);
  return [
    editParameterButton(SHOVEL, row),
    actionButton({
      label: "Restart", subject,
      question: () => ({title: `Restart the ${subject}?`, text: `It connects anew. ${rest}`, confirm: "Restart"}),
      run: () => remove(["shovels", "vhost", row.vhost, row.name, "restart"]).then(() => `Restarted the ${subject}.`),
    }),
    deleteParameterButton(SHOVEL, row, moved + rest),
  ];
}

/** @returns {Promise<Row[]>} */
async function readShovels() {
  /** @type {[import("../parameters/parameter_actions.js").Parameter[] | null, {vhost: string, name: string, state: string}[] | null]} */
  const [parameters, statuses] = await Promise.all([
    hasTag("policymaker") ? readParameters(SHOVEL) : null,
    hasTag("monitoring") ? get(["shovels"]).catch(hasTag("policymaker") ? nullOn(503) : undefined) : null]);
  const byKey = new Map(statuses?.map(status => [keyOf(status), status]));
  return (parameters ?? statuses ?? []).map(item => {
    const status = byKey.get(keyOf(item));
    return {value: undefined, ...item, status, state: status?.state ?? (statuses ? "not running" : "unknown")};
  });
}

/** @returns {import("../../core/view.js").View} */
export function shovelsView() {
  const list = table({noun: ["shovel", "shovels"], columns: COLUMNS, key: keyOf, sort: "Name",
                      actions: hasTag("policymaker") ? rowButtons : undefined});
  return {
    title: "Shovels",
    content: [heading("Shovels", addParameterButton(SHOVEL, "primary")),
              note("A shovel moves messages from a queue or an exchange to another, here or on any AMQP 0-9-1 broker.",
                   !hasTag("monitoring") && " Their states need the monitoring tag."),
              list.element],
    refresh: async () => list.show(await readShovels()),
  };
}
