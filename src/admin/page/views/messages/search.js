// The search of a listing, which lives in the URL.

import {form} from "../../components/form.js";
import {card} from "../../components/widgets.js";
import {show} from "../../core/dom.js";
import {parameter, setParameters} from "../../core/url.js";
import {FIRST_PAGE} from "./place.js";

/** @typedef {import("../../components/fields.js").Field} Field */

const group = "More conditions";
const TIME_HINT = "Such as 2026-01-31 09:30:00. UTC, unless it has an offset.";

/** @type {Field} */
export const BODY_FIELD = {name: "contains", label: "Body contains"};

/** @type {Field} */
export const STATE_FIELD = {name: "state", label: "State", type: "select", options: [
  ["", "All that are in the queue"], ["ready", "Ready"], ["unacked", "Unacked: a consumer has it"],
  ["waiting", "Waiting for a retry"], ["done", "Done: kept by pgque-retain"]]};

/** @type {Field[]} */
export const ID_FIELDS = [{name: "message_id", label: "Message id"}, {name: "correlation_id", label: "Correlation id"}];

/** @type {Field[]} */
export const MORE_FIELDS = [
  {name: "routing_key", label: "Routing key"},
  {name: "header", label: "Header", hint: "NAME, or NAME=VALUE"},
  ...ID_FIELDS,
  {name: "since", label: "Published since", hint: TIME_HINT},
  {name: "until", label: "Published until", hint: TIME_HINT},
].map(field => ({...field, group}));

/**
 * `follow` makes the form show what the URL says, if that has changed.
 * @param {Field[]} fields @param {() => Promise<unknown>} onSearch
 */
export function searchCard(fields, onSearch) {
  const element = card(null);
  let drawn = "";

  /** @returns {import("./source.js").Filter} */
  const filter = () => Object.fromEntries(fields.map(({name}) => [name, parameter(name)]).filter(([, value]) => value));

  /** @param {import("../../components/fields.js").Values} values */
  async function run(values) {
    setParameters({...values, ...FIRST_PAGE});
    drawn = JSON.stringify(filter());
    await onSearch();
  }

  function follow() {
    const given = filter();
    if (drawn === JSON.stringify(given)) return;
    drawn = JSON.stringify(given);
    show(element, form({fields: fields.map(field => ({...field, value: given[field.name]})), submit: "Search", run}).element);
    element.querySelector("details")?.toggleAttribute("open", fields.some(field => field.group && given[field.name]));
  }

  follow();
  return {element, filter, follow};
}
