// Federation: its links, which need the monitoring tag, and its upstreams, which need policymaker.

import {textColumn, vhostColumn} from "../../components/columns.js";
import {link} from "../../components/links.js";
import {table} from "../../components/table.js";
import {bar, entries, entryLines, heading, note} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {counted, keyOf} from "../../core/format.js";
import {hasTag} from "../../core/session.js";
import {addParameterButton, deleteParameterButton, editParameterButton, readParameters} from "../parameters/parameter_actions.js";
import {urisOf} from "../parameters/uris.js";
import {linkTable} from "./link_table.js";
import {UPSTREAM, UPSTREAM_SET, memberLines} from "./upstream_components.js";

/** @typedef {import("../parameters/parameter_actions.js").Parameter} Parameter */
/** @typedef {import("../../components/columns.js").Column<Parameter>} Column */

const LOSS = "The queue that an exchange's link has upstream is deleted with its messages, unless resource-cleanup-mode is never.";

/** @param {Parameter} row */
const settingsOf = row => Object.fromEntries(Object.entries(row.value).filter(([key]) => key !== "uri"));

/** @type {Column[]} */
const UPSTREAM_COLUMNS = [
  {title: "URI", text: row => urisOf(row.value.uri), isWhole: true},
  {title: "Settings", text: row => entryLines(settingsOf(row)), cell: row => entries(settingsOf(row)), isWhole: true},
];

/** @type {Column[]} */
const SET_COLUMNS = [{title: "Upstreams", text: row => memberLines(row.value), isWhole: true}];

/** @param {import("../parameters/parameter_actions.js").Component} component @param {string} title
 * @param {Column[]} columns @param {(row: Parameter) => string} consequence Of a deletion. */
function parameterTable(component, title, columns, consequence) {
  const list = table({
    id: component.name, title, noun: [component.noun, `${component.noun}s`], key: keyOf, sort: "Name",
    columns: [textColumn("Name", (/** @type {Parameter} */ row) => row.name), vhostColumn, ...columns],
    actions: row => [editParameterButton(component, row), deleteParameterButton(component, row, `${consequence(row)} ${LOSS}`)]});
  list.element.append(bar(addParameterButton(component)));
  return {element: list.element, refresh: async () => list.show(await readParameters(component))};
}

/** @returns {import("../../core/view.js").View} */
export function federationView() {
  /** @type {import("./link_table.js").Link[] | null} */
  let links = null;
  /** @param {Parameter} row */
  const linksOf = ({vhost, name}) =>
    links ? counted(links.filter(each => each.vhost === vhost && each.upstream === name).length, "link") : "links";
  const linkList = hasTag("monitoring") && linkTable();
  const parts = !hasTag("policymaker") ? [] : [
    parameterTable(UPSTREAM, "Upstreams", UPSTREAM_COLUMNS, row => `This removes its ${linksOf(row)}.`),
    parameterTable(UPSTREAM_SET, "Upstream sets", SET_COLUMNS,
                   row => `What is federated by this set loses its links to ${counted(memberLines(row.value).length, "upstream")}.`),
  ];
  async function refreshLinks() {
    if (linkList) linkList.show(links = await get(["federation-links"]));
  }
  return {
    title: "Federation",
    content: [
      heading("Federation"),
      note("An exchange or queue also gets the messages of another broker, its upstream, once a ", link(["policies"], "policy"), " names that.",
           !linkList && " The links and their states need the monitoring tag.", !parts.length && " The upstreams need the policymaker tag."),
      linkList && linkList.element, parts.map(part => part.element)],
    refresh: () => Promise.all([refreshLinks(), ...parts.map(part => part.refresh())]),
  };
}
