// Looks for a message by its id in all queues of a vhost.

import {textColumn} from "../../components/columns.js";
import {link} from "../../components/links.js";
import {heading, note, slot} from "../../components/widgets.js";
import {show} from "../../core/dom.js";
import {ownVhosts} from "../../core/session.js";
import {parameter} from "../../core/url.js";
import {messageBrowser} from "./browser.js";
import {stateColumn, timeColumn} from "./columns.js";
import {ID_FIELDS} from "./search.js";
import {listingSource} from "./source.js";

/** The vhost is one of the search's fields. @type {import("./source.js").Source} */
const SOURCE = {
  ...listingSource("", "", []),
  get vhost() {
    return parameter("vhost");
  },
  page: ({vhost, ...ids}, after) => listingSource(vhost, "", ["pgque", "vhosts", vhost, "messages"]).page(ids, after),
};

/** @type {import("./columns.js").Column} */
const queueColumn = textColumn("Queue", ({queue = ""}) => queue, ({queue = ""}) =>
  link(["queues", SOURCE.vhost, queue, "messages"], queue, Object.fromEntries(ID_FIELDS.map(({name}) => [name, parameter(name)]))));

/** @param {string[]} vhosts */
const finder = vhosts => messageBrowser({
  source: SOURCE, title: "Messages", columns: [queueColumn, stateColumn, timeColumn("Published", "published_at")],
  fields: [...ID_FIELDS, {name: "vhost", label: "Vhost", type: "select", options: vhosts}],
  pathOf: ({queue = ""}) => ["pgque", "queues", SOURCE.vhost, queue, "messages"],
  obstacle: ({vhost, ...ids}) => vhost && Object.keys(ids).length ? null : "Give a message id or a correlation id.",
});

/** @returns {import("../../core/view.js").View} */
export function findView() {
  const place = slot();
  /** @type {ReturnType<typeof finder> | undefined} */
  let browser;

  async function refresh() {
    if (!browser) {
      browser = finder(await ownVhosts("read"));
      show(place, browser.content);
    }
    await browser.refresh();
  }
  return {title: "Find a message", refresh, missing: "There is no such vhost.", content: [
    heading("Find a message"), note("This looks in all queues of a vhost that you may read. Follow a queue's link to act on what it finds."), place]};
}
