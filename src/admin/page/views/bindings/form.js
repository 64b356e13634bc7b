// The form that makes a binding.

import {actionButton} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {get, post} from "../../core/api.js";
import {ownVhosts} from "../../core/session.js";
import {parameter} from "../../core/url.js";
import {checkRights, inWords, pathBetween} from "./binding.js";

/** @typedef {Partial<import("./binding.js").Ends>} Given What the view has settled already. */
/** @typedef {import("../../components/fields.js").Field} Field */

// A browser is slow to open a longer list. Any other name can still be typed.
const MOST_SUGGESTIONS = 500;

/** @type {Field[]} */
const CONDITIONS = [
  {name: "routing_key", label: "Routing key",
   hint: "In a topic exchange * is one word and # any number. In a consistent-hash exchange the key is a weight."},
  {name: "arguments", label: "Arguments", type: "table",
   knownKeys: [{key: "x-match", type: "Text", meaning: "For a headers exchange: all, any, all-with-x or any-with-x"}]},
];

/** Suggestions are optional, so a failure gives none. @param {string} vhost @param {string} kind @returns {Promise<string[]>} */
const namesIn = (vhost, kind) => get([`${kind}s`, vhost], {columns: "name", sort: "name", page: 1, page_size: MOST_SUGGESTIONS})
  .then(({items}) => items.map((/** @type {{name: string}} */ item) => item.name).filter(Boolean), () => []);

/** @param {Given} given @returns {Promise<(Field | false)[]>} */
const fieldsFor = async given => [
  !given.vhost && {name: "vhost", label: "Vhost", type: "select", required: true, value: parameter("vhost"),
                   options: await ownVhosts("write")},
  !given.source && {name: "source", label: "From exchange", required: true, options: []},
  !given.destination && {name: "destination_type", label: "To a", type: "select", options: ["queue", "exchange"]},
  !given.destination && {name: "destination", label: "Named", required: true, options: []},
  ...CONDITIONS,
];

/** @param {import("./binding.js").NewBinding} binding */
async function bind(binding) {
  await checkRights(binding);
  await post(pathBetween(binding), {routing_key: binding.routing_key, arguments: binding.arguments});
  return `Bound ${inWords(binding)}.`;
}

/** @param {string} title @param {Given} given */
async function openBindForm(title, given) {
  let latest = 0;
  const opened = openForm(title, {
    fields: await fieldsFor(given), submit: "Bind", onChoice: suggest,
    run: values => bind(/** @type {import("./binding.js").NewBinding} */ ({...values, ...given})),
  });

  async function suggest() {
    const {vhost, destination_type: kind} = {...opened.choices(), ...given};
    const mine = ++latest;
    const [sources, destinations] = await Promise.all([
      vhost && !given.source ? namesIn(vhost, "exchange") : [], vhost && kind && !given.destination ? namesIn(vhost, kind) : []]);
    if (mine !== latest) return;
    opened.setOptions("source", sources);
    opened.setOptions("destination", destinations);
  }
  suggest();
}

/** @param {string} label @param {Given} given @param {string | null} denied */
export const bindButton = (label, given, denied) => actionButton({label, denied, run: () => openBindForm(label, given)});
