// The form that publishes to one queue or exchange.

import {form} from "../../components/form.js";
import {card} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {lackOfRights, rightsOn} from "../../core/session.js";
import {MESSAGE_FIELDS, publish} from "./message.js";

/** @typedef {{vhost: string, queue?: string, exchange?: string}} Target A queue, or else an exchange. */
/** @typedef {import("../../core/view.js").View} View */

export const DEFAULT_EXCHANGE = "amq.default";

/** A form outlives its view, and so keeps what was typed until the logout. @type {Map<string, View>} */
const kept = new Map();

/** Why the user cannot publish there, or null. @param {string} vhost @param {string} exchange */
export async function lackOfWrite(vhost, exchange) {
  const lack = lackOfRights(await rightsOn(vhost, exchange), "write");
  return lack && `Cannot publish through the exchange ${exchange}. ${lack}`;
}

/** @param {string} vhost @param {string} exchange @param {string | undefined} queue @returns {View} */
function build(vhost, exchange, queue) {
  const {element, deny} = form({
    fields: [queue === undefined && {name: "key", label: "Routing key"}, ...MESSAGE_FIELDS],
    submit: "Publish", ignoresEnter: true,
    run: values => publish({vhost, exchange, key: queue ?? values.key}, values),
  });
  async function refresh() {
    const {internal} = exchange === DEFAULT_EXCHANGE ? {internal: false} : await get(["exchanges", vhost, exchange], {columns: "internal"});
    deny(internal ? "This exchange is internal: only other exchanges can send to it." : await lackOfWrite(vhost, exchange));
  }
  return {title: "Publish", content: card(null, element), refresh};
}

/** A tab of its page. @param {Target} target */
export function publishForm({vhost, queue, exchange}) {
  const key = JSON.stringify([vhost, queue, exchange]);
  const view = kept.get(key) ?? build(vhost, exchange || DEFAULT_EXCHANGE, queue);
  kept.set(key, view);
  return view;
}
