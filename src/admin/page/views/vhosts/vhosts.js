// The list of vhosts.

import {numberColumn, textColumn} from "../../components/columns.js";
import {link} from "../../components/links.js";
import {table} from "../../components/table.js";
import {heading} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {hasTag} from "../../core/session.js";
import {addVhostButton} from "./vhost_actions.js";
import {readStates, stateLabel, statePill} from "./vhost_state.js";

/** @typedef {import("./vhost_state.js").Vhost} Vhost */

/** @type {import("../../components/columns.js").Column<Vhost>[]} */
const COLUMNS = [
  textColumn("Name", row => row.name, row => hasTag("administrator") ? link(["vhosts", row.name], row.name) : row.name),
  textColumn("State", stateLabel, statePill),
  numberColumn("Queues", row => row.report?.queues),
  numberColumn("Ready", row => row.report?.messages_ready),
  numberColumn("Unacked", row => row.report?.messages_unacknowledged),
  numberColumn("Connections", row => row.report?.connections),
  {title: "Database", text: row => row.own_database ? "its own" : "main", meaning: "Where its queues and messages are kept"},
  textColumn("Server", row => row.node ?? "–"),
  textColumn("Description", row => [row.description, row.tags.join(", ")].filter(Boolean)),
];

/** @returns {import("../../core/view.js").View} */
export function vhostsView() {
  const list = table({noun: ["vhost", "vhosts"], columns: COLUMNS, key: row => row.name, sort: "Name",
                      empty: "You have a permission in no vhost."});
  return {
    title: "Vhosts",
    content: [heading("Vhosts", addVhostButton()), list.element],
    async refresh() {
      const [vhosts, withState] = await Promise.all([get(["vhosts"]), readStates()]);
      list.show(vhosts.map(withState));
    },
  };
}
