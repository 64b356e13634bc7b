// Values as people read them. What is unknown is a dash.

import {toJson} from "./json.js";

/** @typedef {number | bigint | null | undefined} Figure */

const WHOLE = new Intl.NumberFormat("en", {maximumFractionDigits: 0});
const COMPACT = new Intl.NumberFormat("en", {notation: "compact", maximumFractionDigits: 2});

/** @param {(value: number) => string} format @returns {(value: Figure) => string} */
const known = format => value => value == null ? "–" : format(Number(value));

/** @param {Figure} value */
export const count = value => value == null ? "–" : WHOLE.format(value);
export const rate = known(value => `${value > 0 && value < 10 ? value.toFixed(1) : count(value)}/s`);
export const brief = known(value => COMPACT.format(value));

/** "1 queue", "2 queues". @param {Figure} value @param {string} one @param {string} many */
export const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;

export const bytes = known(value => {
  const power = value < 1 ? 0 : Math.min(4, Math.floor(Math.log2(value) / 10));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
});

export const duration = known(seconds => {
  const whole = Math.floor(seconds);
  if (whole >= 86400) return `${Math.floor(whole / 86400)} d ${Math.floor(whole % 86400 / 3600)} h`;
  if (whole >= 3600) return `${Math.floor(whole / 3600)} h ${Math.floor(whole % 3600 / 60)} min`;
  if (whole >= 60) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${whole >= 10 ? whole : Number(seconds.toFixed(1))} s`;
});

/** A client may give a value of any type, and String() throws on some objects. @param {unknown} value */
export const asText = value => typeof value === "string" ? value : toJson(value) ?? "";

/** @param {string} text @param {string} separator */
const partsOf = (text, separator) => text.split(separator).map(part => part.trim()).filter(Boolean);

/** Of what a user typed, trimmed, and without the blank ones. @param {string} text */
export const linesOf = text => partsOf(text, "\n");

/** Likewise. @param {string} text */
export const commaSeparated = text => partsOf(text, ",");

/** @param {unknown} error */
export const messageOf = error => error instanceof Error ? error.message : String(error);

/** @param {{message_stats?: Record<string, any>}} item @param {string} name @returns {number} */
export const rateOf = (item, name) => item.message_stats?.[`${name}_details`]?.rate ?? 0;

/** Tells apart objects of one kind. @param {{vhost?: string, name: string}} item */
export const keyOf = ({vhost, name}) => JSON.stringify([vhost, name]);
