// A table's filter, order and page, which live in the URL, and the controls that set them.

import {html, update} from "../core/dom.js";
import {count} from "../core/format.js";
import {parameter, setParameters} from "../core/url.js";

/** @typedef {{filter: string, exact: boolean, vhost: string, sort: string, page: number}} Choice
 * `sort` is a column's title, after a "-" if descending. */

/** @param {string | undefined} id @param {string} usualSort @param {() => void} onChange */
export function tableControls(id, usualSort, onChange) {
  /** @param {string} name */
  const inUrl = name => id ? `${id}.${name}` : name;

  /** @returns {Choice} */
  const choice = () => ({
    filter: parameter(inUrl("filter")),
    exact: Boolean(parameter(inUrl("exact"))),
    vhost: parameter(inUrl("vhost")),
    sort: parameter(inUrl("sort")) || usualSort,
    page: Math.max(1, parseInt(parameter(inUrl("page")), 10) || 1),
  });

  /** Any other change goes back to the first page. @param {Partial<Choice>} changes @param {boolean} replaces */
  function choose(changes, replaces = false) {
    const named = Object.entries({page: null, ...changes}).map(([name, value]) => [inUrl(name), value]);
    setParameters(Object.fromEntries(named), {replaces});
    onChange();
  }

  // One filter is one step for Back, however many keys it took.
  const filter = html("input", {type: "search", placeholder: "Filter", "aria-label": "Filter",
                                input: event => choose({filter: event.target.value}, Boolean(choice().filter))});
  const exact = html("input", {type: "checkbox", change: event => choose({exact: event.target.checked})});
  const vhost = html("select", {"aria-label": "Vhost", hidden: true, change: event => choose({vhost: event.target.value})});

  /** @param {string[]} vhosts Those that the rows have. */
  function drawFilters(vhosts) {
    const chosen = choice();
    if (filter.value !== chosen.filter) filter.value = chosen.filter;
    exact.checked = chosen.exact;
    const names = [...new Set([...vhosts, chosen.vhost])].filter(Boolean).sort();
    vhost.hidden = !names.length;
    update(vhost, ["", ...names].map(name =>
      html("option", {value: name, selected: name === chosen.vhost, "data-key": name}, name || "All vhosts")));
  }

  /** @param {number} page @param {number} pages */
  function pager(page, pages) {
    /** @param {string} label @param {number} wanted */
    const turn = (label, wanted) => html("button", {
      "aria-disabled": wanted === page, click: () => wanted !== page && choose({page: wanted})}, label);
    return pages > 1 && [turn("First", 1), turn("Previous", Math.max(1, page - 1)),
                         turn("Next", Math.min(pages, page + 1)), turn("Last", pages),
                         html("span", {class: "faint"}, `Page ${count(page)} of ${count(pages)}`)];
  }

  return {choice, choose, drawFilters, pager,
          filters: [filter, html("label", {class: "check"}, exact, "Exact"), vhost]};
}
