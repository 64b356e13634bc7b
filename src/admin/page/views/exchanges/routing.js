// Where a message would go from an exchange. The server's own router answers, and nothing is published.

import {textColumn} from "../../components/columns.js";
import {form} from "../../components/form.js";
import {exchangeLabel, exchangeLink, queueLink} from "../../components/links.js";
import {table} from "../../components/table.js";
import {card, note} from "../../components/widgets.js";
import {post} from "../../core/api.js";
import {html, show} from "../../core/dom.js";
import {counted, duration} from "../../core/format.js";

/**
 * @typedef {object} Step
 * @property {string} exchange
 * @property {string} type
 * @property {string[]} queues
 * @property {string[]} exchanges
 * @property {string} [alternate]
 * @property {boolean} by_chance
 * @property {boolean} deduplicates
 * @typedef {{queues: string[], steps: Step[]}} Route
 * @typedef {Route & {exchange: string, delay_ms: number}} DelayedRoute
 * @typedef {Route & {delayed: DelayedRoute[]}} Answer
 * @typedef {{when: string, exchange: string, to: string, kind: "" | "queue" | "exchange", remark: string}} Hop
 */

const HASHED = "For an exchange that hashes a property";

/** @param {Step} step @param {DelayedRoute} [delay] The wait that begins at this step. */
function remarkOn({alternate, exchanges, queues, by_chance: byChance, deduplicates}, delay) {
  if (delay) return `It waits here for ${duration(delay.delay_ms / 1000)}.`;
  return [
    deduplicates && "It is dropped here if its deduplication key has been seen.",
    byChance && "Picked at random: another message may go elsewhere.",
    alternate === undefined ? !exchanges.length && !queues.length && "No binding matches."
      : `No binding matches, ${exchanges.length ? "so it goes to the alternate exchange" : `and the alternate exchange "${alternate}" does not exist`}.`,
  ].filter(Boolean).join(" ");
}

/** A row for each place that a step leads to, or one if it leads nowhere.
 * @param {Step} step @param {string} when @param {DelayedRoute} [delay] @returns {Hop[]} */
function hopsOf(step, when, delay) {
  const common = {when, exchange: step.exchange, remark: remarkOn(step, delay)};
  /** @param {Hop["kind"]} kind @returns {(to: string) => Hop} */
  const hop = kind => to => ({...common, to, kind});
  const hops = [...step.queues.map(hop("queue")), ...step.exchanges.map(hop("exchange"))];
  return hops.length ? hops : [hop("")("")];
}

/** @param {Answer} answer */
const allHops = ({steps, delayed}) => [
  ...steps.flatMap(step => hopsOf(step, "at once", delayed.find(each => each.exchange === step.exchange))),
  ...delayed.flatMap(route => route.steps.flatMap(step => hopsOf(step, `when due at ${route.exchange}`))),
];

/** @param {Answer} answer */
function verdict({queues, steps, delayed}) {
  const later = new Set(delayed.flatMap(route => route.queues)).size;
  const isByChance = [...steps, ...delayed.flatMap(route => route.steps)].some(step => step.by_chance);
  const reach = delayed.length
    ? `It would reach ${counted(queues.length, "queue")} at once and, by today's bindings, ${counted(later, "queue")} after its delay.`
    : queues.length ? `It would reach ${counted(queues.length, "queue")}.` : "It would reach no queue: it would be dropped, or returned if mandatory.";
  return html("strong", {class: queues.length + later ? "good" : "warn"}, reach, isByChance && " This is one of several possible outcomes.");
}

/** @param {string} vhost @returns {import("../../components/columns.js").Column<Hop>[]} */
const columnsIn = vhost => [
  textColumn("From exchange", hop => exchangeLabel(hop.exchange), hop => exchangeLink(vhost, hop.exchange)),
  textColumn("To", hop => hop.to, ({to, kind}) => kind && (kind === "queue" ? queueLink : exchangeLink)(vhost, to)),
  textColumn("Kind", hop => hop.kind),
  textColumn("When", hop => hop.when),
  textColumn("Remark", hop => hop.remark),
];

/** @param {string} vhost @param {string} name @returns {import("../../core/view.js").View} */
export function routingTab(vhost, name) {
  const outcome = html("p", {role: "status"});
  const way = table({noun: ["step", "steps"], title: "Its way", columns: columnsIn(vhost), key: hop => JSON.stringify(hop)});
  way.element.hidden = true;

  /** @param {import("../../components/fields.js").Values} values */
  async function run({routing_key: key, ...given}) {
    show(outcome);
    way.element.hidden = true;
    const properties = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== ""));
    /** @type {Answer} */
    const answer = await post(["pgque", "exchanges", vhost, name, "route"], {routing_key: key, properties});
    show(outcome, verdict(answer));
    way.element.hidden = false;
    way.show(allHops(answer), {isNewList: true});
  }

  const question = form({submit: "Test", run, fields: [
    {name: "routing_key", label: "Routing key"},
    {name: "headers", label: "Headers", type: "table", knownKeys: [
      {key: "CC", type: "JSON", meaning: 'Further routing keys, as ["one", "two"]'},
      {key: "BCC", type: "JSON", meaning: "As CC, and taken out of the message"},
      {key: "x-delay", type: "Number", meaning: "Milliseconds to wait at a delayed exchange"}]},
    {name: "message_id", label: "message_id", group: HASHED},
    {name: "correlation_id", label: "correlation_id", group: HASHED},
    {name: "timestamp", label: "timestamp", type: "number", group: HASHED},
  ]});
  return {title: name, async refresh() {}, content: [
    card("Where would a message go?", note("Nothing is published. Permissions and queues' limits are not considered."),
         question.element, outcome), way.element]};
}
