// The result of the last action, in a corner of the window.

import {html, part, show} from "../core/dom.js";

const SUCCESS_MS = 8000;

let timer = 0;

export function clearNotice() {
  clearTimeout(timer);
  show(part("notice"));
}

/** A failure stays until it is dismissed, or the next action begins. @param {string} text @param {"good" | "bad"} tone */
export function notify(text, tone = "good") {
  clearNotice();
  show(part("notice"), html("p", {class: tone}, html("span", {}, text),
                            html("button", {click: clearNotice, "aria-label": "Dismiss"}, "×")));
  if (tone === "good") timer = setTimeout(clearNotice, SUCCESS_MS);
}
