// The form of every view, inline or in a dialog.

import {html, show} from "../core/dom.js";
import {messageOf} from "../core/format.js";
import {onceAtATime, showChange} from "./action.js";
import {ask, isRepeatedClick, openDialog} from "./dialog.js";
import {buildField} from "./fields.js";
import {notify} from "./notices.js";
import {bar} from "./widgets.js";

/** @typedef {import("./fields.js").Field} Field */
/** @typedef {import("./fields.js").Values} Values */
/** @typedef {import("./dialog.js").Question} Question */
/**
 * @typedef {object} FormOptions
 * @property {(Field | false | null)[]} fields
 * @property {import("../core/dom.js").Child} [intro] Goes above the fields.
 * @property {string} submit The button's label.
 * @property {(values: Values) => unknown} run As an action's `run`. Fields that do not apply are left out.
 * @property {(values: Values) => Question | null | Promise<Question | null>} [question] To agree to first.
 * @property {(choices: Values) => void} [onChoice] Runs when a select or a checkbox has changed.
 * @property {boolean} [ignoresEnter] Only the button submits it.
 */
/**
 * @typedef {object} Form
 * @property {HTMLFormElement} element
 * @property {() => Values} choices The values of its selects and checkboxes.
 * @property {(name: string, options: import("./fields.js").Option[]) => void} setOptions
 * @property {(reason: string | null) => void} deny Says why it cannot be submitted, or with null allows it.
 */

/** @param {ReturnType<typeof buildField>[]} fields */
const valuesOf = fields => Object.fromEntries(fields.map(({name, label, control}) => {
  try {
    return [name, control.read()];
  } catch (error) {
    throw new Error(`${label}: ${messageOf(error)}.`, {cause: error});
  }
}));

/** @param {ReturnType<typeof buildField>[]} fields */
const layOut = fields => [...Map.groupBy(fields, field => field.group)].map(([group, members]) => {
  const grid = html("div", {class: "fields"}, members.map(field => field.element));
  return group ? html("details", {}, html("summary", {}, group), grid) : grid;
});

/** @param {FormOptions} options @param {() => void} [close] Of its dialog. @returns {Form} */
export function form({fields: wanted, intro, submit, run, question, onChoice, ignoresEnter}, close) {
  const fields = wanted.flatMap(field => field ? [buildField(field)] : []);
  const choices = () => valuesOf(fields.filter(({type}) => type === "select" || type === "checkbox"));
  const button = html("button", {class: "primary", click: event => isRepeatedClick(event) && event.preventDefault()}, submit);
  const denial = html("span", {class: "faint"});
  const refusal = html("p", {class: "bad refusal", role: "alert"});

  function hideWhatDoesNotApply() {
    const chosen = choices();
    for (const {element, when} of fields) element.hidden = element.disabled = when ? !when(chosen) : false;
    for (const {control} of fields) control.offerFor?.(chosen);
  }

  async function send() {
    show(refusal);
    try {
      const values = valuesOf(fields.filter(({element}) => !element.disabled));
      const asked = await question?.(values);
      if (asked && !await ask(asked)) return;
      const result = await run(values);
      close?.();
      if (typeof result !== "string") return;
      notify(result);
      showChange();
    } catch (error) {
      if (!refusal.isConnected) notify(messageOf(error), "bad");
      show(refusal, messageOf(error));
      refusal.scrollIntoView({block: "nearest"});
    }
  }

  const element = html("form", {
    submit(event) {
      event.preventDefault();
      onceAtATime(button, send);
    },
    keydown(event) {
      if (event.key !== "Enter" || event.target instanceof HTMLTextAreaElement) return;
      if (event.repeat || (ignoresEnter && event.target.matches("input, select"))) event.preventDefault();
    },
    change(event) {
      hideWhatDoesNotApply();
      if (event.target.matches("select[name], [type=checkbox]")) onChoice?.(choices());
    },
  }, intro, layOut(fields), bar(button, close && html("button", {type: "button", click: close}, "Cancel"), denial), refusal);
  hideWhatDoesNotApply();

  return {
    element,
    choices,
    setOptions(name, options) {
      fields.find(field => field.name === name)?.control.setOptions?.(options);
      hideWhatDoesNotApply();
    },
    deny(reason) {
      button.disabled = Boolean(reason);
      show(denial, reason);
    },
  };
}

/** The dialog closes when `run` has succeeded. @param {string} title @param {FormOptions} options */
export function openForm(title, options) {
  const opened = form(options, () => dialog.close());
  const dialog = openDialog(title, opened.element);
  return opened;
}
