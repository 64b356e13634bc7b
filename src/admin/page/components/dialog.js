// Modal dialogs. The browser keeps the focus inside, closes them on Escape, and gives the focus back.

import {html} from "../core/dom.js";
import {redrawTables} from "./row_hold.js";
import {bar} from "./widgets.js";

/** @typedef {import("../core/dom.js").Child} Child */
/** @typedef {{title: string, text: Child, confirm: string}} Question `confirm` labels the button that agrees. */

/** A double click's second half may land on whatever its first half brought up. @param {MouseEvent} event */
export const isRepeatedClick = event => event.detail > 1;

/** @param {HTMLDialogElement} dialog */
function ignoreOpeningClicks(dialog) {
  let wasClicked = false;
  dialog.addEventListener("click", event => {
    wasClicked ||= !isRepeatedClick(event);
    if (wasClicked) return;
    event.preventDefault();
    event.stopPropagation();
  }, {capture: true});
}

/** @param {string} title @param {Child[]} content */
export function openDialog(title, ...content) {
  const closed = () => {
    dialog.remove();
    redrawTables();
  };
  /** @type {HTMLDialogElement} */
  const dialog = html("dialog", {class: "card", "aria-label": title, close: closed}, html("h2", {}, title), content);
  ignoreOpeningClicks(dialog);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** @param {Question} question @returns {Promise<boolean>} */
export const ask = ({title, text, confirm}) => new Promise(resolve => {
  const dialog = openDialog(title, html("div", {class: "question"}, text), bar(
    html("button", {class: "danger", click: () => dialog.close("yes")}, confirm),
    html("button", {autofocus: true, click: () => dialog.close()}, "Cancel")));
  dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
});
