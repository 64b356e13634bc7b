// The table of bindings, with Unbind.

import {actionButton} from "../../components/action.js";
import {textColumn, vhostColumn} from "../../components/columns.js";
import {exchangeLabel, exchangeLink, queueLink} from "../../components/links.js";
import {table} from "../../components/table.js";
import {entries, entryLines} from "../../components/widgets.js";
import {remove} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {checkRights, inWords, pathBetween} from "./binding.js";

/** @typedef {import("./binding.js").Binding} Binding */
/** @typedef {import("../../components/columns.js").Column<Binding>} Column */

/** @type {Column} */
const SOURCE = textColumn("From exchange", ({source}) => exchangeLabel(source), ({vhost, source}) => exchangeLink(vhost, source));

/** @type {Column[]} */
const DESTINATION = [
  textColumn("To", ({destination}) => destination,
             ({vhost, destination, destination_type: kind}) => (kind === "queue" ? queueLink : exchangeLink)(vhost, destination)),
  textColumn("Kind", binding => binding.destination_type),
];

/** @type {Column[]} */
const CONDITIONS = [
  textColumn("Routing key", binding => binding.routing_key, binding => html("code", {}, binding.routing_key)),
  textColumn("Arguments", binding => entryLines(binding.arguments), binding => entries(binding.arguments)),
];

const COLUMNS = {
  both: [SOURCE, ...DESTINATION, ...CONDITIONS, vhostColumn],
  source: [SOURCE, ...CONDITIONS],
  destination: [...DESTINATION, ...CONDITIONS],
};

/** @param {Binding} binding @param {string | null} denied */
const unbindButton = (binding, denied) => actionButton({
  label: "Unbind", subject: `${binding.destination} from ${binding.source}`, denied,
  async question() {
    await checkRights(binding);
    return {title: "Remove 1 binding?", text: `It binds ${inWords(binding)}.`, confirm: "Unbind"};
  },
  async run() {
    await remove([...pathBetween(binding), binding.properties_key]);
    return `Unbound ${inWords(binding)}.`;
  },
});

/**
 * @param {keyof typeof COLUMNS} ends Those that differ from row to row.
 * @param {{id?: string, title?: string, empty?: string, denial?: (binding: Binding) => string | null}} options
 * `denial` is why the user may not unbind, as far as that is known before they try.
 */
export const bindingTable = (ends, {denial = () => null, ...options} = {}) => table({
  noun: ["binding", "bindings"], columns: COLUMNS[ends], sort: COLUMNS[ends][0].title, ...options,
  key: binding => JSON.stringify([...pathBetween(binding), binding.properties_key]),
  actions: binding => binding.source !== "" && unbindButton(binding, denial(binding)),
});
