// Federation's links, with their state.

import {actionButton} from "../../components/action.js";
import {textColumn, vhostColumn} from "../../components/columns.js";
import {exchangeLink, queueLink} from "../../components/links.js";
import {table} from "../../components/table.js";
import {pill} from "../../components/widgets.js";
import {remove} from "../../core/api.js";
import {html} from "../../core/dom.js";

/** @typedef {Record<string, string> & {vhost: string}} Link */

/** @type {Record<string, import("../../components/widgets.js").Tone>} */
const TONES = {running: "good", starting: "blue", error: "bad"};

/** @param {Link} row */
const remarks = row => [row.error, row.warning].filter(Boolean);

/** @type {import("../../components/columns.js").Column<Link>[]} */
const COLUMNS = [
  textColumn("Federated", row => [row[row.type], row.type],
             row => [`${row.type} `, (row.type === "queue" ? queueLink : exchangeLink)(row.vhost, row[row.type])]),
  vhostColumn,
  {title: "State", isWhole: true, text: row => [row.status, ...remarks(row)],
   cell: row => [pill(row.status, TONES[row.status]), remarks(row).map(text => html("div", {}, text))]},
  textColumn("Upstream", row => row.upstream),
  textColumn("From", row => [`${row.type} ${row[`upstream_${row.type}`]}`, row.uri]),
  textColumn("Since (UTC)", row => row.timestamp),
  textColumn("Server", row => row.node),
];

/** @param {Link} row */
function restartButton(row) {
  const subject = `link of the ${row.type} "${row[row.type]}" to "${row.upstream}" in vhost "${row.vhost}"`;
  return actionButton({label: "Restart", subject, run: () =>
    remove(["federation-links", "vhost", row.vhost, row.id, row.node, "restart"]).then(() => `Restarted the ${subject}.`)});
}

export const linkTable = () => table({
  title: "Links", noun: ["link", "links"], columns: COLUMNS, key: row => JSON.stringify([row.vhost, row.id]), sort: "Federated",
  empty: "No links. A queue or exchange gets one for each upstream that its policy names.", actions: restartButton});
