// The fields of a message, and its publishing. Each property has a field, as the API ignores a misspelt one.

import {ApiError, post} from "../../core/api.js";

/** @typedef {import("../../components/fields.js").Field} Field */
/** @typedef {import("../../components/fields.js").Values} Values */

/** @type {Field[]} */
const PROPERTIES = [
  {name: "content_type", label: "Content type", options: ["application/json", "text/plain", "application/octet-stream"]},
  {name: "content_encoding", label: "Content encoding"},
  {name: "priority", label: "Priority", type: "number", hint: "From 0 to 255."},
  {name: "expiration", label: "Expiration", type: "number", hint: "In milliseconds."},
  {name: "message_id", label: "Message id"},
  {name: "correlation_id", label: "Correlation id"},
  {name: "reply_to", label: "Reply to"},
  {name: "timestamp", label: "Timestamp", type: "number", hint: "In seconds since 1970."},
  {name: "type", label: "Type"},
  {name: "user_id", label: "User id", hint: "Your own name, unless you have the impersonator tag."},
  {name: "app_id", label: "App id"},
  {name: "cluster_id", label: "Cluster id"},
];

/** @type {Field[]} */
export const MESSAGE_FIELDS = [
  {name: "delivery_mode", label: "Delivery mode", type: "select", options: [["2", "Persistent"], ["1", "Transient"]]},
  {name: "encoding", label: "Body as", type: "select", options: [["string", "Text"], ["base64", "Base64"]]},
  {name: "body", label: "Body", type: "textarea"},
  {name: "headers", label: "Headers", type: "table"},
  ...PROPERTIES.map(field => ({...field, group: "Properties"})),
];

/** The API takes each number as digits, which hold any timestamp. @param {Values} values */
function propertiesOf(values) {
  const given = PROPERTIES.map(({name}) => [name, String(values[name] ?? "")]).filter(([, text]) => text);
  const headers = Object.keys(values.headers).length ? values.headers : undefined;
  return {...Object.fromEntries(given), delivery_mode: values.delivery_mode, headers};
}

/** Only a refusal shows that nothing was published. @param {unknown} error @returns {never} */
function rethrow(error) {
  if (!(error instanceof ApiError) || (error.status >= 400 && error.status < 500)) throw error;
  const cause = error.status ? `The server could not confirm it (${error.message}).` : "The server gave no answer.";
  throw new Error(`${cause} The message may have been published: look at the queue before you publish it again.`, {cause: error});
}

/** @param {{vhost: string, exchange: string, key: string}} route @param {Values} values Those of MESSAGE_FIELDS. */
export async function publish({vhost, exchange, key}, values) {
  const {body, encoding} = values;
  const {routed} = await post(["exchanges", vhost, exchange, "publish"], {
    routing_key: key, properties: propertiesOf(values),
    payload: encoding === "base64" ? body.replace(/\s/g, "") : body, payload_encoding: encoding,
  }).catch(rethrow);
  if (!routed) throw new Error("No queue took the message, so it was dropped. Check the routing key and the bindings.");
  return "Published.";
}
