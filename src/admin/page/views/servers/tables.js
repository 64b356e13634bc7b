// The tables of servers and of their listeners.

import {numberColumn, textColumn} from "../../components/columns.js";
import {table} from "../../components/table.js";
import {pill} from "../../components/widgets.js";
import {html} from "../../core/dom.js";
import {bytes, count, duration} from "../../core/format.js";

const HIGH_USE = 0.85;

/**
 * @typedef {object} Details
 * @property {boolean} isHere Whether it is the one of several that serves the page.
 * @property {boolean} hasDatabaseDown Whether it serves a vhost whose own database is down.
 * @property {Record<string, number | undefined>} figures From /api/nodes.
 * @property {{name: string, own_database: boolean}[]} vhosts
 * @typedef {import("../../core/outages.js").ServerStatus & Details} Server
 * @typedef {{node: string, protocol: string, ip_address: string, port: number, tls: boolean}} Listener
 */

/** @param {Server} server @returns {Parameters<typeof pill>} */
function stateOf(server) {
  if (server.state === "down") return ["down", "bad", "It has stopped or failed in the last five minutes."];
  if (server.state === "silent") return ["no answer", "bad"];
  if (server.database_up === false) return ["no database", "bad", "It cannot use the main database."];
  if (server.hasDatabaseDown) return ["database down", "bad", "The own database of one of its vhosts is unavailable."];
  if (server.state === "stopping") return ["stopping", "warn"];
  if (server.memory_alarm) return ["memory alarm", "warn", "It blocks publishers until memory is free."];
  return server.database_up ? ["running", "good"] : ["answers", "faint", "It gives no details, and may be of an older release."];
}

/**
 * @param {string} title @param {string} used @param {string} limit @param {typeof count} format
 * @returns {import("../../components/columns.js").Column<Server>}
 */
const usageColumn = (title, used, limit, format) => ({
  title,
  figure: ({figures}) => figures[used],
  text: ({figures}) => [format(figures[used]), `of ${format(figures[limit])}`],
  cell: ({figures}) => figures[used] === undefined ? "–" : [
    format(figures[used]), html("div", {class: "faint"}, `of ${format(figures[limit])}`),
    html("meter", {value: figures[used], max: figures[limit], high: HIGH_USE * (figures[limit] ?? 0), "aria-label": title})],
});

/** @param {Server} server */
const vhostNames = server => server.vhosts.map(({name, own_database: hasOwn}) => hasOwn ? `${name} (own database)` : name);

export const serverTable = () => table({
  noun: ["server", "servers"],
  key: (/** @type {Server} */ server) => server.name,
  sort: "Server",
  columns: [
    textColumn("Server", server => server.name,
               server => [server.name, server.isHere && html("div", {class: "faint"}, "serves this page")]),
    textColumn("State", server => stateOf(server)[0], server => pill(...stateOf(server))),
    textColumn("Vhosts", vhostNames, server => vhostNames(server).join(", ")),
    textColumn("Version", server => server.version ?? "–"),
    {...usageColumn("Memory", "mem_used", "mem_limit", bytes), meaning: "Resident memory, and the limit on memory for messages"},
    usageColumn("Open files", "fd_used", "fd_total", count),
    usageColumn("Connections", "sockets_used", "sockets_total", count),
    {...numberColumn("Free disk", server => server.figures.disk_free, bytes), meaning: "Known only with a private PostgreSQL"},
    numberColumn("Up for", server => server.figures.uptime, ms => duration(ms && Number(ms) / 1000)),
  ],
});

export const listenerTable = () => table({
  id: "listeners",
  title: "Listeners",
  noun: ["listener", "listeners"],
  key: (/** @type {Listener} */ listener) => JSON.stringify([listener.node, listener.protocol]),
  columns: [
    textColumn("Server", listener => listener.node),
    textColumn("Protocol", listener => listener.protocol),
    textColumn("Address", listener => listener.ip_address),
    textColumn("TLS", listener => listener.tls ? "yes" : "no"),
    numberColumn("Port", listener => listener.port, String),
  ],
});
