// The login, the choice of view, and the loop that keeps it fresh. A view is {title, content, refresh}.

import {forgetLogin, get, isLoggedIn, keepLogin} from "./api.js";
import {html} from "./dom.js";
import {bindings, connections, deadLetters, queues, subscribers} from "./lists.js";
import {publishView} from "./messages.js";
import {overview} from "./overview.js";
import {queueView} from "./queue.js";

const PAUSE_MS = 2000;
const VIEWS = new Map(Object.entries(
  {overview, queues, connections, bindings, subscribers, "dead-letters": deadLetters, publish: publishView}));

const part = id => document.getElementById(id);
let current = null;
let timer;
let turn = 0;

// Loading the page again drops all that the last user saw.
function logOut() {
  forgetLogin();
  location.reload();
}

async function refresh() {
  clearTimeout(timer);
  if (!current || document.hidden) return;
  const mine = ++turn;
  const start = Date.now();
  const error = await current.refresh(current.element).then(() => null, reason => reason);
  if (mine !== turn) return;
  if (error?.isBadLogin) return logOut();
  part("trouble").hidden = !error;
  part("trouble").textContent = error ? `Cannot refresh: ${error.message}` : "";
  timer = setTimeout(refresh, Math.max(PAUSE_MS, Math.min(30_000, 3 * (Date.now() - start))));
}

function placeInUrl() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

function navigate() {
  const [wanted, vhost, name] = placeInUrl();
  const section = VIEWS.has(wanted) ? wanted : "overview";
  current = section === "queues" && name ? queueView(vhost, name) : VIEWS.get(section)();
  current.element = html("div", {id: "view"}, current.content);
  part("view").replaceWith(current.element);
  document.title = `${current.title} · pgque-amqp`;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  refresh();
}

async function enter() {
  try {
    part("user").textContent = (await get(["whoami"])).name;
  } catch (error) {
    forgetLogin();
    part("refusal").textContent = error.isBadLogin ? "Wrong user or password." : error.message;
    part("login").hidden = false;
    return;
  }
  part("login").reset();
  part("login").hidden = true;
  part("shell").hidden = false;
  addEventListener("hashchange", navigate);
  navigate();
}

part("login").addEventListener("submit", event => {
  event.preventDefault();
  const {user, password} = event.target.elements;
  keepLogin(user.value, password.value);
  enter();
});
part("logout").addEventListener("click", logOut);
addEventListener("stale", refresh);
document.addEventListener("visibilitychange", refresh);

if (isLoggedIn()) enter();
else part("login").hidden = false;
