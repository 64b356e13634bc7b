// One queue: its name, its actions and its tabs.

import {link} from "../../components/links.js";
import {bar, heading, pill, slot, tabs} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {update} from "../../core/dom.js";
import {rightsOn} from "../../core/session.js";
import {deadLettersTab} from "../messages/dead_letters_tab.js";
import {messagesTab} from "../messages/messages_tab.js";
import {publishForm} from "../publish/form.js";
import {deleteButton, purgeButton} from "./actions.js";
import {flagsOf, modePill, stateOf} from "./queue.js";
import {summaryTab} from "./summary.js";

/** @typedef {import("../../core/view.js").View} View */

/** @type {[name: string, label: string, view: (vhost: string, name: string) => View][]} */
const TABS = [
  ["summary", "Summary", summaryTab],
  ["messages", "Messages", messagesTab],
  ["dead-letters", "Dead letters", deadLettersTab],
  ["publish", "Publish", (vhost, queue) => publishForm({vhost, queue})],
];

const KEYS = "vhost,name,type,database_available,durable,exclusive,auto_delete,arguments,"
  + "effective_policy_definition,messages_ready,consumers";

/** @param {string} vhost @param {string} name @param {string} [tabName] @returns {View} */
export function queueView(vhost, name, tabName = "") {
  const [current, , tabView] = TABS.find(([each]) => each === tabName) ?? TABS[0];
  const tab = tabView(vhost, name);
  const [controls, marks] = [slot(), slot()];

  async function refreshFrame() {
    /** @type {[import("./queue.js").Queue, import("../../core/session.js").Rights]} */
    const [queue, rights] = await Promise.all([get(["queues", vhost, name], {columns: KEYS}), rightsOn(vhost, name)]);
    update(controls, purgeButton(queue, rights), deleteButton(queue, rights));
    update(marks, pill(queue.type), modePill(queue), flagsOf(queue).map(flag => pill(flag)), pill(...stateOf(queue)));
  }

  return {
    title: name,
    missing: `The vhost "${vhost}" has no queue of this name. It may have been deleted.`,
    content: [heading(name, controls), bar(link(["queues"], `Queues in ${vhost}`, {vhost}), marks),
              tabs(["queues", vhost, name], TABS.map(([each, label]) => [each, label]), current), tab.content],
    // The frame comes first: it says that the queue has gone, even where the tab's reads fail otherwise.
    refresh: () => refreshFrame().then(() => tab.refresh()),
  };
}
