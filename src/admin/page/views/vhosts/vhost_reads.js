// What the administering views read about vhosts.

import {get, nullOn} from "../../core/api.js";
import {hasTag, ownVhosts} from "../../core/session.js";

/** @typedef {{queues: number, exchanges: number}} Reach What a policy applies to. */
/**
 * @typedef {object} VhostReport
 * @property {string} name
 * @property {number} connections
 * @property {number} exchanges
 * @property {number} queues
 * @property {number} messages
 * @property {number} messages_ready
 * @property {number} messages_unacknowledged
 * @property {Record<string, Reach>} [policies]
 * @property {Record<string, Reach>} [operator_policies]
 */

/** By name, of those that are being served. Null if a server cannot say, which must not keep anyone
 * from administering. */
export async function vhostReports() {
  /** @type {VhostReport[] | null} */
  const all = await get(["pgque", "vhosts"]).catch(nullOn(404, 503));
  return all && new Map(all.map(report => [report.name, report]));
}

/** @param {"users" | "vhosts"} list @returns {Promise<string[]>} */
export const namesOf = async list =>
  (await get([list], {columns: "name"})).map((/** @type {{name: string}} */ each) => each.name);

/** Chooses among the vhosts that the user may administer.
 * @param {string} usual @returns {Promise<import("../../components/fields.js").Field>} */
export const vhostField = async usual => ({
  name: "vhost", label: "Vhost", type: "select", required: true, value: usual,
  options: await (hasTag("administrator") ? namesOf("vhosts") : ownVhosts()),
});
