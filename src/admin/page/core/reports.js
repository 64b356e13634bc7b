// What PostgreSQL reports of durable queues.

import {get} from "./api.js";
import {keyOf} from "./format.js";
import {sharedRead} from "./shared_read.js";

/**
 * @typedef {{name: string, lag_seconds: number, pending_events: number, pending_is_estimate: boolean,
 *            idle_seconds: number, has_batch: boolean}} Subscriber
 * @typedef {{cause: keyof typeof CAUSES, subscribers: string[]}} Blocker
 * @typedef {object} Report
 * @property {string} vhost
 * @property {string} name
 * @property {string} pgque_name
 * @property {string} mode
 * @property {number} table_bytes
 * @property {number} dead_letters
 * @property {Blocker | null} rotation_blocked_by
 * @property {Subscriber[]} subscribers
 */

/** Of all queues, by `keyOf`. */
export const reports = sharedRead(async () => {
  /** @type {Report[]} */
  const all = await get(["pgque", "queues"], {}, {outlastsView: true});
  return new Map(all.map(report => [keyOf(report), report]));
});

const CAUSES = {
  subscriber: "a consumer that is behind",
  transaction: "a long write transaction",
  tick: "a lack of ticks",
  lock: "a lock on its tables",
};

/** @param {Blocker} blocker */
export function blockage({cause, subscribers}) {
  return `Rotation is blocked by ${CAUSES[cause]}${subscribers.length ? `: ${subscribers.join(", ")}` : ""}`;
}
