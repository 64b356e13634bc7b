// The permissions and topic permissions of one user or one vhost.

import {actionButton} from "../../components/action.js";
import {textColumn} from "../../components/columns.js";
import {link} from "../../components/links.js";
import {openAdding, rowButtons} from "../../components/setting.js";
import {table} from "../../components/table.js";
import {bar, note} from "../../components/widgets.js";
import {get, nullOn, put} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {userName} from "../../core/session.js";
import {namesOf} from "../vhosts/vhost_reads.js";

/** @typedef {Record<string, string>} Grant Its `vhost`, `user` and patterns, and for topics its `exchange`. */
/** @typedef {{user: string} | {vhost: string}} Holder */
/**
 * @typedef {object} Kind
 * @property {string} route
 * @property {string} noun
 * @property {string} title
 * @property {boolean} hasExchange
 * @property {[name: string, label: string, hint: string][]} patterns
 * @property {string} empty
 * @property {string} loss What clearing one does.
 */

/** @type {Kind[]} */
const KINDS = [
  {route: "permissions", noun: "permission", title: "Permissions", hasExchange: false,
   patterns: [["configure", "Configure", "Queues and exchanges to declare and delete."],
              ["write", "Write", "Exchanges to publish to, and what to bind."],
              ["read", "Read", "Queues to consume and purge, and exchanges to bind to."]],
   empty: "None. A user enters a vhost only with a permission there.",
   loss: "The user can no longer enter the vhost. Running consumers go on."},
  {route: "topic-permissions", noun: "topic permission", title: "Topic permissions", hasExchange: true,
   patterns: [["write", "Write", "Routing keys to publish with. {username} and {vhost} stand for those names."],
              ["read", "Read", "Keys to bind with."]],
   empty: "None, so every routing key is allowed.",
   loss: "The user may then use every routing key on that exchange."},
];

/** @param {Kind} kind @returns {import("../../components/setting.js").Setting<Grant>} */
function settingOf({route, noun, hasExchange, patterns, loss}) {
  /** @param {Grant} grant */
  const subject = ({user, vhost, exchange}) =>
    `${noun} of "${user}"${hasExchange ? ` on the exchange "${exchange}"` : ""} in vhost "${vhost}"`;
  return {
    subject,
    path: ({vhost, user, exchange}) => [route, vhost, user, ...hasExchange ? [exchange] : []],
    fields: grant => patterns.map(([name, label, hint]) => ({name, label, hint, value: grant?.[name] ?? ".*"})),
    stored: async ({vhost, user, exchange}) =>
      [await get([route, vhost, user]).catch(nullOn(404)) ?? []].flat().find(each => each.exchange === exchange),
    save: grant => put([route, grant.vhost, grant.user], grant).then(() => `Set the ${subject(grant)}.`),
    replacing: old => `It is now: ${patterns.map(([name]) => `${name} "${old[name]}"`).join(", ")}.`,
    clearing: grant => [loss, grant.user === userName() && " That user is you."],
  };
}

/** @param {Kind} kind @param {Holder} holder */
async function add(kind, holder) {
  const other = "user" in holder ? {name: "vhost", label: "Vhost", options: await namesOf("vhosts")}
    : {name: "user", label: "User", options: await namesOf("users")};
  openAdding(`Add a ${kind.noun}`, settingOf(kind), [
    {...other, type: "select", required: true},
    kind.hasExchange && {name: "exchange", label: "Topic exchange", required: true, options: ["amq.topic"]}], holder);
}

/** @param {Kind} kind @param {Holder} holder @returns {import("../../components/columns.js").Column<Grant>[]} */
const columnsOf = (kind, holder) => [
  "user" in holder ? textColumn("Vhost", row => row.vhost, row => link(["vhosts", row.vhost], row.vhost))
    : textColumn("User", row => row.user, row => link(["users", row.user], row.user)),
  ...kind.hasExchange ? [textColumn("Exchange", (/** @type {Grant} */ row) => row.exchange)] : [],
  ...kind.patterns.map(([name, label]) => textColumn(label, (/** @type {Grant} */ row) => row[name] || "nothing",
                                                     row => row[name] ? html("code", {}, row[name]) : "nothing")),
];

/** @param {Holder} holder */
export const permissionTables = holder => KINDS.map(kind => {
  const list = table({
    id: kind.route, title: kind.title, noun: [kind.noun, `${kind.noun}s`], empty: kind.empty, columns: columnsOf(kind, holder),
    key: row => JSON.stringify([row.vhost, row.user, row.exchange]), actions: row => rowButtons(settingOf(kind), row)});
  list.element.append(bar(actionButton({label: `Add a ${kind.noun}`, run: () => add(kind, holder)}),
                          note("A pattern is a regular expression, which matches anywhere unless it has ^ and $. An empty one allows nothing.")));
  const path = "user" in holder ? ["users", holder.user] : ["vhosts", holder.vhost];
  return {element: list.element, refresh: async () => list.show(await get([...path, kind.route]))};
});
