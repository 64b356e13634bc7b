// The messages of a queue or a stream.

import {bar, note} from "../../components/widgets.js";
import {get, nullOn} from "../../core/api.js";
import {update} from "../../core/dom.js";
import {rightsOn} from "../../core/session.js";
import {messageBrowser} from "./browser.js";
import {keyColumn, stateColumn, timeColumn} from "./columns.js";
import {getButton} from "./get.js";
import {doneOperations, obstacleToGetting, obstacleToReading, waitingOperations} from "./queue_operations.js";
import {BODY_FIELD, MORE_FIELDS, STATE_FIELD} from "./search.js";
import {listingSource} from "./source.js";

/** @typedef {import("./queue_operations.js").Circumstances} Circumstances */

/** @param {string} vhost @param {string} name @returns {Promise<Circumstances>} */
async function circumstancesOf(vhost, name) {
  const [queue, rights, toSend] = await Promise.all([
    get(["queues", vhost, name], {columns: "type,durable,exclusive,arguments,effective_policy_definition"}),
    rightsOn(vhost, name), rightsOn(vhost, "amq.default")]);
  const isStream = queue.type === "stream";
  const report = queue.durable && await get(["pgque", "queues", vhost, name], {columns: "mode"}).catch(nullOn(404));
  const retention = queue.arguments?.["x-pgque-retain"] ?? queue.effective_policy_definition?.["pgque-retain"];
  return {isStream, isExclusive: queue.exclusive, isShared: report?.mode === "shared",
          retains: Boolean(report && retention) && !isStream, rights, maySend: toSend.write};
}

/** @param {string} vhost @param {string} name @returns {import("../../core/view.js").View} */
export function messagesTab(vhost, name) {
  /** @type {Circumstances} */
  let queue;
  const getting = bar();
  const browser = messageBrowser({
    source: {...listingSource(vhost, `queue "${name}"`, ["pgque", "queues", vhost, name, "messages"]), reusesIds: true},
    title: "Messages, in order of delivery",
    columns: [stateColumn, timeColumn("Published", "published_at"), keyColumn],
    fields: [BODY_FIELD, STATE_FIELD, ...MORE_FIELDS],
    operations: ({state}) => (state === "done" ? doneOperations : waitingOperations)(vhost, name, queue),
    obstacle: () => obstacleToReading(queue),
  });

  async function refresh() {
    queue = await circumstancesOf(vhost, name);
    update(getting, getButton(vhost, name, obstacleToGetting(queue)),
           note("Looking at the list changes nothing. Getting takes the first messages, as a consumer does."));
    await browser.refresh();
  }
  return {title: name, content: [browser.content, getting], refresh};
}
