// The settings of an upstream, and of a set of them.

import {linesOf} from "../../core/format.js";
import {parseJson, toJson} from "../../core/json.js";
import {ACK_MODE_FIELD, keyedValue, uriField} from "../parameters/keyed_value.js";

/** @typedef {import("../parameters/parameter_actions.js").Component} Component */

const group = "More settings";

/** @type {Component} */
export const UPSTREAM = {
  name: "federation-upstream",
  noun: "upstream",
  adding: "Add an upstream",
  ...keyedValue([
    uriField("uri", "URI", "amqp://USER:PASSWORD@HOST/VHOST. Without a vhost, it means this one's name. Several lines are tried in turn."),
    {name: "exchange", label: "Exchange upstream", hint: "By default, the federated exchange's name."},
    {name: "queue", label: "Queue upstream", hint: "By default, the federated queue's name."},
    {name: "expires", label: "Expires", type: "number", hint: "Milliseconds for which an exchange's link may be down before its queue upstream goes."},
    {name: "message-ttl", label: "Message TTL", type: "number", hint: "Milliseconds for which a message waits in that queue."},
    ACK_MODE_FIELD,
    {name: "prefetch-count", label: "Prefetch count", type: "number", group, hint: "1000 by default."},
    {name: "reconnect-delay", label: "Reconnect delay", type: "number", group, hint: "Seconds; 5 by default."},
    {name: "max-hops", label: "Max hops", type: "number", group, hint: "How many links a message may cross; 1 by default."},
    {name: "trust-user-id", label: "Keep user_id, unchecked", type: "checkbox", group},
  ], [
    {key: "queue-type", type: "Text", meaning: "classic or quorum, for the queue upstream of an exchange's link"},
    {key: "resource-cleanup-mode", type: "Text", meaning: "never leaves that queue when the link is removed"},
    {key: "consumer-tag", type: "Text", meaning: "The tag of the consumer of a queue's link"},
  ]),
};

/** A member that is more than a plain name is written as JSON. An empty set may be stored as an object.
 * @param {{upstream: string}[]} members */
export const memberLines = members => Object.values(members).map(member =>
  Object.keys(member).length === 1 && /^[^{\s](.*\S)?$/.test(member.upstream) ? member.upstream : toJson(member));

/** @type {Component} */
export const UPSTREAM_SET = {
  name: "federation-upstream-set",
  noun: "upstream set",
  adding: "Add an upstream set",
  fields: (shown = []) => [{
    name: "members", label: "Upstreams", type: "textarea", required: true, value: memberLines(shown).join("\n"),
    hint: 'A name on each line. To replace some of an upstream\'s keys, write {"upstream": "paris", "exchange": "news"}.'}],
  valueOf: ({members}) => linesOf(members).map(line => line.startsWith("{") ? parseJson(line) : {upstream: line}),
};
