// Buttons that change something.

import {html} from "../core/dom.js";
import {messageOf} from "../core/format.js";
import {refreshNow} from "../core/view.js";
import {ask, isRepeatedClick} from "./dialog.js";
import {clearNotice, notify} from "./notices.js";
import {redrawTables} from "./row_hold.js";

/** @typedef {import("./dialog.js").Question} Question */
/**
 * @typedef {object} Action
 * @property {string} label
 * @property {() => unknown} run If it gives a string, or a promise of one, that is shown as its
 * result, and the view is refreshed. What it throws is shown as a refusal.
 * @property {() => Question | Promise<Question>} [question] To agree to first.
 * @property {string | null} [denied] Why the user cannot do this.
 * @property {"primary" | "danger"} [tone]
 * @property {string} [subject] Tells a screen reader which row's button this is.
 */

/** Users expect their own change to show, wherever the pointer is. */
export const showChange = () => refreshNow().then(() => redrawTables({evenIfHeld: true}));

/** Does nothing while `control` is busy with earlier work. @param {Element} control @param {() => Promise<void>} work */
export async function onceAtATime(control, work) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  clearNotice();
  try {
    await work();
  } finally {
    control.ariaBusy = null;
  }
}

/** @param {Action} action */
async function perform({run, question}) {
  try {
    if (question && !await ask(await question())) return;
    const result = await run();
    if (typeof result !== "string") return;
    notify(result);
  } catch (error) {
    notify(messageOf(error), "bad");
  }
  showChange();
}

/** A denied one can still be reached and pressed, and then says why. @param {Action} action */
export function actionButton(action) {
  const {label, denied, tone, subject} = action;
  /** @param {MouseEvent & {currentTarget: Element}} event */
  function click(event) {
    if (denied) notify(denied, "bad");
    else if (!isRepeatedClick(event)) onceAtATime(event.currentTarget, () => perform(action));
  }
  return html("button", {type: "button", class: tone, click, title: denied, "aria-disabled": Boolean(denied),
                         "aria-label": subject && `${label} ${subject}`}, label);
}
