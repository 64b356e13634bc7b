// The SQL subscribers of all queues.

import {heading, note} from "../../components/widgets.js";
import {reports} from "../../core/reports.js";
import {subscriberTable, subscribersOf} from "./table.js";

/** @returns {import("../../core/view.js").View} */
export function subscribersView() {
  const list = subscriberTable();
  return {
    title: "SQL subscribers",
    content: [heading("SQL subscribers"), list.element, note(
      "A subscriber reads its own copy of a queue's messages with SQL. One named amqp.NAME is a worker, and shares them ",
      "with the queue's other workers and AMQP consumers. Lag is how long its oldest unfinished event has been ready.")],
    refresh: async () => list.show([...(await reports.get()).values()].flatMap(subscribersOf)),
  };
}
