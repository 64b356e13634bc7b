// Adding and changing objects. A PUT does both, so these see that it does only the one that the user meant.

import {get, nullOn, put, request} from "./api.js";

/** @param {string[]} path @param {unknown} body @param {string} subject Such as `user "ann"`. */
export async function addObject(path, body, subject) {
  if (await get(path).catch(nullOn(404))) throw new Error(`The ${subject} exists already. Edit it, or choose another name.`);
  await put(path, body);
  return `Added the ${subject}.`;
}

/** For a queue or an exchange, which a PUT never replaces. @param {string[]} path @param {unknown} body @param {string} subject */
export async function declareObject(path, body, subject) {
  const {status} = await request("PUT", path, {body});
  return status === 201 ? `Created the ${subject}.` : `The ${subject} exists already, with these settings.`;
}

/** @param {string[]} path @param {(stored: any) => unknown} bodyOf @param {string} subject */
export async function changeObject(path, bodyOf, subject) {
  const stored = await get(path).catch(nullOn(404));
  if (!stored) throw new Error(`The ${subject} no longer exists.`);
  await put(path, bodyOf(stored));
  return `Saved the ${subject}.`;
}

/** @param {string} noun @param {{vhost?: string, name: string}} item */
export const subjectOf = (noun, {vhost, name}) => `${noun} "${name}"${vhost === undefined ? "" : ` in vhost "${vhost}"`}`;
