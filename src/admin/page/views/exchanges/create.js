// The form that declares an exchange.

import {actionButton} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {declareObject, subjectOf} from "../../core/objects.js";
import {lackOfRightAnywhere} from "../../core/session.js";
import {parameter} from "../../core/url.js";
import {TYPES} from "./exchange.js";

/** @typedef {import("../../components/fields.js").Values} Values */

const DELAYED = "x-delayed-message";

/** @type {[string, string][]} */
const TYPE_OPTIONS = Object.entries(TYPES).map(([type, meaning]) => [type, `${type}: ${meaning}`]);

/** @param {string} wanted @returns {(choices: Values) => boolean} */
const routesAs = wanted => ({type, delayedType}) => (type === DELAYED ? delayedType : type) === wanted;

/** @type {import("../../components/table_field.js").KnownKey[]} */
const ARGUMENTS = [
  {key: "alternate-exchange", type: "Text", meaning: "Where messages go that match no binding"},
  {key: "hash-header", type: "Text", when: routesAs("x-consistent-hash"), meaning: "Hash this header in place of the routing key"},
  {key: "hash-property", type: "Text", when: routesAs("x-consistent-hash"), meaning: "Hash correlation_id, message_id or timestamp"},
  {key: "x-recent-history-length", type: "Number", when: routesAs("x-recent-history"), meaning: "How many messages are kept; 20 by default"},
  {key: "x-cache-size", type: "Number", when: routesAs("x-message-deduplication"), meaning: "How many of the latest keys count"},
  {key: "x-cache-ttl", type: "Number", when: routesAs("x-message-deduplication"), meaning: "Milliseconds for which a key counts"},
];

/** @param {Values} values */
function declare({vhost, name, delayedType, arguments: given, ...settings}) {
  const body = {...settings, arguments: {...delayedType && {"x-delayed-type": delayedType}, ...given}};
  return declareObject(["exchanges", vhost, name], body, subjectOf("exchange", {vhost, name}));
}

/** @param {string[]} vhosts Those where the user may configure some names. */
export const createExchangeButton = vhosts => actionButton({
  label: "Add an exchange", tone: "primary", denied: lackOfRightAnywhere(vhosts, "configure"),
  run: () => openForm("Add an exchange", {submit: "Create", run: declare, fields: [
    {name: "name", label: "Name", required: true},
    {name: "vhost", label: "Vhost", type: "select", options: vhosts, value: parameter("vhost")},
    {name: "type", label: "Type", type: "select", options: TYPE_OPTIONS},
    {name: "delayedType", label: "Then route as", type: "select", options: TYPE_OPTIONS.filter(([type]) => type !== DELAYED),
     when: ({type}) => type === DELAYED},
    {name: "durable", label: "Durable", type: "checkbox", value: true, hint: "It outlasts a restart."},
    {name: "auto_delete", label: "Auto-delete", type: "checkbox", hint: "Deleted when the last binding from it goes."},
    {name: "internal", label: "Internal", type: "checkbox", hint: "Only other exchanges can send to it."},
    {name: "arguments", label: "Arguments", type: "table", knownKeys: ARGUMENTS},
  ]}),
});
