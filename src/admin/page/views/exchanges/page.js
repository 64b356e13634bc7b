// One exchange: its name, Delete, and its tabs.

import {actionButton} from "../../components/action.js";
import {exchangeLabel} from "../../components/links.js";
import {objectView} from "../../components/object_view.js";
import {pill} from "../../components/widgets.js";
import {get, remove} from "../../core/api.js";
import {counted} from "../../core/format.js";
import {subjectOf} from "../../core/objects.js";
import {lackOfRights} from "../../core/session.js";
import {goTo} from "../../core/url.js";
import {delayedTab} from "../messages/delayed_tab.js";
import {publishForm} from "../publish/form.js";
import {featuresOf} from "./exchange.js";
import {routingTab} from "./routing.js";
import {summaryTab} from "./summary.js";

/** @param {string} vhost @param {string} name @param {import("../../core/session.js").Rights} rights */
function deleteButton(vhost, name, rights) {
  const path = ["exchanges", vhost, name];
  const inWords = `the ${subjectOf("exchange", {vhost, name})}`;
  return actionButton({
    label: "Delete", tone: "danger", denied: lackOfRights(rights, "configure"),
    async question() {
      const [{messages_delayed: delayed}, from, to] = await Promise.all(
        [get(path), get([...path, "bindings", "source"]), get([...path, "bindings", "destination"])]);
      return {title: "Delete 1 exchange?", confirm: "Delete",
              text: `This deletes ${inWords} for good, with ${counted(from.length, "binding")} from it and ${to.length} to it`
                + `${delayed === undefined ? "" : `, and its ${counted(delayed, "delayed message")}`}.`};
    },
    async run() {
      await remove(path);
      goTo(["exchanges"]);
      return `Deleted ${inWords}.`;
    },
  });
}

/** @type {import("../../components/object_view.js").Kind<import("./exchange.js").Exchange>} */
const EXCHANGE = {
  noun: "exchange",
  tabs: [
    ["summary", "Summary", summaryTab],
    ["delayed", "Delayed messages", delayedTab, exchange => exchange.messages_delayed !== undefined],
    ["routing", "Test a route", routingTab],
    ["publish", "Publish", (vhost, exchange) => publishForm({vhost, exchange}), exchange => !exchange.internal],
  ],
  controls: ({vhost, name}, rights) => name !== "" && !name.startsWith("amq.") && deleteButton(vhost, name, rights),
  marks: exchange => [pill(exchange.type, "blue"), featuresOf(exchange).map(feature => pill(feature))],
};

/** @param {string} vhost @param {string} name For the default exchange, amq.default, which its tabs get too. */
export const exchangeView = (vhost, name, tabName = "") =>
  objectView(EXCHANGE, {vhost, name, title: exchangeLabel(name === "amq.default" ? "" : name), tabName});
