// The queues that stand out, of all servers.

import {get} from "../../core/api.js";
import {keyOf, rateOf} from "../../core/format.js";

// A queue counts as growing for this long after it was last seen to, so that slow publishers do not make it flicker.
const GROWING_MS = 120_000;

/**
 * @typedef {object} Queue
 * @property {string} vhost
 * @property {string} name
 * @property {string} type
 * @property {boolean} durable
 * @property {boolean} exclusive
 * @property {number} consumers
 * @property {number} messages
 * @property {number} messages_ready
 * @property {number} messages_unacknowledged
 * @property {number | null} oldest_ready_age_seconds
 * @property {Record<string, any>} message_stats
 * @typedef {{deepest: Queue[], oldest: Queue[], growing: Queue[], blockedConnections: number}} Summary
 */

/** @param {Queue} queue */
export const ageOf = queue => queue.oldest_ready_age_seconds ?? 0;

/** Rates leave out what SQL sends, so it also compares each answer with the last. @returns {() => Promise<Summary>} */
export function summaryReader() {
  /** @type {Map<string, {ready: number, grewAt: number}>} */
  let seen = new Map();

  /** @param {Queue} queue */
  function grewAt(queue) {
    const last = seen.get(keyOf(queue));
    if (last && queue.messages_ready < last.ready) return 0;
    const grows = last ? queue.messages_ready > last.ready : rateOf(queue, "publish") > rateOf(queue, "deliver_get");
    return grows ? Date.now() : last?.grewAt ?? 0;
  }

  return async () => {
    /** @type {any[]} */
    const parts = await get(["pgque", "summary"]);
    /** @param {string} name @param {(queue: Queue) => number} rank @returns {Queue[]} */
    const joined = (name, rank) => parts.flatMap(part => part[name].queues).sort((a, b) => rank(b) - rank(a));
    const unconsumed = joined("unconsumed", queue => queue.messages_ready);
    seen = new Map(unconsumed.map(queue => [keyOf(queue), {ready: queue.messages_ready, grewAt: grewAt(queue)}]));
    return {
      deepest: joined("deepest", queue => queue.messages),
      oldest: joined("oldest", ageOf),
      growing: unconsumed.filter(queue => Date.now() - (seen.get(keyOf(queue))?.grewAt ?? 0) < GROWING_MS),
      blockedConnections: parts.reduce((sum, part) => sum + part.blocked_connections, 0),
    };
  };
}
