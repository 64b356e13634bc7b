// One shape for what the listings, the dead letters and a get answer with.

/** @typedef {number | bigint} Id */
/**
 * @typedef {object} Message
 * @property {Id} id
 * @property {string} exchange
 * @property {string} routing_key
 * @property {Record<string, any>} properties
 * @property {Uint8Array<ArrayBuffer>} start Of the body, or all of it.
 * @property {number} size Of the whole body.
 * @property {string} [queue] In a search of a vhost.
 * @property {"ready" | "unacked" | "waiting" | "done"} [state]
 * @property {number} [deliveries]
 * @property {string} [published_at]
 * @property {string} [due_at] At a delayed exchange.
 * @property {string} [time] When it became a dead letter.
 * @property {string | null} [reason] Why it did.
 * @property {string} [consumer] Who gave it up.
 */

/** @param {string} text */
function fromBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return bytes;
}

/** @param {any} item @returns {Message} */
export const fromListing = item => ({...item, start: fromBase64(item.body), size: item.body_bytes});

/** A dead letter, or what a get has taken. @param {any} item @returns {Message} */
export const fromPayload = item => ({
  ...item, size: item.payload_bytes,
  start: item.payload_encoding === "base64" ? fromBase64(item.payload) : new TextEncoder().encode(item.payload)});

/** Newest first. A client may send anything under that header.
 * @param {Pick<Message, "properties">} message @returns {Record<string, unknown>[]} */
export function deathsOf({properties}) {
  const deaths = properties.headers?.["x-death"];
  return Array.isArray(deaths) ? deaths.filter(death => typeof death?.queue === "string") : [];
}

/** As the search takes it. @param {string} [time] In ISO 8601 and UTC. */
export const shortTime = time => time?.replace("T", " ").replace(/(\.\d+)?(Z|\+00:00)$/, "") ?? "";

/** The server itself is `amqp` to PgQue. @param {string} [consumer] */
export const consumerLabel = consumer => consumer === "amqp" ? "amqp (the queue's own consumers)" : consumer ?? "";
