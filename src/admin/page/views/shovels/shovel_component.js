// A shovel's settings.

import {parseNumber} from "../../components/table_field.js";
import {ACK_MODE_FIELD, keyedValue, uriField} from "../parameters/keyed_value.js";

const group = "More settings";

/** @type {import("../parameters/parameter_actions.js").Component} */
export const SHOVEL = {
  name: "shovel",
  noun: "shovel",
  adding: "Add a shovel",
  ...keyedValue([
    uriField("src-uri", "Source URI",
             "amqp://USER:PASSWORD@HOST/VHOST, or amqp:///VHOST for this broker; amqp:// alone is its vhost /. Several lines are tried in order."),
    {name: "src-queue", label: "Source queue", hint: "If it is missing, it is declared."},
    {name: "src-exchange", label: "Or source exchange", hint: "What is published while the shovel is down is missed."},
    {name: "src-exchange-key", label: "Binding key for that exchange"},
    uriField("dest-uri", "Destination URI", "Written as the source URI is."),
    {name: "dest-queue", label: "Destination queue", hint: "If it is missing, it is declared."},
    {name: "dest-exchange", label: "Or destination exchange", hint: "With neither, each message's own."},
    {name: "dest-exchange-key", label: "Routing key for that exchange", hint: "Without it, each message's own."},
    ACK_MODE_FIELD,
    {name: "src-delete-after", label: "Delete the shovel after", group, options: ["never", "queue-length"],
     parse: text => /^\d+$/.test(text) ? parseNumber(text) : text, hint: "never, a number of messages, or queue-length: those ready at its start."},
    {name: "src-prefetch-count", label: "Prefetch count", type: "number", group, hint: "1000 by default."},
    {name: "reconnect-delay", label: "Reconnect delay", type: "number", group, hint: "Seconds; 5 by default. With 0 it gives up."},
    {name: "dest-add-forward-headers", label: "Add the header x-shovelled", type: "checkbox", group},
    {name: "dest-add-timestamp-header", label: "Add x-shovelled-timestamp", type: "checkbox", group},
  ], [
    {key: "src-predeclared", type: "Boolean", meaning: "Wait for a missing source queue, and do not declare it"},
    {key: "dest-predeclared", type: "Boolean", meaning: "Wait for a missing destination queue, and do not declare it"},
    {key: "src-queue-args", type: "JSON", meaning: "The arguments with which a missing source queue is declared"},
    {key: "dest-queue-args", type: "JSON", meaning: "The arguments with which a missing destination queue is declared"},
    {key: "src-consumer-args", type: "JSON", meaning: "The consumer's arguments, such as x-stream-offset"},
    {key: "src-consumer-name", type: "Text", meaning: "The consumer's tag"},
    {key: "dest-publish-properties", type: "JSON", meaning: 'Properties to replace, such as {"delivery_mode": 2}'},
  ]),
};
