// Who is logged in, and what they may do. The server decides; this only spares them its refusals.

import {get} from "./api.js";

const WHOAMI_SECONDS = 4;

/** @typedef {"management" | "policymaker" | "monitoring" | "administrator"} Tag */
/** @typedef {"configure" | "write" | "read"} Right */
/** @typedef {Record<Right, boolean>} Rights */

/** @type {{name: string, tags: string[]}} */
let user = {name: "", tags: []};

export async function loadUser() {
  user = await get(["whoami"], {}, {seconds: WHOAMI_SECONDS, outlastsView: true});
}

export const userName = () => user.name;

/** An administrator has every tag, and whoever is logged in has `management`.
 * @param {Tag | Tag[]} wanted Of several, any will do. */
export const hasTag = wanted => [wanted, "administrator"].flat().some(tag => tag === "management" || user.tags.includes(tag));

/** Why a control is denied, or null. @param {Tag | Tag[]} wanted */
export const lackOfTag = wanted =>
  hasTag(wanted) ? null : `This needs the ${[wanted].flat().join(" or ")} tag, which ${user.name} does not have.`;

/** On a queue or an exchange. @param {string} vhost @param {string} name @returns {Promise<Rights>} */
export const rightsOn = (vhost, name) => get(["pgque", "access", vhost, name]);

/** Why a control is denied, or null. @param {Rights} rights @param {Right[]} needed */
export function lackOfRights(rights, ...needed) {
  const lacking = needed.filter(right => !rights[right]);
  return lacking.length ? `This needs the ${lacking.join(" and ")} permission, which ${user.name} does not have here.` : null;
}

/** The vhosts where the user has a permission, or this right on some names.
 * @param {Right} [right] @returns {Promise<string[]>} */
export async function ownVhosts(right) {
  /** @type {(Record<Right, string> & {vhost: string})[]} */
  const permissions = await get(["pgque", "access"]);
  return permissions.filter(each => !right || !["", "^$"].includes(each[right])).map(each => each.vhost).sort();
}

/** Why a control is denied, or null. @param {string[]} vhosts What `ownVhosts` gave for `right`. @param {Right} right */
export const lackOfRightAnywhere = (vhosts, right) =>
  vhosts.length ? null : `This needs the ${right} permission, which ${user.name} has in no vhost.`;
