// All exchanges.

import {numberColumn, textColumn, vhostColumn} from "../../components/columns.js";
import {exchangeLabel, exchangeLink} from "../../components/links.js";
import {table} from "../../components/table.js";
import {entries, entryLines, heading, slot} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {update} from "../../core/dom.js";
import {keyOf, rate, rateOf} from "../../core/format.js";
import {ownVhosts} from "../../core/session.js";
import {createExchangeButton} from "./create.js";
import {featuresOf} from "./exchange.js";

/** @type {import("../../components/columns.js").Column<import("./exchange.js").Exchange>[]} */
const COLUMNS = [
  textColumn("Exchange", ({name}) => exchangeLabel(name), ({vhost, name}) => exchangeLink(vhost, name)),
  vhostColumn,
  textColumn("Type", exchange => exchange.type),
  {...numberColumn("In", exchange => rateOf(exchange, "publish_in"), rate), meaning: "Publishes"},
  {...numberColumn("Out", exchange => rateOf(exchange, "publish_out"), rate), meaning: "Copies of them that reach queues"},
  numberColumn("Delayed", exchange => exchange.messages_delayed),
  textColumn("Features", featuresOf),
  textColumn("Policy", exchange => exchange.policy ?? ""),
  textColumn("Arguments", exchange => entryLines(exchange.arguments), exchange => entries(exchange.arguments)),
];

/** @returns {import("../../core/view.js").View} */
export function exchangesView() {
  const controls = slot();
  const list = table({noun: ["exchange", "exchanges"], columns: COLUMNS, key: keyOf, sort: "Exchange"});

  async function refresh() {
    const [exchanges, vhosts] = await Promise.all([get(["exchanges"]), ownVhosts("configure")]);
    update(controls, createExchangeButton(vhosts));
    list.show(exchanges);
  }
  return {title: "Exchanges", refresh, content: [heading("Exchanges", controls), list.element]};
}
