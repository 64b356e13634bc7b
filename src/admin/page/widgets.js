// The parts that views are made of.

import {get} from "./api.js";
import {html, update} from "./dom.js";

const PAGE_SIZE = 50;

export const pill = (text, tone = "faint") => html("span", {class: `pill ${tone}`}, text);
export const note = text => html("p", {class: "faint"}, text);
export const heading = (title, ...rest) => html("div", {class: "bar"}, html("h1", {}, title), rest);
export const field = (label, control) => html("label", {}, label, control);

export const card = (title, ...content) =>
  html("section", {class: "card"}, title && html("h2", {}, title), content);

export const queueLink = (vhost, name) =>
  html("a", {href: `#/queues/${encodeURIComponent(vhost)}/${encodeURIComponent(name)}`}, name);

// Each item is [label, value, tone].
export const tiles = items => html("div", {class: "tiles"}, items.map(([label, value, tone]) =>
  html("div", {class: "card"}, html("span", {class: "faint"}, label), html("strong", {class: tone}, value))));

// Each column is [title, the cell for a row, class].
export function table(columns, rows, ifEmpty) {
  if (!rows.length) return note(ifEmpty);
  return html("div", {class: "scroll"}, html("table", {},
    html("thead", {}, html("tr", {}, columns.map(([title, , kind]) => html("th", {class: kind}, title)))),
    html("tbody", {}, rows.map(row =>
      html("tr", {}, columns.map(([, cell, kind]) => html("td", {class: kind}, cell(row))))))));
}

// Runs what a button asks for, once at a time, and writes the outcome to `output`.
export async function act(button, output, work) {
  button.disabled = true;
  try {
    update(output, html("span", {class: "good"}, await work()));
  } catch (error) {
    update(output, html("span", {class: "bad"}, error.message));
  }
  button.disabled = false;
}

// A view of one long list. `load(page, filter)` gives {items, page_count}, and `draw` the table.
export function listView(title, load, draw, remark) {
  let page = 1;
  let latest = 0;
  const turnTo = wanted => {
    page = wanted;
    dispatchEvent(new Event("stale"));
  };
  const filter = html("input", {type: "search", placeholder: "Filter", "aria-label": "Filter", input: () => turnTo(1)});
  const previous = html("button", {click: () => turnTo(page - 1)}, "Previous");
  const next = html("button", {click: () => turnTo(page + 1)}, "Next");
  const place = html("span", {class: "faint"});
  const pager = html("div", {class: "bar", hidden: true}, previous, next, place);
  const body = card();

  async function refresh() {
    const mine = ++latest;
    const found = await load(page, filter.value).catch(error => {
      if (error.status !== 400 || page === 1) throw error;
      return {page_count: 1};
    });
    if (mine !== latest) return;
    if (page > Math.max(1, found.page_count)) return turnTo(1);
    pager.hidden = found.page_count < 2;
    previous.disabled = page === 1;
    next.disabled = page === found.page_count;
    update(place, `Page ${page} of ${found.page_count}`);
    update(body, draw(found.items));
  }
  return {title, refresh, content: [heading(title, filter), body, pager, remark && note(remark)]};
}

export const pagedByServer = path => (page, name) => get(path, {page, page_size: PAGE_SIZE, name});

// `words(item)` gives the texts that the filter looks in.
export const pagedHere = (loadAll, words) => async (page, filter) => {
  const wanted = filter.toLowerCase();
  const items = (await loadAll()).filter(item => words(item).some(word => word.toLowerCase().includes(wanted)));
  return {items: items.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE), page_count: Math.ceil(items.length / PAGE_SIZE)};
};
