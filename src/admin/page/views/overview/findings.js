// What needs attention, from each of the overview's reads.

import {bytes, count, counted, duration, keyOf, rate, rateOf} from "../../core/format.js";
import {describeOutages} from "../../core/outages.js";
import {blockage} from "../../core/reports.js";
import {isBehind, pendingText, subscribersOf} from "../subscribers/table.js";
import {ageOf} from "./summary.js";

export const OLD_SECONDS = 300;
const MOST_OF_A_KIND = 5;

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {"warn" | "bad"} tone
 * @property {string} name Unique within its kind and vhost.
 * @property {string} vhost
 * @property {string} detail
 * @property {string[] | null} path Of the view that has more.
 * @property {import("../../core/api.js").Query} [query]
 * @typedef {Omit<Finding, "kind" | "tone">} Subject
 * @typedef {import("../../core/reports.js").Report} Report
 * @typedef {import("./summary.js").Summary} Summary
 */

/**
 * The first few, and a link to the list that has the rest.
 * @param {string} kind @param {Finding["tone"]} tone @param {Subject[]} subjects The worst first.
 * @param {string} list @param {Finding["query"]} [query]
 * @returns {Finding[]}
 */
function ofKind(kind, tone, subjects, list, query) {
  const rest = subjects.length - MOST_OF_A_KIND;
  const more = rest > 0 ? [{name: "and more", vhost: "", detail: `At least ${counted(rest, "other")}`, path: [list], query}] : [];
  return [...subjects.slice(0, MOST_OF_A_KIND), ...more].map(subject => ({kind, tone, ...subject}));
}

/** @param {{vhost: string, name: string}} queue @param {string} detail @param {string[]} tab @returns {Subject} */
const ofQueue = ({vhost, name}, detail, ...tab) => ({name, vhost, detail, path: ["queues", vhost, name, ...tab]});

/** @param {import("../../core/outages.js").Status} status @param {boolean} maySeeServers @returns {Finding[]} */
export const outageFindings = (status, maySeeServers) => describeOutages(status).map((detail, index) =>
  ({kind: "outage", tone: "bad", name: index ? `Servers (${index + 1})` : "Servers", vhost: "", detail,
    path: maySeeServers ? ["servers"] : null}));

/** @param {Report} [report] */
const isReadBySql = report => report?.mode === "sql-only" ? report.subscribers.length > 0
  : report?.mode === "shared" && report.subscribers.some(({name}) => name.startsWith("amqp."));

/** @param {Summary} summary @param {Map<string, Report> | null} reports */
export function queueFindings({growing, oldest, blockedConnections}, reports) {
  const unread = growing.filter(queue => !isReadBySql(reports?.get(keyOf(queue))));
  const blocked = {name: counted(blockedConnections, "connection"), vhost: "", path: ["connections"], query: {filter: "blocked"},
                   detail: "Their publishes wait, for memory or for the database"};
  return [
    ...ofKind("blocked", "bad", blockedConnections ? [blocked] : [], "connections"),
    ...ofKind("grows, no consumer", "warn", unread.map(queue => ofQueue(queue,
      `${count(queue.messages_ready)} ready${rateOf(queue, "publish") ? `, ${rate(rateOf(queue, "publish"))} coming in` : ""}`)),
    "queues", {sort: "-Ready"}),
    ...ofKind("old messages", "warn", oldest.filter(queue => ageOf(queue) > OLD_SECONDS).map(queue => ofQueue(queue,
      `Waiting for up to ${duration(ageOf(queue))}: ${count(queue.messages_ready)} ready, ${counted(queue.consumers, "consumer")}`)),
    "queues", {sort: "-Oldest"}),
  ];
}

/** @param {Report[]} reports */
export function reportFindings(reports) {
  const behind = reports.flatMap(subscribersOf).filter(isBehind).sort((a, b) => b.lag_seconds - a.lag_seconds);
  return [
    ...ofKind("subscriber behind", "warn", behind.map(row => ({
      ...ofQueue({vhost: row.vhost, name: row.queue}, `${pendingText(row)} pending, for ${duration(row.lag_seconds)}`),
      name: `${row.name} on ${row.queue}`})), "subscribers"),
    ...ofKind("tables cannot shrink", "warn", reports.toSorted((a, b) => b.table_bytes - a.table_bytes).flatMap(report =>
      report.rotation_blocked_by ? [ofQueue(report, `${bytes(report.table_bytes)}. ${blockage(report.rotation_blocked_by)}`)] : []),
    "queues", {sort: "-Size"}),
    ...ofKind("dead letters", "warn", reports.filter(report => report.dead_letters).sort((a, b) => b.dead_letters - a.dead_letters)
      .map(report => ofQueue(report, counted(report.dead_letters, "dead letter"), "dead-letters")), "dead-letters"),
  ];
}

/**
 * A queue that passes its own dead letters on is a step of a retry, and not where they end.
 * @param {{vhost: string, sources: string[], queues: {name: string, messages_ready: number, consumers: number}[]}[]} paths
 */
export function deadLetterQueueFindings(paths) {
  const sources = new Set(paths.flatMap(({vhost, sources: names}) => names.map(name => keyOf({vhost, name}))));
  const ends = new Map(paths.flatMap(({vhost, queues}) => queues.map(queue => [keyOf({vhost, ...queue}), {vhost, ...queue}])));
  const full = [...ends.values()].filter(queue => queue.messages_ready && !queue.consumers && !sources.has(keyOf(queue)));
  return ofKind("dead-letter queue", "warn", full.sort((a, b) => b.messages_ready - a.messages_ready).map(queue =>
    ofQueue(queue, `${counted(queue.messages_ready, "message")}, and no consumer`, "messages")), "dead-letters");
}

/** @param {{vhost: string, name: string, state: string, reason?: string}[]} shovels */
export const shovelFindings = shovels => ofKind("shovel stopped", "bad",
  shovels.filter(({state}) => state === "terminated").map(({vhost, name, reason}) =>
    ({name, vhost, detail: reason ?? "", path: ["shovels"], query: {vhost, filter: name}})), "shovels");

/** @param {{vhost: string, upstream: string, type: string, queue?: string, exchange?: string, error?: string}[]} links Those that are down. */
export const linkFindings = links => ofKind("federation down", "bad", links.map(link => ({
  name: `${link.type} ${link.queue ?? link.exchange} from ${link.upstream}`, vhost: link.vhost, detail: link.error ?? "",
  path: ["federation"]})), "federation");
