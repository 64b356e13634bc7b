// Removing, moving and replaying chosen messages: the question, the request, and what came of it.

import {actionButton, showChange} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {notify} from "../../components/notices.js";
import {ApiError, post} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {count, counted} from "../../core/format.js";

// A server that passes an action on to the vhost's owner waits two minutes.
const ACTION_SECONDS = 130;
const MOST_NAMED = 25;
// A queue in memory works its times out anew for each request, and rounds them.
const TIME_SLACK_MS = 20;

/** @typedef {import("./source.js").Source} Source */
/** @typedef {import("./source.js").Choice} Choice */
/** @typedef {import("../../components/fields.js").Values} Values */
/**
 * @typedef {object} Operation
 * @property {string} label A verb.
 * @property {string} route Below the source's path.
 * @property {string} done Its past tense.
 * @property {string} [countKey] In the answer, if that is not `done`.
 * @property {(choice: Choice, values: Values) => string} effect What the question says will happen.
 * @property {string | null} [denied]
 * @property {() => void} [onDone] Runs when the request has ended, however it did.
 * @property {Values} [values] Sent beside the ids.
 * @property {() => Promise<import("../../components/fields.js").Field[]>} [fields] Of a form that asks for more values.
 */

/** @type {Record<string, string>} */
const WHY_LEFT = {
  unacked: "stayed, as a consumer has them",
  not_found: "had gone already",
  no_room: "stayed, as the target is full",
  no_x_death: "stayed, as they have no x-death header",
  queue_gone: "stayed, as the queue where they died is gone",
  no_subscriber: "stayed, as whoever gave them up has no subscription now",
  leaving: "had fallen due, and may be delivered",
};

/** @param {unknown[]} names @param {number} total */
export function someOf(names, total = names.length) {
  const named = names.slice(0, MOST_NAMED);
  return named.join(", ") + (total > named.length ? ` and ${count(total - named.length)} more` : "");
}

/** @param {unknown[]} ids @param {number} total */
const idsOf = (ids, total = ids.length) => `${total === 1 ? "id" : "ids"} ${someOf(ids, total)}`;

/** @param {Source} source @param {Operation} operation @param {Choice} choice @param {Values} values */
function questionOf({noun, place, vhost}, {label, effect}, choice, values) {
  if (!choice.items.length) throw new Error(`There are no such ${noun[1]}, so nothing was done.`);
  const what = counted(choice.items.length, ...noun);
  return {title: `${label} ${what}?`, confirm: `${label} ${what}`, text: [
    `${what} of ${place} in vhost "${vhost}": ${idsOf(choice.items.map(({id}) => id))}.`,
    effect(choice, values),
    choice.isPartial && "These are only the first that were found, and more may match. Repeat this for the rest.",
  ].map(line => line && html("p", {}, line))};
}

/** A line for each reason why some were not taken.
 * @param {Record<string, {count: number, ids: unknown[]}>} left @param {number} missing How many were not taken in all. */
function shortfall(left, missing) {
  const reasons = Object.entries(left);
  const unexplained = reasons.reduce((rest, [, each]) => rest - each.count, missing);
  return [...reasons.map(([reason, each]) =>
    `${count(each.count)} ${WHY_LEFT[reason] ?? `stayed: ${reason}`} (${idsOf(each.ids, each.count)}).`),
  ...unexplained > 0 ? [`${count(unexplained)} ${WHY_LEFT.not_found}.`] : []];
}

/** A 409 says what was done as a success does. @param {unknown} error */
function partialAnswer(error) {
  if (error instanceof ApiError && error.answer?.left) return error.answer;
  throw error;
}

/** A filter that spares later messages with the same ids. @param {Choice["items"]} items */
function noLaterThan(items) {
  const newest = items.reduce((time, {publishedAt = ""}) => Math.max(time, Date.parse(publishedAt)), -Infinity);
  return {until: new Date(newest + TIME_SLACK_MS).toISOString()};
}

/** @param {Source} source @param {Operation} operation @param {Choice} choice @param {Values} values */
async function carryOut({path, noun, reusesIds}, {route, done, countKey = done, onDone}, {items}, values) {
  const chosen = {ids: items.map(({id}) => id), ...reusesIds && noLaterThan(items)};
  const answer = await post([...path, route], {...chosen, ...values}, {seconds: ACTION_SECONDS})
    .catch(partialAnswer).finally(onDone);
  const verb = done[0].toUpperCase() + done.slice(1);
  const lines = shortfall(answer.left ?? {}, items.length - answer[countKey]);
  if (!lines.length) return `${verb} ${counted(answer[countKey], ...noun)}.`;
  notify([`${verb} ${count(answer[countKey])} of ${counted(items.length, ...noun)}.`, ...lines].join(" "), "bad");
  showChange();
  return null;
}

/**
 * The request has the ids that the question named, so nothing that arrives meanwhile is taken.
 * @param {Source} source @param {Operation} operation @param {() => Choice | Promise<Choice>} choose
 * @param {{label?: string, subject?: string, denied?: string | null}} button
 */
export function operationButton(source, operation, choose, button = {}) {
  const {label, fields} = operation;
  /** @type {Choice} */
  let choice;
  /** @param {Values} given */
  const valuesOf = given => ({...operation.values, ...Object.fromEntries(Object.entries(given).filter(([, value]) => value))});
  const steps = {
    async question(given = {}) {
      choice = await choose();
      return questionOf(source, operation, choice, valuesOf(given));
    },
    run: (given = {}) => carryOut(source, operation, choice, valuesOf(given)),
  };
  const title = `${label} ${source.noun[1]} of ${source.place}`;
  return actionButton({label, ...button, denied: operation.denied ?? button.denied,
                       ...fields ? {run: async () => openForm(title, {fields: await fields(), submit: "Continue", ...steps})} : steps});
}
