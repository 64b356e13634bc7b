// Adding, editing and clearing a table's rows, where one PUT both adds and replaces: permissions and limits.

import {remove} from "../core/api.js";
import {actionButton} from "./action.js";
import {openForm} from "./form.js";

/** @typedef {import("./fields.js").Field} Field */
/**
 * @template Row
 * @typedef {object} Setting
 * @property {(row: Row) => string} subject
 * @property {(row: Row) => string[]} path That clears it.
 * @property {(row?: Row) => Field[]} fields Those that an edit can change.
 * @property {(row: Row) => Promise<Row | undefined>} stored What the server now has in its place.
 * @property {(row: Row) => Promise<string>} save
 * @property {(old: Row) => string} replacing What the question before a replacement says.
 * @property {(row: Row) => import("../core/dom.js").Child} clearing Likewise.
 */

/** The row is made of `given` and the form's values.
 * @template Row @param {string} title @param {Setting<Row>} setting @param {(Field | false)[]} keyFields @param {Partial<Row>} given */
export function openAdding(title, {subject, fields, stored, save, replacing}, keyFields, given) {
  /** @param {import("./fields.js").Values} values */
  const rowOf = values => /** @type {Row} */ ({...given, ...values});
  openForm(title, {
    fields: [...keyFields, ...fields()], submit: "Add", run: values => save(rowOf(values)),
    async question(values) {
      const old = await stored(rowOf(values));
      return old ? {title: `Replace the ${subject(old)}?`, text: replacing(old), confirm: "Replace"} : null;
    },
  });
}

/** @template Row @param {Setting<Row>} setting @param {Row} row */
export function rowButtons(setting, row) {
  const subject = setting.subject(row);

  /** An edit must not give back what was cleared while its form was open. @param {import("./fields.js").Values} values */
  async function change(values) {
    if (!await setting.stored(row)) throw new Error(`The ${subject} no longer exists.`);
    return setting.save({...row, ...values});
  }

  return [
    actionButton({label: "Edit", subject,
                  run: () => openForm(`Edit the ${subject}`, {fields: setting.fields(row), submit: "Save", run: change})}),
    actionButton({
      label: "Clear", subject, tone: "danger",
      question: () => ({title: `Clear the ${subject}?`, text: setting.clearing(row), confirm: "Clear"}),
      run: () => remove(setting.path(row)).then(() => `Cleared the ${subject}.`),
    }),
  ];
}
