// One queue.

import {get, nullOn} from "./api.js";
import {charts, queueKey, record} from "./charts.js";
import {html, update} from "./dom.js";
import {bytes, count} from "./format.js";
import {deadLetterCard, peekCard, publishForm} from "./messages.js";
import {blockage} from "./reports.js";
import {bindingTable, modePill, subscriberTable, subscribersOf} from "./tables.js";
import {card, heading, pill, tiles} from "./widgets.js";

function settings(queue, report) {
  const all = {...queue.effective_policy_definition, ...queue.arguments};
  return html("div", {class: "bar"}, modePill(queue, report), pill(`vhost ${queue.vhost}`),
    report && pill(`PgQue queue ${report.pgque_name}`), queue.policy && pill(`policy ${queue.policy}`),
    queue.operator_policy && pill(`operator policy ${queue.operator_policy}`),
    Object.entries(all).map(([key, value]) => pill(`${key}: ${JSON.stringify(value)}`)));
}

export function queueView(vhost, name) {
  const [facts, figures, graphs, relations] = [0, 1, 2, 3].map(() => html("div"));
  const subscribers = card();
  const letters = deadLetterCard(vhost, name);
  const peek = peekCard(vhost, name);
  subscribers.hidden = true;

  async function refresh() {
    const [queue, bindings, report] = await Promise.all([
      get(["queues", vhost, name]), get(["queues", vhost, name, "bindings"]),
      get(["pgque", "queues", vhost, name]).catch(nullOn(404)).catch(nullOn(503))]);
    update(facts, settings(queue, report), report?.rotation_blocked_by && html("p", {class: "warn"}, blockage(report)));
    const isStream = queue.type === "stream";
    peek.hidden = isStream;
    update(figures, tiles([
      [isStream ? "Kept" : "Ready", count(queue.messages_ready)],
      isStream ? ["Next offset", count(queue.committed_offset + 1)] : ["Unacked", count(queue.messages_unacknowledged)],
      ...queue.messages_delayed ? [["Delayed", count(queue.messages_delayed)]] : [],
      ["Consumers", count(queue.consumers)],
      ["Dead letters", count(report?.dead_letters), report?.dead_letters ? "bad" : null],
      ["Event tables", bytes(report?.table_bytes)]]));
    update(graphs, charts(record(queueKey(queue), queue)));
    update(relations, card("Bindings", bindingTable(bindings)));
    subscribers.hidden = !report;
    if (!report) return;
    update(subscribers, html("h2", {}, "SQL subscribers"), subscriberTable(subscribersOf(report)));
    await letters.follow(report.dead_letters);
  }
  return {title: name, refresh, content: [
    heading(name), facts, figures, graphs, letters.element, subscribers, relations,
    html("div", {class: "pair"}, peek,
         card("Publish to this queue", publishForm(() => [vhost, "", name])))]};
}
