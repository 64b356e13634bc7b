// A vhost's state, as the banner has it, and its counts.

import {pill} from "../../components/widgets.js";
import {readStatus} from "../../core/outages.js";
import {vhostReports} from "./vhost_reads.js";

/** @typedef {"running" | import("../../core/outages.js").VhostDown["cause"]} State */
/**
 * @typedef {object} Vhost
 * @property {string} name
 * @property {string} description
 * @property {string[]} tags
 * @property {string} default_queue_type
 * @property {string | null} node
 * @property {boolean} own_database
 * @property {boolean} [protected_from_deletion]
 * @property {State} state
 * @property {import("./vhost_reads.js").VhostReport} [report]
 */

/** @type {Record<State, [label: string, tone: import("../../components/widgets.js").Tone, meaning: string]>} */
const STATES = {
  running: ["running", "good", "A server has it open."],
  main_database: ["database down", "bad", "The main database is unavailable, so durable queues take and deliver nothing."],
  own_database: ["database down", "bad", "Its own database is unavailable, so durable queues take and deliver nothing."],
  server: ["not served", "bad", "No server has it open, or its server does not answer."],
  withheld: ["withheld", "warn", "The main database is a copy, which leaves this vhost's own database alone until it is promoted."],
};

/** Gives a function that adds the state and the report to a vhost as the API has it.
 * @returns {Promise<(vhost: Vhost) => Vhost>} */
export async function readStates() {
  const [reports, {vhosts_down}] = await Promise.all([vhostReports(), readStatus()]);
  const causes = new Map(vhosts_down.map(({name, cause}) => [name, cause]));
  return vhost => ({...vhost, report: reports?.get(vhost.name), state: causes.get(vhost.name) ?? "running"});
}

/** @param {Vhost} vhost */
export const statePill = ({state}) => pill(...STATES[state]);

/** @param {Vhost} vhost */
export const stateMeaning = ({state}) => STATES[state][2];

/** @param {Vhost} vhost */
export const stateLabel = ({state}) => STATES[state][0];
