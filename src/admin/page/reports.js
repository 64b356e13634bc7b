// What PostgreSQL reports of all durable queues. That takes seconds with thousands of them, so the
// answer is shared, and kept for ten times as long as it took.

import {get} from "./api.js";
import {queueKey} from "./charts.js";

let asked = null;
let staleAt = 0;
let latest = new Map();

export function reports() {
  if (Date.now() >= staleAt) {
    const start = Date.now();
    staleAt = Infinity;
    asked = get(["pgque", "queues"]).then(all => {
      latest = new Map(all.map(report => [queueKey(report), report]));
      return all;
    }).finally(() => { staleAt = Date.now() + Math.min(60_000, 10 * (Date.now() - start)); });
  }
  return asked;
}

// For views that go on without the database: waits only briefly, and gives null if it has no answer.
export const reportsIfQuick = () =>
  Promise.race([reports().catch(() => null), new Promise(resolve => setTimeout(resolve, 300, null))]);

export const lastReportOf = queue => latest.get(queueKey(queue));

const CAUSES = {
  subscriber: "a consumer that is behind",
  transaction: "a long write transaction",
  tick: "a lack of ticks",
  lock: "a lock on its tables",
};

export function blockage({rotation_blocked_by: blocker}) {
  const names = blocker.subscribers.length ? `: ${blocker.subscribers.join(", ")}` : "";
  return `Rotation is blocked by ${CAUSES[blocker.cause]}${names}`;
}
