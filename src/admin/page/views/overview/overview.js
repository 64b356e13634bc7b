// The first view: what needs attention, the totals, and the deepest queues.

import {charts, historyQuery} from "../../components/charts.js";
import {numberColumn, textColumn, vhostColumn} from "../../components/columns.js";
import {queueLink} from "../../components/links.js";
import {table} from "../../components/table.js";
import {heading, slot, tiles} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {html, update} from "../../core/dom.js";
import {bytes, count, duration, keyOf, rate, rateOf} from "../../core/format.js";
import {readStatus} from "../../core/outages.js";
import {reports} from "../../core/reports.js";
import {hasTag} from "../../core/session.js";
import {sharedRead} from "../../core/shared_read.js";
import {source} from "../../core/source.js";
import {attention} from "./attention.js";
import {
  OLD_SECONDS, deadLetterQueueFindings, linkFindings, outageFindings, queueFindings, reportFindings, shovelFindings,
} from "./findings.js";
import {ageOf, summaryReader} from "./summary.js";

const DEEPEST_SHOWN = 8;

/** @typedef {import("./summary.js").Queue} Queue */
/** @typedef {ReturnType<typeof createSources>} Sources */

/** @type {Promise<unknown>} */
let lastPaced = Promise.resolve();

/** These go one at a time. All hang while another server is frozen, and the banner needs one of the browser's six connections.
 * @param {string[]} path */
function paced(...path) {
  const shared = sharedRead(() => get(path));
  return source(() => {
    const answer = lastPaced.then(shared.get);
    lastPaced = answer.catch(() => {});
    return answer;
  });
}

const createSources = () => ({
  status: source(readStatus),
  totals: source(() => get(["overview"], historyQuery())),
  summary: source(sharedRead(summaryReader()).get),
  reports: source(reports.get),
  paths: paced("pgque", "dead-letter-paths"),
  ...hasTag("monitoring") && {shovels: paced("shovels"), links: paced("federation-links", "state", "down")},
});

/**
 * @template T @param {string} subject @param {import("../../core/source.js").Source<T> | undefined} from
 * @param {(value: T) => import("./findings.js").Finding[]} find
 */
const check = (subject, from, find) => from ? [{subject, findings: from.value ? find(from.value) : null, trouble: from.trouble()}] : [];

/** @param {Sources} sources */
const checksOf = sources => [
  check("servers and databases", sources.status, status => outageFindings(status, hasTag("monitoring"))),
  check("shovels", sources.shovels, shovelFindings),
  check("federation links", sources.links, linkFindings),
  check("queues and connections", sources.summary, summary => queueFindings(summary, sources.reports.value)),
  check("subscribers, rotation and dead letters", sources.reports, all => reportFindings([...all.values()])),
  check("dead-letter queues", sources.paths, deadLetterQueueFindings),
  check("the totals", sources.totals, () => []),
].flat();

/** In its largest unit only, to fit a tile. @param {number | null} seconds */
const roughly = seconds => duration(seconds).split(" ", 2).join(" ");

/** @param {Sources} sources */
function totalTiles({totals: {value: totals}, summary: {value: summary}, reports: {value: all}}) {
  /** @param {"dead_letters" | "table_bytes"} name */
  const sum = name => all && [...all.values()].reduce((total, report) => total + report[name], 0);
  const oldest = summary?.oldest.length ? ageOf(summary.oldest[0]) : null;
  return tiles([
    ["Messages", count(totals?.queue_totals.messages)],
    ["Oldest ready", roughly(oldest), oldest && oldest > OLD_SECONDS ? "warn" : null],
    ["Queues", count(totals?.object_totals.queues)],
    ["Connections", count(totals?.object_totals.connections)],
    ["Consumers", count(totals?.object_totals.consumers)],
    ["Dead letters", count(sum("dead_letters")), sum("dead_letters") ? "bad" : null],
    ["Event tables", bytes(sum("table_bytes"))]]);
}

const deepestTable = () => table({
  id: "deepest",
  title: "Deepest queues",
  noun: ["queue", "queues"],
  isPlain: true,
  empty: "No queue holds a message.",
  key: (/** @type {Queue} */ queue) => keyOf(queue),
  columns: [
    textColumn("Queue", queue => queue.name, queue => queueLink(queue.vhost, queue.name)),
    vhostColumn,
    numberColumn("Ready", queue => queue.messages_ready),
    numberColumn("Unacked", queue => queue.messages_unacknowledged),
    numberColumn("Oldest", queue => queue.oldest_ready_age_seconds, duration),
    numberColumn("In", queue => rateOf(queue, "publish"), rate),
    numberColumn("Out", queue => rateOf(queue, "deliver_get"), rate),
    numberColumn("Consumers", queue => queue.consumers),
  ],
});

/** @returns {import("../../core/view.js").View} */
export function overviewView() {
  const sources = createSources();
  const [title, findings, figures, deepest] = [slot(), attention(), slot(), deepestTable()];

  function draw() {
    const totals = sources.totals.value;
    update(title, heading("Overview", html("span", {class: "faint"}, totals?.cluster_name)));
    findings.show(checksOf(sources), sources.shovels ? null : "Shovels and federation links are checked only for users with the monitoring tag.");
    update(figures, totalTiles(sources), totals && charts(totals));
    deepest.element.hidden = !sources.summary.value;
    deepest.show(sources.summary.value?.deepest.slice(0, DEEPEST_SHOWN) ?? []);
  }

  draw();
  return {
    title: "Overview",
    content: [title, findings.content, figures, deepest.element],
    refresh: () => Promise.all(Object.values(sources).map(each => each.refresh(draw))).then(draw),
  };
}
