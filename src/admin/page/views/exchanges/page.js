// One exchange: its name, Delete, and its tabs.

import {actionButton} from "../../components/action.js";
import {exchangeLabel, link} from "../../components/links.js";
import {bar, heading, pill, slot, tabs} from "../../components/widgets.js";
import {get, remove} from "../../core/api.js";
import {update} from "../../core/dom.js";
import {counted} from "../../core/format.js";
import {subjectOf} from "../../core/objects.js";
import {lackOfRights, rightsOn} from "../../core/session.js";
import {goTo} from "../../core/url.js";
import {delayedTab} from "../messages/delayed_tab.js";
import {publishForm} from "../publish/form.js";
import {featuresOf} from "./exchange.js";
import {routingTab} from "./routing.js";
import {summaryTab} from "./summary.js";

/** @typedef {import("../../core/view.js").View} View */
/** @typedef {import("./exchange.js").Exchange} Exchange */

/** A view gets the default exchange's name as amq.default.
 * @type {[name: string, label: string, view: (vhost: string, name: string) => View, isFor?: (exchange: Exchange) => boolean][]} */
const TABS = [
  ["summary", "Summary", summaryTab],
  ["delayed", "Delayed messages", delayedTab, exchange => exchange.messages_delayed !== undefined],
  ["routing", "Test a route", routingTab],
  ["publish", "Publish", (vhost, exchange) => publishForm({vhost, exchange}), exchange => !exchange.internal],
];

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

/** @param {string} vhost @param {string} name @param {string} [tabName] @returns {View} */
export function exchangeView(vhost, name, tabName = "") {
  const [current, , tabView] = TABS.find(([each]) => each === tabName) ?? TABS[0];
  const tab = tabView(vhost, name);
  const title = exchangeLabel(name === "amq.default" ? "" : name);
  const [controls, marks, sections] = [slot(), slot(), slot()];

  async function refreshFrame() {
    /** @type {[Exchange, import("../../core/session.js").Rights]} */
    const [exchange, rights] = await Promise.all([get(["exchanges", vhost, name]), rightsOn(vhost, name)]);
    update(controls, !name.startsWith("amq.") && deleteButton(vhost, name, rights));
    update(marks, pill(exchange.type, "blue"), featuresOf(exchange).map(feature => pill(feature)));
    const offered = TABS.filter(([, , , isFor]) => isFor?.(exchange) ?? true);
    update(sections, tabs(["exchanges", vhost, name], offered.map(([each, label]) => [each, label]), current));
  }

  return {
    title,
    missing: `The vhost "${vhost}" has no exchange of this name. It may have been deleted.`,
    content: [heading(title, controls), bar(link(["exchanges"], `Exchanges in ${vhost}`, {vhost}), marks), sections, tab.content],
    refresh: () => refreshFrame().then(() => tab.refresh()),
  };
}
