// The address after "#": a path of names, and a query that holds filters, order and page.

import {loginId} from "./login_store.js";

/** @typedef {import("./api.js").Query} Query */

const halves = () => {
  const [path, ...query] = location.hash.split("?");
  return {path, query: new URLSearchParams(query.join("?"))};
};

export function currentPath() {
  try {
    return halves().path.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** The empty string if there is none. @param {string} name */
export const parameter = name => halves().query.get(name) ?? "";

/** @param {string} path @param {URLSearchParams} query @param {Query} changes */
function address(path, query, changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value == null || value === "" || value === false) query.delete(name);
    else query.set(name, String(value));
  }
  return query.size ? `${path}?${query}` : path;
}

/** @param {string[]} path @param {Query} query */
export const hrefOf = (path, query = {}) =>
  address(`#/${path.map(encodeURIComponent).join("/")}`, new URLSearchParams(), query);

/** @param {string[]} path @param {Query} [query] */
export function goTo(path, query) {
  location.hash = hrefOf(path, query);
}

/**
 * Redraws nothing. Null, false or the empty string removes a parameter.
 * @param {Query} changes @param {{replaces?: boolean}} options With `replaces`, Back passes over this change.
 */
export function setParameters(changes, {replaces = false} = {}) {
  const {path, query} = halves();
  history[replaces ? "replaceState" : "pushState"](history.state, "", address(path || "#/", query, changes));
}

/** Marks this entry of the history as the present login's. One of an earlier login loses its address. */
export function claimAddress() {
  const owner = history.state?.login;
  history.replaceState({login: loginId()}, "", owner && owner !== loginId() ? location.pathname : location.href);
}
