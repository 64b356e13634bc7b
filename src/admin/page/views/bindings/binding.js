// A binding, and what the table and the form share.

import {exchangeLabel} from "../../components/links.js";
import {entryLines} from "../../components/widgets.js";
import {lackOfRights, rightsOn} from "../../core/session.js";

/**
 * @typedef {object} Ends
 * @property {string} vhost
 * @property {string} source
 * @property {string} destination
 * @property {"queue" | "exchange"} destination_type
 * @typedef {Ends & {routing_key: string, arguments: Record<string, unknown>}} NewBinding
 * @typedef {NewBinding & {properties_key: string}} Binding
 */

/** @param {Ends} ends */
export const pathBetween = ({vhost, source, destination, destination_type: kind}) =>
  ["bindings", vhost, "e", source, kind[0], destination];

/** Names all that tells it from other bindings. @param {NewBinding} binding */
export function inWords({vhost, source, destination, destination_type: kind, routing_key: key, arguments: table}) {
  const lines = entryLines(table);
  return `the ${kind} "${destination}" to the exchange "${exchangeLabel(source)}" in vhost "${vhost}", with `
    + `${key ? `the key "${key}"` : "an empty key"}${lines.length ? ` and the arguments ${lines.join(", ")}` : ""}`;
}

/** Throws the reason why the user may neither bind nor unbind these two. @param {Ends} ends */
export async function checkRights({vhost, source, destination}) {
  const [onSource, onDestination] = await Promise.all([rightsOn(vhost, source), rightsOn(vhost, destination)]);
  const [name, lack] = onSource.read ? [destination, lackOfRights(onDestination, "write")] : [source, lackOfRights(onSource, "read")];
  if (lack) throw new Error(`${name}: ${lack}`);
}
