// The menu, and the choice of view by the address.

import {closeDialogs} from "./components/dialog.js";
import {redrawTables} from "./components/row_hold.js";
import {heading, note} from "./components/widgets.js";
import {html, part, update} from "./core/dom.js";
import {logOut} from "./core/login_store.js";
import {hasTag, lackOfTag, userName} from "./core/session.js";
import {claimAddress, currentPath, hrefOf} from "./core/url.js";
import {refreshNow, showView} from "./core/view.js";
import {watchServer} from "./core/watch.js";
import {MENU} from "./routes.js";

/** @typedef {import("./core/view.js").View} View */

let shownHref = "";

const currentSection = () => currentPath()[0] || "overview";

/** @param {string} title @param {string} text @returns {View} */
const explanation = (title, text) => ({title, content: [heading(title), note(text)], async refresh() {}});

/** @returns {View} */
function viewInUrl() {
  const route = MENU.flatMap(([, routes]) => routes).find(({name}) => name === currentSection());
  if (!route) return explanation("Not found", "The page has no such address.");
  const denied = lackOfTag(route.tag ?? "management");
  if (denied) return explanation(route.label, denied);
  const names = currentPath().slice(1);
  return route.detail && names.length >= Math.max(1, route.detail.length) ? route.detail(...names) : route.view();
}

function drawMenu() {
  update(part("user"), userName());
  update(part("menu"), MENU.map(([title, routes]) => {
    const links = routes.filter(({tag}) => hasTag(tag ?? "management")).map(({name, label}) =>
      html("a", {href: hrefOf([name]), "aria-current": name === currentSection() && "page"}, label));
    return links.length > 0 && [title && html("span", {}, title), links];
  }));
}

function followAddress() {
  claimAddress();
  closeDialogs();
  const href = hrefOf(currentPath());
  if (href === shownHref) {
    redrawTables({evenIfHeld: true});
    refreshNow();
    return;
  }
  shownHref = href;
  drawMenu();
  showView(viewInUrl());
  part("main").focus({preventScroll: true});
  scrollTo(0, 0);
}

export function openShell() {
  part("shell").hidden = false;
  part("logout").addEventListener("click", () => logOut());
  addEventListener("hashchange", followAddress);
  followAddress();
  watchServer(drawMenu);
}
