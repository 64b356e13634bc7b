// One queue: its name, its actions and its tabs.

import {objectView} from "../../components/object_view.js";
import {pill} from "../../components/widgets.js";
import {deadLettersTab} from "../messages/dead_letters_tab.js";
import {messagesTab} from "../messages/messages_tab.js";
import {publishForm} from "../publish/form.js";
import {deleteButton, purgeButton} from "./actions.js";
import {flagsOf, modePill, stateOf} from "./queue.js";
import {summaryTab} from "./summary.js";

/** @type {import("../../components/object_view.js").Kind<import("./queue.js").Queue>} */
const QUEUE = {
  noun: "queue",
  keys: "vhost,name,type,database_available,durable,exclusive,auto_delete,arguments,"
    + "effective_policy_definition,messages_ready,consumers",
  tabs: [
    ["summary", "Summary", summaryTab],
    ["messages", "Messages", messagesTab],
    ["dead-letters", "Dead letters", deadLettersTab],
    ["publish", "Publish", (vhost, queue) => publishForm({vhost, queue})],
  ],
  controls: (queue, rights) => [purgeButton(queue, rights), deleteButton(queue, rights)],
  marks: queue => [pill(queue.type), modePill(queue), flagsOf(queue).map(flag => pill(flag)), pill(...stateOf(queue))],
};

/** @param {string} vhost @param {string} name */
export const queueView = (vhost, name, tabName = "") => objectView(QUEUE, {vhost, name, title: name, tabName});
