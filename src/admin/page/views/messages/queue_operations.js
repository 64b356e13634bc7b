// What can be done with the messages of a queue, and why not.

import {get} from "../../core/api.js";
import {count} from "../../core/format.js";
import {lackOfRights} from "../../core/session.js";
import {someOf} from "./operations.js";

/** @typedef {import("./operations.js").Operation} Operation */
/**
 * @typedef {object} Circumstances
 * @property {boolean} isStream
 * @property {boolean} isExclusive
 * @property {boolean} isShared
 * @property {boolean} retains
 * @property {import("../../core/session.js").Rights} rights On the queue.
 * @property {boolean} maySend To the default exchange, by which a message reaches a queue.
 */

/** Why nothing can be read or done, or null. @param {Circumstances} queue */
export const obstacleToReading = ({isExclusive, rights}) =>
  isExclusive ? "An exclusive queue's messages are for its own connection alone." : lackOfRights(rights, "read");

/** @param {Circumstances} queue */
export const obstacleToGetting = queue => obstacleToReading(queue) ??
  (queue.isStream ? "A stream's messages cannot be taken out: they leave by its limits of age and size." : null);

/** @param {Circumstances} queue */
const obstacleToTaking = queue => obstacleToGetting(queue) ?? (queue.isShared
  ? "This queue is shared with SQL workers, whose batches cannot leave a message out. Set its pgque-mode to own first." : null);

/** @param {Circumstances} queue */
const obstacleToSending = ({maySend}) =>
  maySend ? null : "Sending messages to a queue needs the write permission on the exchange amq.default.";

/** @param {string} vhost @returns {Promise<string[]>} */
const queueNames = async vhost =>
  (await get(["queues", vhost], {columns: "name", sort: "name"})).map((/** @type {{name: string}} */ queue) => queue.name);

/** @param {import("./source.js").Choice} choice */
function returnEffect({items}) {
  const byOrigin = Map.groupBy(items, ({origin}) => origin);
  const staying = byOrigin.get(undefined)?.length ?? 0;
  if (staying === items.length) throw new Error("None of them has an x-death header, so there is no queue to return them to.");
  byOrigin.delete(undefined);
  const targets = [...byOrigin].map(([origin, all]) => `${count(all.length)} to "${origin}"`);
  return `Each goes to the tail of the queue where it last died: ${someOf(targets)}.` +
    (staying ? ` Those with no x-death header stay: ${count(staying)}.` : "");
}

/** @param {string} vhost @param {string} name @param {Circumstances} queue @returns {Operation[]} */
export const waitingOperations = (vhost, name, queue) => [
  {label: "Return", route: "return", done: "returned", denied: obstacleToTaking(queue) ?? obstacleToSending(queue),
   effect: returnEffect},
  {label: "Move", route: "move", done: "moved", denied: obstacleToTaking(queue) ?? obstacleToSending(queue),
   fields: async () => [{name: "to", label: "To the queue", required: true,
                         options: (await queueNames(vhost)).filter(each => each !== name)}],
   effect: (_, {to}) => `They go to the tail of queue "${to}", as new messages.`},
  {label: "Remove", route: "remove", done: "removed", denied: obstacleToTaking(queue),
   effect: () => "They are deleted, and not dead-lettered."},
];

/** @param {string} vhost @param {string} name @param {Circumstances} queue @returns {Operation[]} */
export const doneOperations = (vhost, name, queue) => [{
  label: "Replay", route: "replay", done: "replayed",
  denied: obstacleToReading(queue) ?? (queue.retains ? obstacleToSending(queue)
    : "This queue keeps no finished messages. That takes the policy key pgque-retain, on a durable classic or quorum queue."),
  fields: async () => [{name: "to", label: "To the queue", value: name, required: true, options: await queueNames(vhost)},
                       {name: "subscribers", label: "SQL subscribers get them too", type: "checkbox"}],
  effect: (_, {to, subscribers}) => `A copy of each goes to the tail of queue "${to}"${subscribers ? " and to its SQL subscribers" : ""}, ` +
    "whether it was acked, rejected, expired or removed. The originals stay done.",
}];
