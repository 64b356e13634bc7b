// Shows one view and keeps it fresh.

import {ApiError, dropReads} from "./api.js";
import {setBanner} from "./banner.js";
import {html, part, show, update} from "./dom.js";
import {messageOf} from "./format.js";
import {poll} from "./poll.js";

/**
 * @typedef {object} View
 * @property {string} title
 * @property {import("./dom.js").Child} content Built once.
 * @property {() => Promise<unknown>} refresh Fills the content. If it gets 404 or 401, the content
 * gives way to the reason until a later refresh succeeds.
 * @property {string} [missing] What to say on a 404.
 */

/** @type {View | null} */
let current = null;
/** @type {Date | null} */
let refreshedAt = null;

/** Why the view has nothing to show, or null. @param {View} view @param {unknown} error */
function absence(view, error) {
  if (!(error instanceof ApiError) || error.isBadLogin) return null;
  if (error.status === 404) return view.missing ?? "This does not exist, or no longer does.";
  return error.status === 401 ? `You may not see this: ${error.message}` : null;
}

/** @param {unknown} error */
function showOutcome(error) {
  if (!current) return;
  const reason = absence(current, error);
  const isStale = Boolean(error) && !reason;
  if (!error) refreshedAt = new Date();
  const age = refreshedAt ? ` The figures are from ${refreshedAt.toLocaleTimeString()}.` : "";
  setBanner("view", isStale ? [`Cannot refresh: ${messageOf(error)}${age}`] : []);
  part("view").classList.toggle("stale", isStale);
  if (isStale) return;
  part("view").hidden = Boolean(reason);
  part("absent").hidden = !reason;
  update(part("absent"), reason && [html("h1", {}, current.title), html("p", {}, reason)]);
}

export const refreshNow = poll(async () => current?.refresh(), showOutcome);

/** @param {View} view */
export function showView(view) {
  current = view;
  refreshedAt = null;
  document.title = `${view.title} · pgque-amqp`;
  show(part("view"), view.content);
  part("view").hidden = false;
  part("absent").hidden = true;
  part("view").classList.remove("stale");
  setBanner("view", []);
  dropReads();
  refreshNow();
}
