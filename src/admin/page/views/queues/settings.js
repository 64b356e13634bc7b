// How a queue is set up.

import {exchangeLink, link} from "../../components/links.js";
import {card, entries, facts, pair} from "../../components/widgets.js";
import {html} from "../../core/dom.js";
import {count} from "../../core/format.js";
import {MODES, modeOf} from "./queue.js";

/** @typedef {import("./queue.js").Queue} Queue */

/** @param {string} vhost @param {string | null | undefined} name @param {string} [table] The id of the list that has it. */
export function policyLink(vhost, name, table) {
  if (!name) return "none";
  const choice = Object.entries({vhost, filter: name, exact: true}).map(([key, value]) => [table ? `${table}.${key}` : key, value]);
  return link(["policies"], name, Object.fromEntries(choice));
}

/** @param {Record<string, unknown>} table */
export const entriesOrNone = table => Object.keys(table).length ? entries(table) : "none";

/** The server leaves out a limit that there is none of. @param {Queue} queue */
const deliveryLimit = ({delivery_limit: limit = "unlimited"}) => limit === "unlimited" ? "none" : count(limit);

/** @param {Queue} queue @param {import("../../core/reports.js").Report | null} report */
export function settingsCards(queue, report) {
  const {vhost, arguments: given, effective_policy_definition: byPolicy} = queue;
  const mode = modeOf(queue);
  const deadLetterExchange = given["x-dead-letter-exchange"] ?? byPolicy["dead-letter-exchange"];
  return pair(
    card("Settings", facts([
      ["Mode", `${mode}. ${MODES[mode]}`],
      ["Arguments", entriesOrNone(given)],
      queue.type !== "stream" && ["Delivery limit", deliveryLimit(queue)],
      typeof deadLetterExchange === "string" && ["Dead-letter exchange", exchangeLink(vhost, deadLetterExchange)],
      report && ["Name in PgQue", html("code", {}, report.pgque_name)],
      ["Server", queue.node],
    ])),
    card("Policies", facts([
      ["Policy", policyLink(vhost, queue.policy)],
      ["Operator policy", policyLink(vhost, queue.operator_policy, "operator")],
      ["Effective policy", entriesOrNone(byPolicy)],
    ])));
}
