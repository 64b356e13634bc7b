// An exchange's first tab: its rates, its bindings and its settings.

import {charts, historyQuery} from "../../components/charts.js";
import {exchangeLink} from "../../components/links.js";
import {bar, card, facts, slot, tiles} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {update} from "../../core/dom.js";
import {count, rate, rateOf} from "../../core/format.js";
import {lackOfRights, rightsOn} from "../../core/session.js";
import {bindButton} from "../bindings/form.js";
import {bindingTable} from "../bindings/table.js";
import {entriesOrNone, policyLink} from "../queues/settings.js";
import {TYPES} from "./exchange.js";

/** @typedef {import("./exchange.js").Exchange} Exchange */

/** @param {Exchange} exchange */
const figures = exchange => tiles([
  ["In", rate(rateOf(exchange, "publish_in"))],
  ["Out, to queues", rate(rateOf(exchange, "publish_out"))],
  exchange.messages_delayed !== undefined && ["Delayed", count(exchange.messages_delayed)],
  exchange.message_stats.dedup !== undefined && ["Duplicates dropped", count(exchange.message_stats.dedup)],
]);

/** @param {Exchange} exchange */
function settingsCard({vhost, name, type, arguments: given, policy}) {
  const alternate = given["alternate-exchange"];
  const meaning = name ? TYPES[type] : "to the queue that its routing key names. It has no other bindings";
  return card("Settings", facts([
    Boolean(meaning) && ["Routing", `A message goes ${meaning}.`],
    ["Arguments", entriesOrNone(given)],
    typeof alternate === "string" && ["Alternate exchange", exchangeLink(vhost, alternate)],
    ["Policy", policyLink(vhost, policy)],
  ]));
}

/** The bindings that have the exchange at one `end`, and the button that adds one.
 * @param {string} vhost @param {string} name @param {"source" | "destination"} end */
function bindingsCard(vhost, name, end) {
  const isSource = end === "source";
  /** @type {string | null} */
  let denied = null;
  const binder = slot();
  const list = bindingTable(isSource ? "destination" : "source", {
    id: isSource ? "from" : "to", title: `Bindings ${isSource ? "from" : "to"} this exchange`, denial: () => denied});
  list.element.append(bar(binder));

  /** @param {Promise<import("../../core/session.js").Rights>} asked */
  async function refresh(asked) {
    const [bindings, rights] = await Promise.all([get(["exchanges", vhost, name, "bindings", end]), asked]);
    denied = lackOfRights(rights, isSource ? "read" : "write");
    update(binder, isSource ? bindButton("Bind a queue or exchange", {vhost, source: name}, denied)
      : bindButton("Bind to another exchange", {vhost, destination: name, destination_type: "exchange"}, denied));
    list.show(bindings);
  }
  return {element: list.element, refresh};
}

/** @param {string} vhost @param {string} name @returns {import("../../core/view.js").View} */
export function summaryTab(vhost, name) {
  const [top, settings] = [slot(), slot()];
  const cards = name === "amq.default" ? [] : [bindingsCard(vhost, name, "source"), bindingsCard(vhost, name, "destination")];

  async function refresh() {
    const rights = rightsOn(vhost, name);
    const [exchange] = await Promise.all([
      get(["exchanges", vhost, name], historyQuery()), rights, ...cards.map(each => each.refresh(rights))]);
    update(top, figures(exchange), charts(exchange));
    update(settings, settingsCard(exchange));
  }
  return {title: name, refresh, content: [top, cards.map(each => each.element), settings]};
}
