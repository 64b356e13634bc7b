// A page of messages with its search, its pager, and the operations on the selection or on all.

import {actionButton} from "../../components/action.js";
import {table} from "../../components/table.js";
import {bar, note} from "../../components/widgets.js";
import {ApiError} from "../../core/api.js";
import {html, update} from "../../core/dom.js";
import {count} from "../../core/format.js";
import {refreshNow} from "../../core/view.js";
import {messageColumns} from "./columns.js";
import {messageDetails, openReader} from "./details.js";
import {operationButton} from "./operations.js";
import {currentPlace, setPlace} from "./place.js";
import {searchCard} from "./search.js";
import {PAGE_SIZE, itemOf} from "./source.js";

// A search that takes longer is not repeated by the refresh, as it reads much of the queue.
const SLOW_MS = 1000;

/** @typedef {import("./message.js").Message} Message */
/** @typedef {import("./source.js").Source} Source */
/** @typedef {import("./source.js").Filter} Filter */
/** @typedef {import("./operations.js").Operation} Operation */
/** @typedef {import("./source.js").Page & {refusal?: string, isError?: boolean}} Page */
/**
 * @typedef {object} BrowserOptions
 * @property {Source} source
 * @property {string} title
 * @property {import("./columns.js").Column[]} columns Those between the id and the body.
 * @property {import("../../components/fields.js").Field[]} [fields] Of the search.
 * @property {(filter: Filter) => Operation[]} [operations]
 * @property {string[]} [inRows] The labels of the operations that each row offers.
 * @property {(message: Message) => string[]} [pathOf] Of its listing, if that is not the source's.
 * @property {(filter: Filter) => string | null} [obstacle] Why there is nothing to ask the server.
 */

/** What is wrong with the search or the user's rights belongs in the list, and not in place of the view.
 * @param {unknown} error @returns {Page} */
function refusedPage(error) {
  if (!(error instanceof ApiError) || error.isBadLogin || ![400, 401, 405].includes(error.status)) throw error;
  return {messages: [], next: null, refusal: `Cannot list them: ${error.message}`, isError: true};
}

/** @param {Source} source @param {string | null} next */
function pager({cursors}, next) {
  const {after, earlier, page} = currentPlace();
  /** @param {string[]} to @param {number} number */
  function go(to, number) {
    setPlace(to, number);
    return refreshNow();
  }
  const isFirst = after ? null : "This is the first page.";
  const isLast = next ? null : "This is the last page.";
  return bar(
    actionButton({label: "First", denied: isFirst, run: () => go([], 1)}),
    actionButton({label: "Previous", run: () => go(earlier, page - 1),
                  denied: isFirst ?? (page > 2 && !earlier.length ? "The address holds no earlier page. Use Back, or First." : null)}),
    actionButton({label: "Next", denied: isLast, run: () => go([...earlier, after, next ?? ""].filter(Boolean), page + 1)}),
    cursors && actionButton({label: "Last", denied: isLast, run: () => cursors().then(all => go(all, all.length + 1))}),
    html("span", {class: "faint"}, `Page ${count(page)}`));
}

/** @param {Source} source @param {Page} page @param {boolean} isSearch */
function remarkOn({noun}, {messages, next, refusal}, isSearch) {
  if (refusal) return refusal;
  if (next && messages.length < PAGE_SIZE) return "The search stopped before the end, so more may match. Next goes on from there.";
  if (messages.length) return null;
  if (currentPlace().after) return `There are no further ${noun[1]}.`;
  return isSearch ? `No ${noun[0]} matches the search.` : `There are no ${noun[1]}.`;
}

/** @param {BrowserOptions} options */
export function messageBrowser({source, title, columns, fields = [], operations, inRows, pathOf = () => source.path, obstacle}) {
  /** The search and the place of the rows that are shown. */
  let shown = "";
  /** @type {Filter} */
  let shownFilter = {};
  /** @type {Date | null} */
  let keptSince = null;
  let turn = 0;

  /** Also drops an answer that is on its way. */
  function outdate() {
    keptSince = null;
    turn++;
  }

  const search = searchCard(fields, () => {
    outdate();
    return refreshNow();
  });
  const offered = () => operations?.(shownFilter).map(operation => ({...operation, onDone: outdate})) ?? [];

  /** @param {Message} message */
  const open = message => openReader(`Id ${message.id}`, messageDetails(source.vhost, message, [...pathOf(message), String(message.id), "body"]));

  /** @param {Message[]} messages */
  const selectionActions = messages => [
    html("span", {class: "faint selected"}, `${count(messages.length)} selected`),
    offered().map(operation => operationButton(source, operation, () => ({items: messages.map(itemOf)}),
                                               {denied: messages.length ? null : `Select some ${source.noun[1]} first.`}))];

  /** @param {Message} message */
  const actions = message => offered().filter(({label}) => inRows?.includes(label)).map(operation =>
    operationButton(source, operation, () => ({items: [itemOf(message)]}), {subject: String(message.id)}));

  const list = table({
    id: "list", title, noun: source.noun, columns: messageColumns(columns, open), isPlain: true, empty: "",
    key: message => JSON.stringify([message.queue, String(message.id)]),
    selectionActions: operations && selectionActions, actions: inRows && actions});
  const footer = html("div", {class: "list-footer"});
  list.element.classList.add("messages");
  list.element.append(footer);

  /** @param {Page} page */
  function drawFooter(page) {
    const filter = shownFilter;
    const isSearch = Object.keys(filter).length > 0;
    const remark = remarkOn(source, page, isSearch);
    const reasons = new Set(offered().flatMap(({denied}) => denied && denied !== remark ? denied : []));
    update(footer,
      html("div", {role: "status"}, remark && html("p", {class: page.isError ? "bad" : page.next ? "warn" : "faint"}, remark),
           keptSince && note(`As found at ${keptSince.toLocaleTimeString()}. A slow search is repeated only when you ask.`)),
      !page.refusal && pager(source, page.next),
      operations && !page.refusal && bar(
        html("span", {class: "faint"}, isSearch ? "All that match:" : "All pages:"),
        offered().map(operation => operationButton(source, operation, () => source.chooseAll(filter), {label: `${operation.label} all`}))),
      [...reasons].map(reason => note(reason)));
  }

  async function refresh() {
    search.follow();
    const [filter, {after}] = [search.filter(), currentPlace()];
    const wanted = JSON.stringify([filter, after]);
    const [mine, start] = [++turn, new Date()];
    if (keptSince && wanted === shown) return;
    const refusal = obstacle?.(filter);
    const page = refusal ? {messages: [], next: null, refusal} : await source.page(filter, after).catch(refusedPage);
    if (mine !== turn) return;
    keptSince = Object.keys(filter).length && Date.now() - start.getTime() > SLOW_MS ? start : null;
    shownFilter = filter;
    list.show(page.messages, {isNewList: wanted !== shown});
    shown = wanted;
    drawFooter(page);
  }

  return {content: [fields.length > 0 && search.element, list.element], refresh};
}
