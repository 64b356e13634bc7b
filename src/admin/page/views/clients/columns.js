// What the lists of connections, channels and consumers have in common.

import {numberColumn, textColumn} from "../../components/columns.js";
import {link} from "../../components/links.js";
import {note, pill} from "../../components/widgets.js";
import {html} from "../../core/dom.js";
import {asText, count} from "../../core/format.js";
import {hasTag} from "../../core/session.js";

/** @typedef {import("../../components/widgets.js").Tone} Tone */
/** @template Row @typedef {import("../../components/columns.js").Column<Row>} Column */
/** @typedef {[label: string, tone: Tone, meaning: string]} Mark */

/** A channel has its connection's. @type {Record<string, [Tone, string]>} */
const STATES = {
  running: ["good", "It may publish and consume."],
  flow: ["warn", "It sends faster than the server takes its messages, and is being slowed."],
  blocked: ["bad", "Its publishes wait until the server has memory again, or PostgreSQL commits."],
  closing: ["faint", "It is being closed."],
};

/** A connection's or channel's, without the server's address, which most share. @param {string} name */
export const shortName = name => name.replace(/ -> \S+/, "");

/** For the filter, which also takes a name from the log. @param {string} name */
export const bothNames = name => [name, shortName(name)];

/** @param {"connections" | "channels"} section @param {string} name */
export const shortLink = (section, name) => link([section, name], shortName(name));

/** What the client calls itself, or the empty string. @param {Record<string, any>} connection */
export const clientName = ({client_properties: client}) => asText(client?.connection_name ?? client?.product ?? "");

export const scopeNote = () => !hasTag("monitoring") && note("These are your own. Other users' need the monitoring tag.");

/** @param {string} state @returns {Mark} */
export const stateMark = state => [state, ...STATES[state] ?? ["faint", ""]];

/** @param {Mark[]} marks */
const pills = marks => marks.map(mark => [pill(...mark), " "]);

/** Each with its meaning, for an object's own page. @param {Mark[]} marks */
export const explained = marks => marks.map(([label, tone, meaning]) => html("div", {}, pill(label, tone), " ", meaning));

/** @template Row @param {string} title @param {(row: Row) => Mark[]} marksOf @returns {Column<Row>} */
export const markColumn = (title, marksOf) =>
  textColumn(title, row => marksOf(row).map(([label]) => label), row => pills(marksOf(row)));

/** @type {Column<{user: string}>} */
export const userColumn = textColumn("User", row => row.user);

/** @type {Column<{messages_unacknowledged: number}>} */
export const unackedColumn = {...numberColumn("Unacked", row => row.messages_unacknowledged),
                              meaning: "Delivered, and not yet acknowledged"};

/** AMQP writes "no limit" as 0. @param {import("../../core/format.js").Figure} value */
export const limit = value => value === Infinity || !value ? "no limit" : count(value);

/** @type {Column<{prefetch_count: number}>} */
export const prefetchColumn = {...numberColumn("Prefetch", row => row.prefetch_count || Infinity, limit),
                               meaning: "The most unacked messages that one consumer may hold"};
