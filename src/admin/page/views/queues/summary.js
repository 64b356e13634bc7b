// A queue's first tab: its figures, its settings, and what feeds and drains it.

import {charts, historyQuery} from "../../components/charts.js";
import {bar, slot, tiles} from "../../components/widgets.js";
import {get, nullOn} from "../../core/api.js";
import {html, update} from "../../core/dom.js";
import {bytes, count, duration} from "../../core/format.js";
import {blockage} from "../../core/reports.js";
import {lackOfRights, rightsOn} from "../../core/session.js";
import {sharedRead} from "../../core/shared_read.js";
import {bindButton} from "../bindings/form.js";
import {bindingTable} from "../bindings/table.js";
import {consumerTable} from "../clients/consumers.js";
import {subscriberTable, subscribersOf} from "../subscribers/table.js";
import {modeOf} from "./queue.js";
import {settingsCards} from "./settings.js";

/** @typedef {import("./queue.js").Queue} Queue */
/** @typedef {import("../../core/reports.js").Report} Report */

/** @param {Queue} queue @param {Report | null} report */
function figures(queue, report) {
  const isStream = queue.type === "stream";
  const isStored = modeOf(queue) !== "memory";
  return tiles([
    [isStream ? "Kept" : "Ready", count(queue.messages_ready)],
    isStream ? ["First offset", count(queue.first_offset)] : ["Unacked", count(queue.messages_unacknowledged)],
    isStream ? ["Next offset", count(queue.committed_offset + 1)] : ["Oldest", duration(queue.oldest_ready_age_seconds)],
    queue.messages_delayed > 0 && ["Delayed", count(queue.messages_delayed)],
    ["Consumers", count(queue.consumers)],
    isStored && ["Dead letters", count(report?.dead_letters), report?.dead_letters ? "bad" : null],
    ["Size", bytes(queue.message_bytes)],
    isStored && ["On disk", bytes(report?.table_bytes)],
  ]);
}

/** @param {string} vhost @param {string} name @returns {import("../../core/view.js").View} */
export function summaryTab(vhost, name) {
  /** @type {string | null} */
  let bindingDenial = null;
  const [top, settings, binder] = [slot(), slot(), slot()];
  const bindings = bindingTable("source", {id: "bindings", title: "Bindings", denial: () => bindingDenial});
  const consumers = consumerTable({id: "consumers", title: "Consumers", without: ["Queue", "Vhost"]});
  const subscribers = subscriberTable({isOfOneQueue: true});
  const reported = sharedRead(() => /** @type {Promise<Report | null>} */ (get(["pgque", "queues", vhost, name]).catch(nullOn(404))));
  bindings.element.append(bar(binder));
  subscribers.element.hidden = true;

  async function refresh() {
    const [queue, bound, rights, report] = await Promise.all([
      /** @type {Promise<Queue>} */ (get(["queues", vhost, name], historyQuery())), get(["queues", vhost, name, "bindings"]),
      rightsOn(vhost, name), reported.ifQuick()]);
    update(top, report?.rotation_blocked_by && html("p", {class: "warn"}, blockage(report.rotation_blocked_by)),
           figures(queue, report), charts(queue));
    update(settings, settingsCards(queue, report));
    bindingDenial = queue.exclusive ? "Only its own connection may bind or unbind an exclusive queue." : lackOfRights(rights, "write");
    update(binder, bindButton("Bind to an exchange", {vhost, destination: name, destination_type: "queue"}, bindingDenial));
    bindings.show(bound);
    consumers.show(queue.consumer_details);
    subscribers.element.hidden = !report;
    if (report) subscribers.show(subscribersOf(report));
  }
  return {title: name, refresh, content: [top, settings, consumers.element, subscribers.element, bindings.element]};
}
