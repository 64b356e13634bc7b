// Adding, changing and deleting the runtime parameters behind shovels and federation.

import {actionButton} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {get, remove} from "../../core/api.js";
import {addObject, changeObject, subjectOf} from "../../core/objects.js";
import {lackOfTag} from "../../core/session.js";
import {parameter as inAddress} from "../../core/url.js";
import {vhostField} from "../vhosts/vhost_reads.js";

/** @typedef {{vhost: string, name: string, value: any}} Parameter */
/**
 * @typedef {object} Component
 * @property {string} name
 * @property {string} noun
 * @property {string} adding The label of the button that adds one.
 * @property {(shown?: any) => import("../../components/fields.js").Field[]} fields
 * @property {(values: import("../../components/fields.js").Values, shown?: any, stored?: any) => unknown} valueOf
 * `shown` is the old value with its passwords masked, and `stored` has those that the user may read.
 */

const MASKED = {"mask-passwords": true};

/** With their passwords masked. @param {Component} component @returns {Promise<Parameter[]>} */
export const readParameters = component => get(["parameters", component.name], MASKED);

/** @param {Component} component @param {{vhost: string, name: string}} item */
const pathOf = (component, {vhost, name}) => ["parameters", component.name, vhost, name];

/** @param {Component} component @param {"primary"} [tone] */
export const addParameterButton = (component, tone) => actionButton({
  label: component.adding, tone, denied: lackOfTag("policymaker"),
  run: async () => openForm(component.adding, {
    fields: [await vhostField(inAddress("vhost")), {name: "name", label: "Name", required: true}, ...component.fields()],
    submit: "Add",
    run: ({vhost, name, ...values}) =>
      addObject(pathOf(component, {vhost, name}), {value: component.valueOf(values)}, subjectOf(component.noun, {vhost, name})),
  }),
});

/** @param {Component} component @param {{vhost: string, name: string}} item */
export function editParameterButton(component, item) {
  const path = pathOf(component, item);
  const subject = subjectOf(component.noun, item);
  return actionButton({label: "Edit", subject, async run() {
    const [shown, stored] = await Promise.all([get(path, MASKED), get(path)]);
    openForm(`Edit the ${subject}`, {
      fields: component.fields(shown.value), submit: "Save",
      run: values => changeObject(path, () => ({value: component.valueOf(values, shown.value, stored.value)}), subject),
    });
  }});
}

/** @param {Component} component @param {Parameter} item @param {string} consequence */
export function deleteParameterButton(component, item, consequence) {
  const subject = subjectOf(component.noun, item);
  return actionButton({
    label: "Delete", subject, tone: "danger",
    denied: item.value?.internal === true ? `The ${subject} is internal: the program that made it deletes it.` : null,
    question: () => ({title: `Delete the ${subject}?`, text: consequence, confirm: "Delete"}),
    run: () => remove(pathOf(component, item)).then(() => `Deleted the ${subject}.`),
  });
}
