// The views that are one list each.

import {get} from "./api.js";
import {html} from "./dom.js";
import {bytes, count, duration} from "./format.js";
import {reports, reportsIfQuick} from "./reports.js";
import {bindingTable, deadCount, queueTable, subscriberTable, subscribersOf} from "./tables.js";
import {listView, pagedByServer, pagedHere, pill, queueLink, table} from "./widgets.js";

export const queues = () => listView("Queues", async (page, filter) => {
  const [found] = await Promise.all([pagedByServer(["queues"])(page, filter), reportsIfQuick()]);
  return found;
}, queueTable);

// A client may give a value of any type, and String() throws on some objects.
const asText = value => typeof value === "string" ? value : JSON.stringify(value);

export const connections = () => listView("Connections", pagedByServer(["connections"]), items => table([
  ["Connection", ({name, client_properties: client}) =>
    [name, html("div", {class: "faint"}, asText(client?.connection_name ?? client?.product ?? ""))]],
  ["User", connection => connection.user],
  ["Vhost", connection => connection.vhost, "faint"],
  ["State", ({state, ssl}) => [pill(state, state === "running" ? "good" : "warn"), " ", ssl && pill("TLS", "blue")]],
  ["Channels", connection => count(connection.channels), "number"],
  ["Received", connection => bytes(connection.recv_oct), "number"],
  ["Sent", connection => bytes(connection.send_oct), "number"],
  ["Age", connection => duration(Math.max(0, Date.now() - connection.connected_at) / 1000), "number"],
], items, "No connections."));

export const bindings = () => listView("Bindings",
  pagedHere(async () => (await get(["bindings"])).filter(binding => binding.source),
            binding => [binding.source, binding.routing_key, binding.destination]),
  bindingTable, "Each queue is also bound to the default exchange, by its name.");

export const subscribers = () => listView("SQL subscribers",
  pagedHere(async () => (await reports()).flatMap(subscribersOf).sort((a, b) => b.lag_seconds - a.lag_seconds),
            subscriber => [subscriber.name, subscriber.report.name]),
  subscriberTable, "Lag is how long the oldest unfinished batch has been ready.");

export const deadLetters = () => listView("Dead letters",
  pagedHere(async () => (await reports()).filter(report => report.dead_letters), report => [report.name]),
  items => table([
    ["Queue", report => queueLink(report.vhost, report.name)],
    ["Vhost", report => report.vhost, "faint"],
    ["Dead letters", report => deadCount(report.dead_letters), "number"],
  ], items, "No dead letters."), "Open a queue to read, replay or purge its dead letters.");
