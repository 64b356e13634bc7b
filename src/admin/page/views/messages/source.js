// Where messages are read from, a page at a time.

import {get, jsonOf, request} from "../../core/api.js";
import {deathsOf, fromListing, fromPayload} from "./message.js";

export const PAGE_SIZE = 25;
const START_BYTES = 2048;
const MOST_CHOSEN = 100_000;
const CHOOSING_MS = 20_000;

/** @typedef {import("./message.js").Message} Message */
/** @typedef {Record<string, string>} Filter */
/** @typedef {{messages: Message[], next: string | null}} Page `next` is the cursor to go on from, if more may follow. */
/**
 * What an action is to take.
 * @typedef {object} Choice
 * @property {{id: import("./message.js").Id, origin?: unknown, publishedAt?: string}[]} items `origin` is the queue where it last died.
 * @property {boolean} [isPartial] More may match.
 */
/**
 * @typedef {object} Source
 * @property {string} vhost
 * @property {string} place Names it in a question.
 * @property {[one: string, many: string]} noun
 * @property {string[]} path
 * @property {(filter: Filter, after: string) => Promise<Page>} page
 * @property {(filter: Filter) => Promise<Choice>} chooseAll
 * @property {() => Promise<string[]>} [cursors] Of every page but the first.
 * @property {boolean} [reusesIds] Its ids may begin again when it is deleted and declared anew.
 */

/** @param {Pick<Message, "id" | "properties" | "published_at">} message */
export const itemOf = message => ({id: message.id, origin: deathsOf(message)[0]?.queue, publishedAt: message.published_at});

/** @param {string[]} path @param {import("../../core/api.js").Query} query */
async function list(path, query) {
  const answer = await request("GET", path, {query});
  return {items: await jsonOf(answer), next: answer.headers.get("X-Pgque-After")};
}

/** @param {string} vhost @param {string} place @param {string[]} path @returns {Source} */
export const listingSource = (vhost, place, path) => ({
  vhost, place, path, noun: ["message", "messages"],

  async page(filter, after) {
    const {items, next} = await list(path, {...filter, after: after || null, count: PAGE_SIZE, body_bytes: START_BYTES});
    return {messages: items.map(fromListing), next};
  },

  async chooseAll(filter) {
    const deadline = Date.now() + CHOOSING_MS;
    /** @type {Map<import("./message.js").Id, Choice["items"][0]>} A message that is retried meanwhile is met twice. */
    const chosen = new Map();
    let after = null;
    do {
      const {items, next} = await list(path, {...filter, after, count: MOST_CHOSEN - chosen.size, body_bytes: 0});
      for (const item of items) chosen.set(item.id, itemOf(item));
      after = next;
    } while (after && chosen.size < MOST_CHOSEN && Date.now() < deadline);
    return {items: [...chosen.values()], isPartial: Boolean(after)};
  },
});

/** @param {string} vhost @param {string} name @returns {Source} */
export function letterSource(vhost, name) {
  const path = ["pgque", "queues", vhost, name, "dead-letters"];
  /** @param {import("./message.js").Id} after @returns {Promise<import("./message.js").Id[]>} */
  const ids = after => get([...path, "ids"], {after: String(after), count: MOST_CHOSEN});
  return {
    vhost, path, place: `queue "${name}"`, noun: ["dead letter", "dead letters"],

    async page(_filter, after) {
      const letters = await get(path, {after: after || null, count: PAGE_SIZE + 1});
      return {messages: letters.slice(0, PAGE_SIZE).map(fromPayload),
              next: letters.length > PAGE_SIZE ? String(letters[PAGE_SIZE - 1].id) : null};
    },

    async chooseAll() {
      const all = await ids(0);
      return {items: all.map(id => ({id})), isPartial: all.length === MOST_CHOSEN};
    },

    async cursors() {
      let all = await ids(0);
      for (let more = all; more.length === MOST_CHOSEN; all = all.concat(more)) more = await ids(all[all.length - 1]);
      return all.slice(0, -1).filter((_, index) => (index + 1) % PAGE_SIZE === 0).map(String);
    },
  };
}
