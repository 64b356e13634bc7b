// An exchange, and the words for its type.

/**
 * @typedef {object} Exchange
 * @property {string} vhost
 * @property {string} name Empty for the default exchange.
 * @property {string} type
 * @property {boolean} durable
 * @property {boolean} auto_delete
 * @property {boolean} internal
 * @property {Record<string, any>} arguments
 * @property {string} [policy]
 * @property {number} [messages_delayed]
 * @property {Record<string, any>} message_stats
 */

/** Where each type that users declare sends a message. @type {Record<string, string>} */
export const TYPES = {
  "direct": "to bindings with the same key",
  "topic": "to bindings whose pattern fits the key",
  "fanout": "to all bindings",
  "headers": "to bindings that fit the headers",
  "x-consistent-hash": "to one binding, by hash and weight",
  "x-modulus-hash": "to one binding, by the key's hash",
  "x-random": "to one binding, at random",
  "x-local-random": "to one classic queue, at random",
  "x-delayed-message": "after the time in its x-delay header",
  "x-recent-history": "to all bindings, and to later ones",
  "x-message-deduplication": "to all bindings, once for each key",
};

/** @param {Exchange} exchange */
export const featuresOf = ({durable, auto_delete: autoDelete, internal}) =>
  [durable ? "durable" : "transient", ...autoDelete ? ["auto-delete"] : [], ...internal ? ["internal"] : []];
