// The HTTP API. A path is a list of names, which are escaped here.

import {parseJson, toJson} from "./json.js";
import {credentials} from "./login_store.js";

const READ_SECONDS = 20;
// The server itself gives up on a change that it has held back for 30 s.
const CHANGE_SECONDS = 40;

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query Null is left out. */
/**
 * @typedef {object} Options
 * @property {Query} [query]
 * @property {unknown} [body] Sent as JSON, but for a Blob, which is sent as it is.
 * @property {Record<string, string>} [headers]
 * @property {number} [seconds] How long to wait for the whole answer.
 * @property {boolean} [outlastsView] A read is otherwise dropped when the user leaves the view.
 */

export class ApiError extends Error {
  /** @param {string} message @param {Response} [reply] None if the server gave no answer. @param {any} [answer] */
  constructor(message, reply, answer) {
    super(message);
    this.status = reply?.status ?? 0;
    this.isBadLogin = reply?.headers.has("WWW-Authenticate") ?? false;
    this.answer = answer;
  }
}

let reads = new AbortController();

/** A browser opens few connections to one server, and reads that hang would take them all. */
export function dropReads() {
  reads.abort();
  reads = new AbortController();
}

/** @param {string[]} path @param {Query} query */
function urlOf(path, query) {
  if (path.some(name => name === "." || name === ".."))
    throw new Error("A browser cannot put the names . and .. in a URL.");
  const given = Object.entries(query).flatMap(([name, value]) => value == null ? [] : [[name, String(value)]]);
  return `api/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(given)}`;
}

/** @param {Response} reply @param {Blob} body */
async function refusal(reply, body) {
  const answer = await body.text().then(parseJson).catch(() => null);
  return new ApiError(answer?.reason ?? `${reply.status} ${reply.statusText}`, reply, answer);
}

/**
 * For an answer that is not JSON, or whose headers matter.
 * @param {"GET" | "PUT" | "POST" | "DELETE"} method @param {string[]} path @param {Options} options
 * @returns {Promise<{body: Blob, headers: Headers, status: number}>}
 */
export async function request(method, path, {query = {}, body, headers, seconds, outlastsView} = {}) {
  const isRead = method === "GET";
  // The server reads a path that ends in an empty name as the one above it, which covers more.
  if (!isRead && path.includes("")) throw new Error("Nothing was changed: the HTTP API cannot single out what has an empty name.");
  const patience = seconds ?? (isRead ? READ_SECONDS : CHANGE_SECONDS);
  const timeout = AbortSignal.timeout(patience * 1000);
  /** @returns {never} */
  const unanswered = () => {
    const cause = timeout.aborted ? `The server gave no answer in ${patience} s.` : "The server does not answer.";
    throw new ApiError(isRead ? cause : `${cause} The change may still have been made: look before you repeat it.`);
  };
  const reply = await fetch(urlOf(path, query), {
    method,
    body: body instanceof Blob ? body : toJson(body),
    credentials: "omit",
    cache: "no-store",
    headers: {"Authorization": `Basic ${credentials()}`, "Content-Type": "application/json", ...headers},
    signal: isRead && !outlastsView ? AbortSignal.any([timeout, reads.signal]) : timeout,
  }).catch(unanswered);
  const answer = await reply.blob().catch(unanswered);
  if (!reply.ok) throw await refusal(reply, answer);
  return {body: answer, headers: reply.headers, status: reply.status};
}

/** @param {{body: Blob}} answer @returns {Promise<any>} */
export const jsonOf = async ({body}) => body.size ? parseJson(await body.text()) : null;

/** @param {string[]} path @param {Query} query @param {Options} options */
export const get = (path, query = {}, options = {}) => request("GET", path, {query, ...options}).then(jsonOf);

/** @param {string[]} path @param {unknown} body @param {Options} options */
export const post = (path, body, options = {}) => request("POST", path, {body, ...options}).then(jsonOf);

/** @param {string[]} path @param {unknown} body @param {Options} options */
export const put = (path, body, options = {}) => request("PUT", path, {body, ...options}).then(jsonOf);

/** @param {string[]} path @param {Options} options */
export const remove = (path, options = {}) => request("DELETE", path, options).then(jsonOf);

/** For `catch`: turns a refusal with one of these statuses into null.
 * @param {number[]} statuses @returns {(error: unknown) => null} */
export const nullOn = (...statuses) => error => {
  if (error instanceof ApiError && statuses.includes(error.status) && !error.isBadLogin) return null;
  throw error;
};
