// Where dead letters lie: in PgQue's table, and in the queues that dead-letter exchanges lead to.

import {numberColumn, textColumn, vhostColumn} from "../../components/columns.js";
import {exchangeLabel, exchangeLink, queueLink} from "../../components/links.js";
import {table} from "../../components/table.js";
import {heading, note} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {count, keyOf} from "../../core/format.js";
import {consumerLabel, shortTime} from "./message.js";

const MOST_NAMED = 3;

/** @typedef {{vhost: string, name: string, dead_letters: number, newest: string, consumers: string[]}} Letters */
/** @typedef {{name: string, messages_ready: number, consumers: number}} Target */
/**
 * @typedef {object} Path
 * @property {string} vhost
 * @property {string} exchange
 * @property {boolean} exchange_exists
 * @property {string | null} routing_key
 * @property {string[]} sources
 * @property {Target[]} queues
 */
/** @typedef {{vhost: string, sources: string[], sourceCount: number}} Fed `sources` are the first few. */
/** @typedef {Target & Fed & {exchanges: Set<string>}} DeadLetterQueue */
/** @template Row @typedef {import("../../components/columns.js").Column<Row>} Column */

/** @param {Path[]} paths */
function deadLetterQueues(paths) {
  /** @type {Map<string, DeadLetterQueue>} */
  const queues = new Map();
  for (const {vhost, exchange, sources, queues: targets} of paths) {
    for (const target of targets) {
      const key = keyOf({vhost, name: target.name});
      const queue = queues.get(key) ?? {...target, vhost, sources: [], sourceCount: 0, exchanges: new Set()};
      queue.sources.push(...sources.slice(0, MOST_NAMED - queue.sources.length));
      queue.sourceCount += sources.length;
      queue.exchanges.add(exchange);
      queues.set(key, queue);
    }
  }
  return [...queues.values()];
}

/** The default exchange, with no key given, takes each letter to the queue that its own key names.
 * @param {Path} path */
const leadsNowhere = ({exchange, routing_key: key, queues}) => !queues.length && (exchange !== "" || key !== null);

/** @param {Fed} row */
const others = ({sources, sourceCount}) => sourceCount > sources.length ? [`and ${count(sourceCount - sources.length)} more`] : [];

/** @type {Column<Fed>} */
const sourcesColumn = textColumn("From the queues", row => [...row.sources, ...others(row)], row =>
  [...row.sources.map(name => queueLink(row.vhost, name)), ...others(row)].map(line => html("div", {}, line)));

/** @type {Column<Letters>[]} */
const LETTER_COLUMNS = [
  textColumn("Queue", row => row.name, row => queueLink(row.vhost, row.name, "dead-letters")),
  vhostColumn,
  textColumn("Given up by", row => row.consumers.map(consumerLabel)),
  textColumn("Newest (UTC)", row => shortTime(row.newest)),
  numberColumn("Dead letters", row => row.dead_letters),
];

/** @type {Column<DeadLetterQueue>[]} */
const QUEUE_COLUMNS = [
  textColumn("Queue", row => row.name, row => queueLink(row.vhost, row.name, "messages")),
  vhostColumn,
  sourcesColumn,
  textColumn("Through", row => [...row.exchanges].map(exchangeLabel),
             row => [...row.exchanges].map(name => html("div", {}, exchangeLink(row.vhost, name)))),
  numberColumn("Consumers", row => row.consumers),
  numberColumn("Ready", row => row.messages_ready),
];

/** @type {Column<Path & Fed>[]} */
const DEAD_END_COLUMNS = [
  textColumn("Exchange", row => exchangeLabel(row.exchange), row => row.exchange_exists ? exchangeLink(row.vhost, row.exchange) : row.exchange),
  vhostColumn,
  textColumn("Routing key", row => row.routing_key ?? "each letter's own"),
  sourcesColumn,
  textColumn("Why", row => row.exchange_exists ? "no queue matches" : "the exchange does not exist"),
];

/** @returns {import("../../core/view.js").View} */
export function deadLettersView() {
  const letters = table({id: "letters", title: "In PgQue's table", noun: ["queue", "queues"], columns: LETTER_COLUMNS,
                         key: keyOf, sort: "-Dead letters", empty: "No queue has dead letters in PgQue's table."});
  const queues = table({id: "queues", title: "Dead-letter queues", noun: ["queue", "queues"], columns: QUEUE_COLUMNS,
                        key: keyOf, sort: "-Ready", empty: "No dead-letter exchange leads to a queue."});
  const deadEnds = table({id: "lost", title: "Dead-letter exchanges that lead to no queue", noun: ["route", "routes"],
                          columns: DEAD_END_COLUMNS, key: row => JSON.stringify([row.vhost, row.exchange, row.routing_key])});
  letters.element.append(note("What a subscriber gave up, or what died in a queue with no dead-letter exchange. Open a queue to replay or remove them."));
  queues.element.append(note("The queues that dead-letter exchanges can lead to. Open one to return its messages to where they died."));
  deadEnds.element.append(note("Letters that go this way are dropped, unless their queue's dead-letter strategy is at-least-once."));
  deadEnds.element.hidden = true;

  /** @param {Path[]} paths */
  function showPaths(paths) {
    const lost = paths.filter(leadsNowhere);
    queues.show(deadLetterQueues(paths));
    deadEnds.show(lost.map(path => ({...path, sources: path.sources.slice(0, MOST_NAMED), sourceCount: path.sources.length})));
    deadEnds.element.hidden = !lost.length;
  }

  return {
    title: "Dead letters",
    content: [heading("Dead letters"), letters.element, queues.element, deadEnds.element],
    refresh: () => Promise.all([get(["pgque", "dead-letters"]).then(letters.show), get(["pgque", "dead-letter-paths"]).then(showPaths)]),
  };
}
