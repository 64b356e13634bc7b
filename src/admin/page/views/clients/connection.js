// One connection's page.

import {charts, historyQuery} from "../../components/charts.js";
import {card, entries, facts, heading, note, pair, slot, tiles} from "../../components/widgets.js";
import {get, nullOn} from "../../core/api.js";
import {html, update} from "../../core/dom.js";
import {bytes, count, duration} from "../../core/format.js";
import {channelTable} from "./channels.js";
import {closeButton} from "./close.js";
import {explained, limit, shortName, stateMark} from "./columns.js";
import {byteRate, secondsOpen} from "./connections.js";
import {consumerTable} from "./consumers.js";

/** @typedef {import("./connections.js").Connection} Connection */

/** @param {Connection} connection */
const figures = connection => tiles([
  ["Channels", count(connection.channels)],
  ["Consumers", count(connection.consumer_count)],
  ["Unacked", count(connection.messages_unacknowledged)],
  [`Received, ${byteRate(connection, "recv_oct")}`, bytes(connection.recv_oct)],
  [`Sent, ${byteRate(connection, "send_oct")}`, bytes(connection.send_oct)],
  ["Still to send", bytes(connection.send_pend)],
]);

/** @param {Connection} connection */
const details = connection => card("Details", facts([
  ["Addresses", connection.name],
  ["State", explained([stateMark(connection.state)])],
  ["User", `${connection.user}, by ${connection.auth_mechanism}`],
  ["Vhost", connection.vhost],
  ["Server", connection.node],
  ["Connected", `${new Date(connection.connected_at).toLocaleString()}, ${duration(secondsOpen(connection))} ago`],
  ["Protocol", connection.protocol],
  ["Heartbeat", connection.timeout ? duration(connection.timeout) : "none"],
  ["Frame size", bytes(connection.frame_max)],
  ["Channel limit", limit(connection.channel_max)],
  ["TLS", connection.ssl ? [connection.ssl_protocol ?? "yes", connection.ssl_cipher].filter(Boolean).join(", ") : "no"],
  connection.peer_cert_subject != null && ["Certificate", connection.peer_cert_subject],
  connection.peer_cert_issuer != null && ["Issuer", connection.peer_cert_issuer],
  connection.peer_cert_validity != null && ["Valid", connection.peer_cert_validity],
]));

/** @param {Connection} connection */
const properties = ({client_properties: given}) =>
  card("Client properties", Object.keys(given).length ? html("div", {class: "properties"}, entries(given)) : note("The client gave none."));

/** A vhost's list needs a permission there, which a monitoring user may lack.
 * @param {Connection} connection */
async function consumersOf({name, vhost, consumer_count}) {
  /** @type {import("./consumers.js").Consumer[]} */
  const listed = consumer_count ? await get(["consumers", vhost]).catch(nullOn(401)) ?? await get(["consumers"]) : [];
  return listed.filter(consumer => consumer.channel_details.connection_name === name);
}

/** @param {string} name @returns {import("../../core/view.js").View} */
export function connectionView(name) {
  const [actions, top, bottom] = [slot(), slot(), slot()];
  const channels = channelTable({id: "channels", title: "Channels", without: ["User", "Vhost"]});
  const consumers = consumerTable({id: "consumers", title: "Consumers", without: ["Vhost"]});
  async function refresh() {
    const [connection, itsChannels] = await Promise.all([
      get(["connections", name], historyQuery()), get(["connections", name, "channels"])]);
    update(actions, closeButton("Close", [connection]));
    update(top, figures(connection), charts(connection));
    update(bottom, pair(details(connection), properties(connection)));
    channels.show(itsChannels);
    consumers.show(await consumersOf(connection));
  }
  const title = `Connection ${shortName(name)}`;
  return {title, missing: "This connection is closed.", refresh,
          content: [heading(title, actions), top, channels.element, consumers.element, bottom]};
}
