// The form that declares a queue or a stream.

import {actionButton} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {declareObject, subjectOf} from "../../core/objects.js";
import {lackOfRightAnywhere} from "../../core/session.js";
import {parameter} from "../../core/url.js";

/** @typedef {import("../../components/fields.js").Values} Values */

/** @param {Values} choices */
const mayBeClassic = ({type}) => type === "" || type === "classic";
/** @param {Values} choices */
const isQuorum = ({type}) => type === "quorum";
/** @param {Values} choices */
const isStream = ({type}) => type === "stream";
/** @param {Values} choices */
const isQueue = choices => !isStream(choices);
/** @param {Values} choices */
const isStoredQueue = choices => isQuorum(choices) || (mayBeClassic(choices) && choices.durable);

/** @type {import("../../components/table_field.js").KnownKey[]} */
const ARGUMENTS = [
  {key: "x-message-ttl", type: "Number", when: isQueue, meaning: "Milliseconds after which a message expires"},
  {key: "x-expires", type: "Number", when: isQueue, meaning: "Milliseconds without use after which the queue is deleted"},
  {key: "x-max-length", type: "Number", when: isQueue, meaning: "The most ready messages"},
  {key: "x-max-length-bytes", type: "Number", meaning: "The most bytes of bodies; a stream keeps at least so many"},
  {key: "x-max-age", type: "Text", when: isStream, meaning: "How long messages are kept, such as 12h or 7D"},
  {key: "x-overflow", type: "Text", when: isQueue, meaning: "At a limit: drop-head, reject-publish or reject-publish-dlx"},
  {key: "x-dead-letter-exchange", type: "Text", when: isQueue, meaning: "Where rejected and expired messages go"},
  {key: "x-dead-letter-routing-key", type: "Text", when: isQueue, meaning: "The key that they go with, in place of their own"},
  {key: "x-dead-letter-strategy", type: "Text", when: isQuorum, meaning: "at-most-once or at-least-once"},
  {key: "x-delivery-limit", type: "Number", when: isQuorum, meaning: "Redeliveries before a message is dead; negative for no limit"},
  {key: "x-delayed-retry-min", type: "Number", when: isQueue, meaning: "Milliseconds that a rejected message waits before it comes again"},
  {key: "x-max-priority", type: "Number", when: mayBeClassic, meaning: "The highest priority, up to 255"},
  {key: "x-single-active-consumer", type: "Boolean", when: isQueue, meaning: "Only one consumer gets messages at a time"},
  {key: "x-consumer-timeout", type: "Number", meaning: "Milliseconds that a consumer may take to ack"},
  {key: "x-pgque-mode", type: "Text", when: isStoredQueue, meaning: "Who consumes: own (AMQP), sql-only, or shared by both"},
  {key: "x-pgque-dead-letter", type: "Boolean", when: isStoredQueue, meaning: "Keep dead letters in PgQue's table"},
  {key: "x-pgque-retain", type: "Text", when: isStoredQueue, meaning: "How long finished messages are kept for replay, such as 1h"},
  {key: "x-pgque-receipts", type: "Boolean", when: isStoredQueue, meaning: "Give each delivery a receipt, to take effect exactly once"},
  {key: "x-pgque-deduplicate", type: "Text", meaning: "A time such as 10m, within which a message_id is stored once"},
];

/** @param {Values} values */
function declare({vhost, name, type, durable = true, auto_delete = false, arguments: given}) {
  const body = {durable, auto_delete, arguments: {...type && {"x-queue-type": type}, ...given}};
  return declareObject(["queues", vhost, name], body, subjectOf(type === "stream" ? "stream" : "queue", {vhost, name}));
}

/** @param {string[]} vhosts Those where the user may configure some names. */
export const createQueueButton = vhosts => actionButton({
  label: "Add a queue or stream", tone: "primary", denied: lackOfRightAnywhere(vhosts, "configure"),
  run: () => openForm("Add a queue or stream", {submit: "Create", run: declare, fields: [
    {name: "name", label: "Name", required: true},
    {name: "vhost", label: "Vhost", type: "select", options: vhosts, value: parameter("vhost")},
    {name: "type", label: "Type", type: "select", options: [["", "The vhost's default"], "classic", "quorum", "stream"]},
    {name: "durable", label: "Durable", type: "checkbox", value: true, when: mayBeClassic,
     hint: "Stored in PostgreSQL. Otherwise it is lost when the server stops."},
    {name: "auto_delete", label: "Auto-delete", type: "checkbox", when: mayBeClassic, hint: "Deleted when its last consumer goes."},
    {name: "arguments", label: "Arguments", type: "table", knownKeys: ARGUMENTS,
     hint: "Arguments cannot be changed later. A policy sets most of the same things, and can be changed."},
  ]}),
});
