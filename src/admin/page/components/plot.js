// Draws lines over time, up to the newest point. Their values can be read by pointer or keyboard.

import {html, svg, update} from "../core/dom.js";

/** @typedef {{time: number, value: number}} Point In seconds since 1970. */
/**
 * @typedef {object} Line
 * @property {string} label
 * @property {import("./widgets.js").Tone} tone
 * @property {"solid" | "dashed" | "dotted" | "long" | "mixed" | "sparse"} stroke
 * @property {number} present
 * @property {Point[]} points Oldest first.
 */
/**
 * @typedef {object} Plot
 * @property {string} title
 * @property {Line[]} lines
 * @property {{age: number, step: number}} range Points that are over a step apart have a gap between them.
 * @property {(value: number | undefined) => string} format
 * @property {(value: number) => string} formatAxis
 * @property {number} [base] Of the axis's units, if it is not 1000.
 */
/** @typedef {Plot & {start: number, end: number, top: number}} Scaled */

/** By each chart's title, the time that the user is reading. It is kept here so that it outlasts a refresh.
 * @type {Map<string, number | null>} */
const readings = new Map();
addEventListener("hashchange", () => readings.clear());

/** A round number whose half is whole. @param {number} most @param {number} base */
function ceiling(most, base) {
  const unit = base ** Math.floor(Math.log(Math.max(1, most)) / Math.log(base));
  const rounds = [1, 10, 100].flatMap(power => [2, 4, 6, 8, 10].map(digit => digit * power));
  return unit * (rounds.find(round => round * unit >= most) ?? base);
}

/** @param {Plot} given @returns {Scaled} */
function scale(given) {
  const times = given.lines.flatMap(line => line.points.map(point => point.time));
  const end = times.length ? Math.max(...times) : Math.floor(Date.now() / 1000);
  const start = end - given.range.age;
  const lines = given.lines.map(line => ({...line, points: line.points.filter(point => point.time >= start)}));
  const most = Math.max(0, ...lines.flatMap(line => line.points.map(point => point.value)));
  return {...given, lines, start, end, top: ceiling(most, given.base ?? 1000)};
}

/** The stretches that have no gap. @param {Point[]} points @param {number} step */
function runsOf(points, step) {
  /** @type {Point[][]} */
  const runs = [];
  points.forEach((point, index) => {
    if (!index || point.time - points[index - 1].time > step) runs.push([]);
    runs[runs.length - 1].push(point);
  });
  return runs;
}

/** From 0 to 100. @param {Scaled} chart @param {number} time */
const xOf = (chart, time) => (100 * (time - chart.start) / chart.range.age).toFixed(2);

/** A point that stands alone is drawn as a dot. @param {Scaled} chart @param {Line} line */
const trace = (chart, line) => svg("g", {class: `${line.tone} ${line.stroke}`}, runsOf(line.points, chart.range.step).map(run => {
  const points = run.map(({time, value}) => `${xOf(chart, time)},${(100 - 100 * value / chart.top).toFixed(2)}`).join(" ");
  if (run.length === 1) return svg("polyline", {class: "alone", points: `${points} ${points}`});
  const area = `${xOf(chart, run[0].time)},100 ${points} ${xOf(chart, run[run.length - 1].time)},100`;
  return [line.stroke === "solid" && svg("polygon", {points: area}), svg("polyline", {points})];
}));

/** @param {number} time */
const clockTime = time => new Date(time * 1000).toLocaleTimeString();

/** @param {Scaled} chart */
function timeRead(chart) {
  const time = readings.get(chart.title);
  return time && time >= chart.start && time <= chart.end ? time : null;
}

/** @param {Scaled} chart @param {Line} line @param {number | null} time Null for the present. */
const valueText = (chart, line, time) =>
  `${line.label} ${chart.format(time === null ? line.present : line.points.find(point => point.time === time)?.value)}`;

/** @param {Scaled} chart @param {number | null} time */
function timeText(chart, time) {
  if (time === null) return "Now";
  const hasValue = chart.lines.some(line => line.points.some(point => point.time === time));
  return hasValue ? clockTime(time) : `${clockTime(time)}, no data`;
}

/** For screen readers. @param {Scaled} chart */
function summary(chart) {
  const spans = chart.lines.filter(line => line.points.length).map(({label, points}) => {
    const values = points.map(point => point.value);
    return `${label} between ${chart.format(Math.min(...values))} and ${chart.format(Math.max(...values))}`;
  });
  return `${chart.title} since ${clockTime(chart.start)}: ${spans.join(", ") || "no samples yet"}`;
}

/** @param {Scaled} chart */
function listeners(chart) {
  const {start, end, range: {age, step}} = chart;
  /** @param {Event} event @param {number | null} time */
  function read(event, time) {
    readings.set(chart.title, time === null ? null : Math.min(end, Math.max(start, time)));
    const card = /** @type {Element} */ (event.currentTarget).closest("section");
    if (card) update(card, content(chart));
  }
  /** @param {PointerEvent} event */
  function point(event) {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    read(event, start + step * Math.round((event.clientX - box.left) / box.width * age / step));
  }
  /** @param {KeyboardEvent} event */
  function keydown(event) {
    const time = timeRead(chart) ?? end + step;
    const next = new Map([["ArrowLeft", time - step], ["ArrowRight", time + step], ["Home", start], ["End", end]]).get(event.key);
    if (next === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    read(event, next);
  }
  return {
    pointermove: point, pointerdown: point, keydown,
    pointerleave: (/** @type {PointerEvent} */ event) => event.pointerType === "touch" || read(event, null),
    blur: (/** @type {FocusEvent} */ event) => read(event, null),
  };
}

/** @param {Scaled} chart @param {number | null} time */
const drawing = (chart, time) => html("div", {
  class: "drawing", role: "slider", tabindex: 0, "aria-label": summary(chart),
  "aria-valuemin": chart.start, "aria-valuemax": chart.end, "aria-valuenow": time ?? chart.end,
  "aria-valuetext": `${timeText(chart, time)}: ${chart.lines.map(line => valueText(chart, line, time)).join(", ")}`,
  ...listeners(chart),
}, svg("svg", {viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true"},
  [0, 50, 100].map(y => svg("line", {x1: 0, x2: 100, y1: y, y2: y})),
  chart.lines.map(line => trace(chart, line)),
  time !== null && svg("line", {class: "cursor", x1: xOf(chart, time), x2: xOf(chart, time), y1: 0, y2: 100})),
chart.lines.every(line => !line.points.length) && html("p", {class: "faint"}, "No samples yet"));

/** @param {string} name @param {string[]} labels */
const axis = (name, labels) => html("div", {class: `axis ${name}`, "aria-hidden": "true"}, labels.map(label => html("span", {}, label)));

/** @param {Scaled} chart @returns {import("../core/dom.js").Children} */
function content(chart) {
  const time = timeRead(chart);
  return [
    html("div", {class: "bar"}, html("h2", {}, chart.title), html("span", {class: "faint time-read"}, timeText(chart, time))),
    html("div", {class: "chart"},
      axis("values", [chart.top, chart.top / 2, 0].map(chart.formatAxis)), drawing(chart, time),
      axis("times", [chart.start, (chart.start + chart.end) / 2, chart.end].map(clockTime))),
    html("div", {class: "bar"}, chart.lines.map(line => html("span", {class: `key ${line.tone} ${line.stroke}`},
      svg("svg", {"aria-hidden": "true"}, svg("polyline", {points: "1,4 25,4"})), valueText(chart, line, time)))),
  ];
}

/** @param {Plot} given */
export const plot = given => html("section", {class: "card plot"}, content(scale(given)));
