// The page of one vhost.

import {charts, historyQuery} from "../../components/charts.js";
import {link} from "../../components/links.js";
import {bar, card, facts, heading, slot, tiles} from "../../components/widgets.js";
import {get, nullOn} from "../../core/api.js";
import {update} from "../../core/dom.js";
import {count} from "../../core/format.js";
import {limitTable} from "../limits/limit_table.js";
import {permissionTables} from "../permissions/permission_tables.js";
import {vhostButtons} from "./vhost_actions.js";
import {readStates, stateMeaning, statePill} from "./vhost_state.js";

const SECTIONS = ["queues", "exchanges", "connections", "policies", "shovels"];

/** @param {import("./vhost_state.js").Vhost} vhost */
const summary = vhost => [
  tiles([
    ["Queues", count(vhost.report?.queues)],
    ["Ready", count(vhost.report?.messages_ready)],
    ["Unacked", count(vhost.report?.messages_unacknowledged)],
    ["Exchanges", count(vhost.report?.exchanges)],
    ["Connections", count(vhost.report?.connections)],
  ]),
  card(null, facts([
    ["State", [statePill(vhost), " ", stateMeaning(vhost)]],
    ["Server", vhost.node ?? "–"],
    ["Database", vhost.own_database ? "Its own, which holds its queues, exchanges and messages" : "The main one"],
    ["Description", vhost.description || "–"],
    ["Tags", vhost.tags.join(", ") || "–"],
    ["Default queue type", vhost.default_queue_type],
    ["Protected from deletion", vhost.protected_from_deletion ? "yes" : "no"],
    ["See its", SECTIONS.map((name, index) => [index > 0 && ", ", link([name], name, {vhost: vhost.name})])],
  ]), bar(vhostButtons(vhost))),
];

/** @param {string} name @returns {import("../../core/view.js").View} */
export function vhostView(name) {
  const [about, history] = [slot(), slot()];
  const parts = [...permissionTables({vhost: name}), limitTable("vhost", name)];
  // Only the vhost's server has its samples, and the rest must show without that one.
  async function refreshCharts() {
    const sampled = await get(["vhosts", name], historyQuery()).catch(nullOn(503));
    update(history, sampled && charts(sampled));
  }
  async function refreshSummary() {
    const [stored, withState] = await Promise.all([get(["vhosts", name]), readStates()]);
    update(about, summary(withState(stored)));
  }
  return {
    title: `Vhost ${name}`,
    missing: "This vhost does not exist, or no longer does.",
    content: [heading(`Vhost ${name}`), about, history, parts.map(part => part.element)],
    refresh: () => Promise.all([refreshSummary(), refreshCharts(), ...parts.map(part => part.refresh())]),
  };
}
