// The first view: totals, what needs attention, the deepest queues, and the servers.

import {get, nullOn} from "./api.js";
import {charts, record} from "./charts.js";
import {html, update} from "./dom.js";
import {bytes, count, duration} from "./format.js";
import {blockage, reportsIfQuick} from "./reports.js";
import {queueTable} from "./tables.js";
import {card, heading, pill, queueLink, table, tiles} from "./widgets.js";

const SHOWN = 6;

const serverTable = nodes => table([
  ["Server", node => node.name],
  ["State", node => !node.running ? pill("down", "bad")
    : node.mem_alarm ? pill("memory alarm", "warn") : pill("running", "good")],
  ["Memory", node => node.running && [html("meter", {value: node.mem_used, max: node.mem_limit}),
                                      `${bytes(node.mem_used)} of ${bytes(node.mem_limit)}`]],
  ["Open files", node => node.running && `${count(node.fd_used)} of ${count(node.fd_total)}`, "number"],
  ["Up for", node => node.running && duration(node.uptime / 1000), "number"],
], nodes, "No servers.");

function blockedCard(reports) {
  const blocked = reports.filter(report => report.rotation_blocked_by).sort((a, b) => b.table_bytes - a.table_bytes);
  return blocked.length > 0 && card(`Tables that cannot shrink: ${count(blocked.length)}`, table([
    ["Queue", report => queueLink(report.vhost, report.name)],
    ["Cause", report => html("span", {class: "warn"}, blockage(report))],
    ["Tables", report => bytes(report.table_bytes), "number"],
  ], blocked.slice(0, SHOWN)));
}

export function overview() {
  let reports = null;
  const sum = name => reports?.reduce((total, report) => total + report[name], 0);

  async function refresh(view) {
    const [totals, nodes, deepest, fresh] = await Promise.all([
      get(["overview"]), get(["nodes"]).catch(nullOn(401)),
      get(["queues"], {page: 1, page_size: SHOWN, sort: "messages", sort_reverse: true}), reportsIfQuick()]);
    reports = fresh ?? reports;
    update(view,
      heading("Overview", html("span", {class: "faint"}, totals.cluster_name)),
      tiles([
        ["Messages", count(totals.queue_totals.messages ?? 0)],
        ["Queues", count(totals.object_totals.queues)],
        ["Connections", count(totals.object_totals.connections)],
        ["Consumers", count(totals.object_totals.consumers)],
        ["Dead letters", count(sum("dead_letters")), sum("dead_letters") ? "bad" : null],
        ["Event tables", bytes(sum("table_bytes"))]]),
      charts(record("totals", {...totals.queue_totals, message_stats: totals.message_stats})),
      card("Deepest queues", queueTable(deepest.items)),
      reports && blockedCard(reports),
      nodes && card("Servers", serverTable(nodes)));
  }
  return {title: "Overview", content: [], refresh};
}
