// One channel's page.

import {charts, historyQuery} from "../../components/charts.js";
import {connectionLink} from "../../components/links.js";
import {card, facts, heading, pair, slot, tiles} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {update} from "../../core/dom.js";
import {count, rate, rateOf} from "../../core/format.js";
import {channelMarks} from "./channels.js";
import {explained, limit, shortName} from "./columns.js";
import {consumerTable} from "./consumers.js";

/** @typedef {import("./channels.js").Channel} Channel */

const COUNTERS = {
  publish: "Published", confirm: "Confirmed", return_unroutable: "Unroutable, returned", drop_unroutable: "Unroutable, dropped",
  deliver_get: "Delivered or got", redeliver: "Redelivered", ack: "Acknowledged", get_empty: "Empty gets",
};

/** @param {Channel} channel */
const figures = channel => tiles([
  ["Consumers", count(channel.consumer_count)],
  ["Unacked", count(channel.messages_unacknowledged)],
  ["Prefetch", limit(channel.prefetch_count)],
  ["Unconfirmed", count(channel.messages_unconfirmed)],
  channel.transactional && ["Uncommitted messages", count(channel.messages_uncommitted)],
  channel.transactional && ["Uncommitted acks", count(channel.acks_uncommitted)],
]);

/** @param {Channel} channel */
const details = channel => card("Details", facts([
  ["Connection", connectionLink(channel.connection_details.name)],
  ["State", explained(channelMarks(channel))],
  ["User", channel.user],
  ["Vhost", channel.vhost],
  ["Server", channel.node],
  ["Prefetch", `${limit(channel.prefetch_count)} for each new consumer, and ${limit(channel.global_prefetch_count)} for all together`],
]));

/** @param {Channel} channel */
const counters = channel => card("Messages since it opened", facts(Object.entries(COUNTERS).map(([name, label]) =>
  [label, `${count(channel.message_stats[name])}, now ${rate(rateOf(channel, name))}`])));

/** @param {string} name @returns {import("../../core/view.js").View} */
export function channelView(name) {
  const [top, bottom] = [slot(), slot()];
  const consumers = consumerTable({id: "consumers", title: "Consumers", without: ["Vhost", "Channel"]});
  async function refresh() {
    const channel = await get(["channels", name], historyQuery());
    update(top, figures(channel), charts(channel));
    update(bottom, pair(details(channel), counters(channel)));
    consumers.show(channel.consumer_details);
  }
  const title = `Channel ${shortName(name)}`;
  return {title, missing: "This channel is closed.", refresh,
          content: [heading(title), top, consumers.element, bottom]};
}
