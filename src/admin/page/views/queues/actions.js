// Purge and Delete. Each question has the counts of that moment, not those of the last refresh.

import {actionButton} from "../../components/action.js";
import {get, nullOn, remove} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {counted} from "../../core/format.js";
import {subjectOf} from "../../core/objects.js";
import {lackOfRights} from "../../core/session.js";
import {goTo} from "../../core/url.js";
import {modeOf} from "./queue.js";

/** @typedef {import("./queue.js").Queue} Queue */
/** @typedef {import("../../core/session.js").Rights} Rights */

/** @param {Queue} queue */
const nounOf = ({type}) => type === "stream" ? "stream" : "queue";

/** @param {Queue} queue */
const inWords = queue => `the ${subjectOf(nounOf(queue), queue)}`;

/** @param {Queue} queue @returns {Promise<Queue>} */
const afresh = ({vhost, name}) => get(["queues", vhost, name], {columns: "messages,messages_unacknowledged,consumers"});

/** @param {Queue} queue */
const lockOf = queue => queue.exclusive ? "The queue is exclusive to its connection. Closing that deletes it." : null;

/** @param {Queue} queue @param {Rights} rights */
export const purgeButton = (queue, rights) => queue.type !== "stream" && actionButton({
  label: "Purge", tone: "danger", denied: lockOf(queue) ?? lackOfRights(rights, "read"),
  async question() {
    const {messages, messages_unacknowledged: unacked} = await afresh(queue);
    const waiting = counted(messages - unacked, "message");
    return {title: `Purge ${waiting}?`, confirm: "Purge",
            text: `This removes ${waiting} from ${inWords(queue)} for good, and any that arrive before you agree. Unacked messages stay.`};
  },
  async run() {
    await remove(["queues", queue.vhost, queue.name, "contents"]);
    return `Purged ${inWords(queue)}.`;
  },
});

/** What PostgreSQL holds for the queue besides its messages. @param {Queue} queue */
async function storedBeside(queue) {
  if (modeOf(queue) === "memory") return null;
  /** @type {import("../../core/reports.js").Report | null} */
  const report = await get(["pgque", "queues", queue.vhost, queue.name]).catch(nullOn(404, 503));
  return report ? `In PostgreSQL it has ${counted(report.dead_letters, "dead letter")} and ${counted(report.subscribers.length, "SQL subscriber")}.`
    : "PostgreSQL did not say whether it has dead letters or SQL subscribers.";
}

/** @param {Queue} queue @param {Rights} rights */
export function deleteButton(queue, rights) {
  let wasEmpty = false;
  return actionButton({
    label: "Delete", tone: "danger", denied: lockOf(queue) ?? lackOfRights(rights, "configure"),
    async question() {
      const [{messages, consumers}, stored] = await Promise.all([afresh(queue), storedBeside(queue)]);
      wasEmpty = messages === 0;
      return {title: `Delete 1 ${nounOf(queue)}?`, confirm: "Delete", text: [
        `This deletes ${inWords(queue)} for good, with its ${counted(messages, "message")} and its bindings, `
          + `and cancels ${counted(consumers, "consumer")}.`,
        stored, wasEmpty && "If a message arrives before you agree, nothing is deleted.",
      ].map(sentence => sentence && html("p", {}, sentence))};
    },
    async run() {
      await remove(["queues", queue.vhost, queue.name], {query: {"if-vacant": wasEmpty}});
      goTo(["queues"]);
      return `Deleted ${inWords(queue)}.`;
    },
  });
}
