// A queue, and the words for its mode and state.

import {pill} from "../../components/widgets.js";

/**
 * @typedef {object} Queue
 * @property {string} vhost
 * @property {string} name
 * @property {"classic" | "quorum" | "stream"} type
 * @property {boolean} [database_available]
 * @property {string} node
 * @property {boolean} durable
 * @property {boolean} exclusive
 * @property {boolean} auto_delete
 * @property {Record<string, any>} arguments
 * @property {string | null} policy
 * @property {string | null} operator_policy
 * @property {Record<string, any>} effective_policy_definition
 * @property {number | "unlimited"} [delivery_limit]
 * @property {number} messages
 * @property {number} messages_ready
 * @property {number} messages_unacknowledged
 * @property {number} messages_delayed
 * @property {number} message_bytes
 * @property {number | null} oldest_ready_age_seconds
 * @property {number} consumers
 * @property {any[]} consumer_details
 * @property {number} first_offset
 * @property {number} committed_offset
 * @property {Record<string, any>} message_stats
 */

export const MODES = {
  "own": "Stored in PostgreSQL, and consumed over AMQP. SQL subscribers get copies of their own.",
  "shared": "Stored in PostgreSQL. AMQP consumers and SQL workers divide the messages, a batch at a time.",
  "sql-only": "Stored in PostgreSQL for SQL subscribers alone. AMQP can publish to it, but not consume.",
  "log": "Stored in PostgreSQL until its age or size limit. Reading removes nothing: each consumer has an offset.",
  "memory": "Not stored: the queue and its messages are lost when its server stops.",
};

/** @param {Queue} queue @returns {keyof typeof MODES} */
export function modeOf(queue) {
  if (queue.type === "stream") return "log";
  if (!queue.durable || queue.exclusive) return "memory";
  const given = queue.arguments["x-pgque-mode"] ?? queue.effective_policy_definition["pgque-mode"];
  return given === "shared" || given === "sql-only" ? given : "own";
}

/** @param {Queue} queue */
export function modePill(queue) {
  const mode = modeOf(queue);
  return pill(mode, mode === "memory" ? "faint" : "blue", MODES[mode]);
}

/** @param {Queue} queue */
export const flagsOf = queue => [...queue.exclusive ? ["exclusive"] : [], ...queue.auto_delete ? ["auto-delete"] : []];

/** A stream keeps what has been read, and SQL may be consuming the other modes. @param {Queue} queue */
const lacksConsumer = queue => queue.messages_ready > 0 && !queue.consumers && ["own", "memory"].includes(modeOf(queue));

/** @param {Queue} queue @returns {[state: string, tone: import("../../components/widgets.js").Tone, meaning: string]} */
export function stateOf(queue) {
  if (queue.database_available === false) return ["stalled", "bad", "Its database is unavailable, so it takes and delivers nothing."];
  return lacksConsumer(queue) ? ["no consumer", "warn", "Messages are ready, and nothing consumes them."]
    : ["running", "good", "It takes and delivers messages."];
}
