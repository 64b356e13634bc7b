// What the server says is down.

import {get} from "./api.js";
import {counted} from "./format.js";

const STATUS_SECONDS = 4;
const MOST_NAMED = 3;

/**
 * @typedef {object} ServerStatus
 * @property {string} name
 * @property {"running" | "stopping" | "silent" | "down"} state
 * @property {boolean | null} database_up
 * @property {boolean | null} memory_alarm
 * @property {string | null} version
 * @typedef {{name: string, node: string | null, cause: "main_database" | "own_database" | "server" | "withheld"}} VhostDown
 * @typedef {{node: string, servers: ServerStatus[], vhosts_down: VhostDown[]}} Status
 */

/** @returns {Promise<Status>} */
export const readStatus = () => get(["pgque", "status"], {}, {seconds: STATUS_SECONDS, outlastsView: true});

/** "server a", "servers a, b, c and 2 others". @param {string} noun @param {{name: string}[]} items */
function named(noun, items) {
  const rest = items.length > MOST_NAMED ? ` and ${counted(items.length - MOST_NAMED, "other")}` : "";
  return `${noun}${items.length > 1 ? "s" : ""} ${items.slice(0, MOST_NAMED).map(({name}) => name).join(", ")}${rest}`;
}

/** @param {Status} status @returns {string[]} */
export function describeOutages({servers, vhosts_down: vhosts}) {
  /** @param {string} noun @param {{name: string}[]} items @param {(names: string) => string} sentence */
  const say = (noun, items, sentence) => items.length ? [sentence(named(noun, items))] : [];
  /** @param {VhostDown["cause"]} cause */
  const downFor = cause => vhosts.filter(vhost => vhost.cause === cause);
  const isReachedBySome = servers.some(server => server.database_up);
  return [
    say("server", servers.filter(server => server.database_up === false), names => isReachedBySome
      ? `The main database is unavailable to ${names}.`
      : "PostgreSQL is down or does not answer: the main database is unavailable. Durable queues take and deliver nothing."),
    say("vhost", downFor("own_database"), names => `PostgreSQL is down or does not answer for ${names}: the vhost's own database is unavailable.`),
    say("server", servers.filter(server => server.state === "silent"), names => `There is no answer from ${names}.`),
    say("server", servers.filter(server => server.state === "down"), names => `Down, after a stop or a failure in the last five minutes: ${names}.`),
    say("vhost", downFor("server"), names => `No server is serving ${names}.`),
    say("vhost", downFor("withheld"), names => `The main database is a copy, so nothing serves ${names}.`),
    say("server", servers.filter(server => server.memory_alarm), names => `Memory alarm on ${names}: publishers are blocked.`),
  ].flat();
}

/** A sentence for each outage, for the banner. */
export const outages = () => readStatus().then(describeOutages);
