// Charts of what this tab has seen in the last minutes. The server keeps no history.

import {html, svg} from "./dom.js";
import {brief, count, duration, rate, rateOf} from "./format.js";

const SHORTEST_MS = 30_000;
const LONGEST_MS = 600_000;
const DEPTHS = [["ready", "Ready", "blue"], ["unacked", "Unacked", "warn"]];
const RATES = [["publish", "Publish", "blue"], ["deliver", "Deliver", "good"], ["ack", "Ack", "warn"]];

const histories = new Map();

export const queueKey = queue => JSON.stringify([queue.vhost, queue.name]);

// Adds a sample of a queue, or of the totals, and returns all of its samples.
export function record(key, item) {
  const time = Date.now();
  const samples = (histories.get(key) ?? []).filter(sample => sample.time > time - LONGEST_MS);
  samples.push({
    time, ready: item.messages_ready ?? 0, unacked: item.messages_unacknowledged ?? 0,
    publish: rateOf(item, "publish"), deliver: rateOf(item, "deliver_get"), ack: rateOf(item, "ack"),
  });
  histories.delete(key);
  histories.set(key, samples);
  for (const [oldest, its] of histories) {
    if (its.at(-1).time > time - LONGEST_MS) break;
    histories.delete(oldest);
  }
  return samples;
}

const spanOf = samples => Math.max(SHORTEST_MS, samples.at(-1).time - samples[0].time);

function ceiling(samples, fields) {
  const most = Math.max(2, ...samples.flatMap(sample => fields.map(field => sample[field])));
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * [1, 2, 3, 4, 6, 8, 10].find(step => step * unit >= most);
}

// In a box of 100 by 100, with the newest sample at the right edge.
function trace(samples, field, top, tone) {
  const x = sample => (100 - 100 * (samples.at(-1).time - sample.time) / spanOf(samples)).toFixed(2);
  const points = samples.map(sample => `${x(sample)},${(100 - 100 * sample[field] / top).toFixed(2)}`).join(" ");
  return svg("g", {class: tone},
             svg("polygon", {points: `${x(samples[0])},100 ${points} 100,100`}), svg("polyline", {points}));
}

const BOX = {viewBox: "0 0 100 100", preserveAspectRatio: "none"};

export const spark = samples => svg("svg", {class: "spark", "aria-hidden": true, ...BOX},
                                    trace(samples, "ready", ceiling(samples, ["ready"]), "blue"));

function chart(title, samples, series, format) {
  const top = ceiling(samples, series.map(([field]) => field));
  return html("section", {class: "card"},
    html("div", {class: "bar"}, html("h2", {}, title), series.map(([field, label, tone]) =>
      html("span", {class: `key ${tone}`}, `${label} ${format(samples.at(-1)[field])}`))),
    svg("svg", {class: "chart", role: "img", "aria-label": title},
      [1, 0.5, 0].map((share, line) => [
        svg("line", {x1: "8%", x2: "100%", y1: 8 + 70 * line, y2: 8 + 70 * line}),
        svg("text", {y: 12 + 70 * line}, brief(top * share))]),
      svg("text", {x: "8%", y: 166}, `${duration(spanOf(samples) / 1000)} ago`),
      svg("text", {x: "100%", y: 166, "text-anchor": "end"}, "now"),
      svg("svg", {x: "8%", y: 8, width: "92%", height: 140, overflow: "visible", ...BOX},
          series.map(([field, , tone]) => trace(samples, field, top, tone)))));
}

export const charts = samples => html("div", {class: "pair"},
  chart("Messages", samples, DEPTHS, count), chart("Rates", samples, RATES, rate));
