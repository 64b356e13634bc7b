// The messages that wait at a delayed exchange.

import {lackOfRights, rightsOn} from "../../core/session.js";
import {messageBrowser} from "./browser.js";
import {keyColumn, timeColumn} from "./columns.js";
import {BODY_FIELD, MORE_FIELDS} from "./search.js";
import {listingSource} from "./source.js";

/** @param {string} vhost @param {string} name @returns {import("../../core/view.js").View} */
export function delayedTab(vhost, name) {
  /** @type {import("../../core/session.js").Rights} */
  let rights;
  const browser = messageBrowser({
    source: listingSource(vhost, `exchange "${name}"`, ["pgque", "exchanges", vhost, name, "messages"]),
    title: "Delayed messages, soonest first",
    columns: [timeColumn("Due", "due_at"), timeColumn("Published", "published_at"), keyColumn],
    fields: [BODY_FIELD, ...MORE_FIELDS],
    operations: () => [{label: "Remove", route: "remove", done: "removed", denied: lackOfRights(rights, "read", "write"),
                        effect: () => "They are deleted for good, and will not be delivered."}],
    obstacle: () => lackOfRights(rights, "read"),
  });

  async function refresh() {
    rights = await rightsOn(vhost, name);
    await browser.refresh();
  }
  return {title: name, content: browser.content, refresh};
}
