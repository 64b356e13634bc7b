// The view of one queue or exchange: its name, its controls, and its tabs.

import {get} from "../core/api.js";
import {update} from "../core/dom.js";
import {rightsOn} from "../core/session.js";
import {link} from "./links.js";
import {bar, heading, slot, tabs} from "./widgets.js";

/** @typedef {import("../core/view.js").View} View */
/** @typedef {import("../core/dom.js").Child} Child */
/**
 * @template Item
 * @typedef {object} Kind
 * @property {"queue" | "exchange"} noun
 * @property {[name: string, label: string, view: (vhost: string, name: string) => View, isFor?: (item: Item) => boolean][]} tabs
 * @property {(item: Item, rights: import("../core/session.js").Rights) => Child} controls
 * @property {(item: Item) => Child} marks
 * @property {string} [keys] Those that it needs of the item, if not all.
 */

/** @template Item @param {Kind<Item>} kind @param {{vhost: string, name: string, title: string, tabName: string}} place
 * @returns {View} */
export function objectView(kind, {vhost, name, title, tabName}) {
  const path = [`${kind.noun}s`, vhost, name];
  const [current, , tabView] = kind.tabs.find(([each]) => each === tabName) ?? kind.tabs[0];
  const tab = tabView(vhost, name);
  const [controls, marks, sections] = [slot(), slot(), slot()];

  // The frame comes first: it says that the object has gone, even where the tab's reads fail otherwise.
  async function refresh() {
    const [item, rights] = await Promise.all([get(path, {columns: kind.keys}), rightsOn(vhost, name)]);
    const offered = kind.tabs.filter(([, , , isFor]) => isFor?.(item) ?? true);
    update(controls, kind.controls(item, rights));
    update(marks, kind.marks(item));
    update(sections, tabs(path, offered.map(([each, label]) => [each, label]), current));
    await tab.refresh();
  }

  return {
    title,
    refresh,
    missing: `The vhost "${vhost}" has no ${kind.noun} of this name. It may have been deleted.`,
    content: [heading(title, controls), bar(link([path[0]], `All ${path[0]} in ${vhost}`, {vhost}), marks), sections, tab.content],
  };
}
