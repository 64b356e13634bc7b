// Taking a queue's first messages as a consumer would: RabbitMQ's "Get messages".

import {actionButton} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {note} from "../../components/widgets.js";
import {post} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {bytes, counted} from "../../core/format.js";
import {messageDetails, openReader} from "./details.js";
import {fromPayload} from "./message.js";

const MOST_TAKEN = 1000;

/** @type {Record<string, {verb: string, done: string, effect: string}>} */
const MODES = {
  ack_requeue_false: {verb: "Consume", done: "Consumed", effect: "They are acked, and leave the queue."},
  reject_requeue_false: {verb: "Reject", done: "Rejected", effect: "They are dead-lettered if the queue is set up for that, and lost if not."},
  reject_requeue_true: {verb: "Requeue", done: "Requeued", effect: "They go back as redelivered, which counts against a delivery limit."},
};

/** @param {string} vhost @param {import("./message.js").Message} message */
const folded = (vhost, message) => html("details", {toggle({target}) {
  if (target.children.length === 1) target.append(messageDetails(vhost, message, []));
}}, html("summary", {}, `${message.id}. ${message.routing_key}, ${bytes(message.size)}`));

/** @param {string} vhost @param {string} name */
function openGetForm(vhost, name) {
  openForm(`Get messages from queue "${name}"`, {
    fields: [{name: "count", label: "How many, at most", type: "number", value: 1, required: true},
             {name: "ackmode", label: "What to do with them", type: "select",
              options: Object.entries(MODES).map(([mode, {verb}]) => [mode, verb])}],
    submit: "Continue",
    question({count, ackmode}) {
      if (!Number.isInteger(count) || count < 1 || count > MOST_TAKEN) throw new Error(`Get from 1 to ${MOST_TAKEN} messages.`);
      const {verb, effect} = MODES[ackmode];
      const what = `up to ${counted(count, "message")}`;
      return {title: `${verb} ${what}?`, confirm: `${verb} ${what}`,
              text: `This takes ${what} from queue "${name}" in vhost "${vhost}": those that are first when you agree, whatever the search shows. ${effect}`};
    },
    async run(values) {
      /** @type {object[]} */
      const items = await post(["queues", vhost, name, "get"], {...values, encoding: "base64"});
      const result = `${MODES[values.ackmode].done} ${counted(items.length, "message")}`;
      if (items.length) openReader(result, note("The page keeps them only until you close this."),
                                   items.map((item, index) => folded(vhost, fromPayload({...item, id: index + 1}))));
      return `${result}.`;
    },
  });
}

/** @param {string} vhost @param {string} name @param {string | null} denied */
export const getButton = (vhost, name, denied) => actionButton({label: "Get messages", denied, run: () => openGetForm(vhost, name)});
