// Charts of the samples that the server keeps. Each function builds new elements, for `update`.

import {html} from "../core/dom.js";
import {brief, bytes, count, rate} from "../core/format.js";
import {parameter, setParameters} from "../core/url.js";
import {refreshNow} from "../core/view.js";
import {plot} from "./plot.js";
import {pair} from "./widgets.js";

/** @typedef {import("./plot.js").Line} Line */
/** @typedef {import("./plot.js").Point} Point */
/** @typedef {Record<string, any>} Figures An answer that was asked for with `historyQuery`, or a part of one. */
/** @typedef {[name: string, label: string, tone: Line["tone"], stroke: Line["stroke"], isRare?: boolean]} Counter */

// In seconds. Beyond ten minutes the server keeps one sample a minute.
const RANGES = [
  {name: "", label: "1 min", age: 60, step: 5},
  {name: "10m", label: "10 min", age: 600, step: 5},
  {name: "1h", label: "1 h", age: 3600, step: 60},
];

/** A rare one is drawn only while it has counted something in the range. @type {Counter[]} */
const MESSAGE_COUNTERS = [
  ["publish", "Publish", "blue", "solid"],
  ["publish_in", "In", "blue", "solid"],
  ["publish_out", "Out", "good", "dashed"],
  ["deliver_get", "Deliver", "good", "dashed"],
  ["ack", "Ack", "warn", "dotted"],
  ["confirm", "Confirm", "faint", "mixed", true],
  ["redeliver", "Redeliver", "bad", "long", true],
  ["get_empty", "Empty get", "faint", "sparse", true],
  ["return_unroutable", "Returned", "bad", "mixed", true],
  ["drop_unroutable", "Dropped", "bad", "sparse", true],
  ["dedup", "Duplicate", "faint", "long", true],
];

/** @type {Counter[]} */
const BYTE_COUNTERS = [["recv_oct", "Received", "blue", "solid"], ["send_oct", "Sent", "good", "dashed"]];

const chosenRange = () => RANGES.find(range => range.name === parameter("range")) ?? RANGES[0];

/** To add to the GET of one object, or of the overview. A rate needs the sample before it too. */
export function historyQuery() {
  const {age, step} = chosenRange();
  return {
    lengths_age: age, lengths_incr: step, msg_rates_age: age + step, msg_rates_incr: step,
    data_rates_age: age + step, data_rates_incr: step,
  };
}

/** @param {string} name */
function chooseRange(name) {
  setParameters({range: name}, {replaces: true});
  refreshNow();
}

const rangePicker = () => html("div", {class: "ranges", role: "group", "aria-label": "Range of the charts"},
  RANGES.map(range => html("button",
    {type: "button", "aria-pressed": String(range === chosenRange()), click: () => chooseRange(range.name)}, range.label)));

/** Oldest first. @param {Figures} figures @param {string} name @returns {Point[]} */
function pointsOf(figures, name) {
  /** @type {{timestamp: number, sample: number | bigint}[]} */
  const samples = figures[`${name}_details`]?.samples ?? [];
  return samples.map(({timestamp, sample}) => ({time: timestamp / 1000, value: Number(sample)})).reverse();
}

/** There is none across a gap, nor where the counter began again. @param {Point[]} totals @returns {Point[]} */
function ratesOf(totals) {
  const {step} = chosenRange();
  return totals.slice(1).flatMap(({time, value}, index) => {
    const before = totals[index];
    return time - before.time > step || value < before.value ? [] : [{time, value: (value - before.value) / (time - before.time)}];
  });
}

/** @param {Line} line */
const isEverAboveZero = line => line.present > 0 || line.points.some(point => point.value > 0);

/** @param {Figures} figures @param {Counter[]} counters @returns {Line[]} */
const rateLines = (figures, counters) => counters.flatMap(([name, label, tone, stroke, isRare]) => {
  const details = figures[`${name}_details`];
  const line = {label, tone, stroke, present: details?.rate, points: ratesOf(pointsOf(figures, name))};
  return details && (!isRare || isEverAboveZero(line)) ? [line] : [];
});

/** @param {Figures} figures A queue, a vhost, or the overview's `queue_totals`. */
function lengthChart(figures) {
  /** @param {string} name */
  const length = name => ({present: figures[name], points: pointsOf(figures, name)});
  const [all, ready, unacked] = ["messages", "messages_ready", "messages_unacknowledged"].map(length);
  /** @type {Line} */
  const delayed = {
    label: "Delayed", tone: "faint", stroke: "dotted", present: all.present - ready.present - unacked.present,
    points: all.points.map(({time, value}, index) => ({time, value: value - ready.points[index].value - unacked.points[index].value})),
  };
  /** @type {Line[]} */
  const lines = [{label: "Ready", tone: "blue", stroke: "solid", ...ready}, {label: "Unacked", tone: "warn", stroke: "dashed", ...unacked}];
  return plot({title: "Messages", lines: isEverAboveZero(delayed) ? [...lines, delayed] : lines,
               range: chosenRange(), format: count, formatAxis: brief});
}

/** @param {Figures} object Anything with `message_stats`. */
const rateChart = object => plot({title: "Rates", lines: rateLines(object.message_stats ?? {}, MESSAGE_COUNTERS),
                                         range: chosenRange(), format: rate, formatAxis: brief});

/** @param {Figures} connection */
const dataChart = connection => plot({title: "Data rates", lines: rateLines(connection, BYTE_COUNTERS),
                                             range: chosenRange(), format: value => `${bytes(value)}/s`, formatAxis: bytes, base: 1024});

/** The picker, and each chart that it has figures for.
 * @param {Figures} object The overview, a vhost, queue, exchange, channel or connection. */
export function charts(object) {
  const lengths = object.queue_totals ?? object;
  return html("div", {class: "charts"}, rangePicker(), pair(
    lengths.messages_ready_details && lengthChart(lengths),
    object.message_stats && rateChart(object),
    object.recv_oct_details && dataChart(object)));
}
