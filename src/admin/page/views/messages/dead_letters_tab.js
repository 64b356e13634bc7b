// A queue's letters in PgQue's dead-letter table.

import {exchangeLink, link} from "../../components/links.js";
import {note, slot} from "../../components/widgets.js";
import {get, nullOn} from "../../core/api.js";
import {update} from "../../core/dom.js";
import {counted} from "../../core/format.js";
import {lackOfRights, rightsOn} from "../../core/session.js";
import {messageBrowser} from "./browser.js";
import {LETTER_COLUMNS} from "./columns.js";
import {letterSource} from "./source.js";

/** @param {import("../../core/session.js").Rights} rights @returns {import("./operations.js").Operation[]} */
function letterOperations(rights) {
  const replay = {route: "replay", done: "replayed", denied: lackOfRights(rights, "read", "write")};
  return [
    {...replay, label: "Replay", effect: () => "Each goes again to whoever gave it up, and to nobody else."},
    {...replay, label: "Broadcast", values: {to: "everyone"},
     effect: () => "Each is replayed to the queue's consumers and all its SQL subscribers, also those that have handled it."},
    {label: "Remove", route: "purge", done: "removed", countKey: "purged", denied: lackOfRights(rights, "read"),
     effect: () => "They are deleted for good."},
  ];
}

/** @param {string} vhost @param {any} queue */
function exchangeNote(vhost, queue) {
  const exchange = queue.arguments?.["x-dead-letter-exchange"] ?? queue.effective_policy_definition?.["dead-letter-exchange"];
  return typeof exchange === "string" && note(
    "This queue has the dead-letter exchange ", exchangeLink(vhost, exchange), ". What goes that way is in the ",
    link(["dead-letters"], "dead-letter queues", {"queues.vhost": vhost, "queues.filter": exchange}), ", and not here.");
}

/** @param {string} vhost @param {string} name @returns {import("../../core/view.js").View} */
export function deadLettersTab(vhost, name) {
  /** @type {import("../../core/session.js").Rights} */
  let rights;
  /** @type {{dead_letters: number} | null} */
  let report;
  const notes = slot();
  const browser = messageBrowser({
    source: letterSource(vhost, name), title: "Dead letters, oldest first", columns: LETTER_COLUMNS,
    operations: () => report ? letterOperations(rights) : [], inRows: ["Replay", "Remove"],
    obstacle: () => report ? lackOfRights(rights, "read") : "Only a durable queue has dead letters in PostgreSQL.",
  });

  async function refresh() {
    let queue;
    [queue, rights, report] = await Promise.all([
      get(["queues", vhost, name], {columns: "arguments,effective_policy_definition"}), rightsOn(vhost, name),
      get(["pgque", "queues", vhost, name], {columns: "dead_letters"}).catch(nullOn(404))]);
    update(notes, report && note(
      `${counted(report.dead_letters, "dead letter")} in all. Replay sends one to whoever gave it up, and Broadcast to every subscriber.`),
    exchangeNote(vhost, queue));
    await browser.refresh();
  }
  return {title: name, content: [browser.content, notes], refresh};
}
