// A vhost's state, from its settings and its server's report.

import {pill} from "../../components/widgets.js";

/** @typedef {"running" | "no database" | "not served" | "withheld" | "unknown"} State */
/**
 * @typedef {object} Vhost
 * @property {string} name
 * @property {string} description
 * @property {string[]} tags
 * @property {string} default_queue_type
 * @property {string | null} node
 * @property {boolean} own_database
 * @property {boolean} withheld
 * @property {boolean} [protected_from_deletion]
 * @property {State} state
 * @property {import("./vhost_reads.js").VhostReport} [report]
 */

/** @type {Record<State, [import("../../components/widgets.js").Tone, string]>} */
const STATES = {
  "running": ["good", "A server has it open."],
  "no database": ["bad", "Its database is unavailable, so publishers to durable queues wait."],
  "not served": ["bad", "No server has it open: it is changing servers, or its database cannot be reached."],
  "withheld": ["warn", "The main database is a copy, which leaves this vhost's own database alone until it is promoted."],
  "unknown": ["warn", "A server does not answer."],
};

/** @param {Omit<Vhost, "state">} vhost @param {Awaited<ReturnType<typeof import("./vhost_reads.js").vhostReports>>} reports
 * @returns {Vhost} */
export function withReport(vhost, reports) {
  const report = reports?.get(vhost.name);
  const served = report?.database_available ? "running" : "no database";
  return {...vhost, report, state: vhost.withheld ? "withheld" : !reports ? "unknown" : report ? served : "not served"};
}

/** @param {Vhost} vhost */
export const statePill = ({state}) => pill(state, ...STATES[state]);

/** @param {Vhost} vhost */
export const stateMeaning = ({state}) => STATES[state][1];
