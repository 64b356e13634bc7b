// Adding, changing and deleting users. A PUT replaces both the tags and the password, so each change
// sends the other as it is stored.

import {actionButton} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {get, nullOn, remove} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {counted} from "../../core/format.js";
import {keepLogin, logOut} from "../../core/login_store.js";
import {addObject, changeObject, subjectOf} from "../../core/objects.js";
import {userName} from "../../core/session.js";
import {goTo} from "../../core/url.js";
import {tagFields, tagsOf} from "./tags.js";

/** @typedef {{name: string, tags: string[], password_hash: string, hashing_algorithm: string}} User */

/** @type {import("../../components/fields.js").Field[]} */
const PASSWORD_FIELDS = [
  {name: "password", label: "Password", type: "password", required: true, when: ({hasNone}) => !hasNone},
  {name: "repeated", label: "Password again", type: "password", required: true, when: ({hasNone}) => !hasNone},
];

/** @param {import("../../components/fields.js").Values} values @returns {string} */
function passwordOf({password, repeated}) {
  if (password !== repeated) throw new Error("The two passwords differ.");
  return password;
}

/** @param {User} user @param {string} consequence */
const warningIfSelf = (user, consequence) =>
  user.name === userName() && html("p", {class: "bad"}, `This is your own user. ${consequence}`);

export const addUserButton = () => actionButton({label: "Add a user", tone: "primary", run: () => openForm("Add a user", {
  fields: [{name: "name", label: "Name", required: true},
           {name: "hasNone", label: "No password", type: "checkbox", hint: "For one who logs in by a TLS certificate."},
           ...PASSWORD_FIELDS, ...tagFields([])],
  submit: "Add",
  async run(values) {
    const {name} = values;
    const added = await addObject(["users", name], {password: passwordOf(values), tags: tagsOf(values)}, subjectOf("user", {name}));
    goTo(["users", name]);
    return `${added} It needs a permission to enter a vhost.`;
  },
})});

/** @param {User} user */
const openTags = user => openForm(`Tags of the ${subjectOf("user", user)}`, {
  fields: tagFields(user.tags),
  submit: "Save",
  question(values) {
    const warning = warningIfSelf(user, "You can no longer manage users, and only another administrator can give the tag back.");
    return warning && !tagsOf(values).includes("administrator")
      ? {title: "Drop your own administrator tag?", text: warning, confirm: "Drop the tag"} : null;
  },
  run: values => changeObject(["users", user.name], stored => ({...stored, tags: tagsOf(values)}), subjectOf("user", user)),
});

/** @param {User} user */
const openPassword = user => openForm(`Password of the ${subjectOf("user", user)}`, {
  fields: PASSWORD_FIELDS,
  submit: "Save",
  async run(values) {
    const password = passwordOf(values);
    await changeObject(["users", user.name], ({tags}) => ({tags, password}), subjectOf("user", user));
    if (user.name === userName()) keepLogin(user.name, password);
    return `Changed the password of "${user.name}". Its open connections go on.`;
  },
});

/** @param {User} user */
const removePasswordButton = user => actionButton({
  label: "Remove the password",
  question: () => ({title: `Remove the password of "${user.name}"?`, confirm: "Remove", text: [
    "No password will log this user in; a TLS certificate still can. Its tags, permissions and open connections stay.",
    warningIfSelf(user, "You will be logged out, and cannot log in to this page again.")]}),
  async run() {
    await changeObject(["users", user.name], ({tags}) => ({tags, password_hash: ""}), subjectOf("user", user));
    if (user.name === userName()) logOut("You removed your own password.");
    return `Removed the password of "${user.name}".`;
  },
});

/** @param {User} user */
async function deletionQuestion(user) {
  const [permissions, connections] = await Promise.all([
    get(["users", user.name, "permissions"]),
    get(["connections", "username", user.name], {columns: "name"}).catch(nullOn(503))]);
  return {title: `Delete the ${subjectOf("user", user)}?`, confirm: "Delete", text: [
    `This removes its permissions in ${counted(permissions.length, "vhost")}, and closes its `,
    connections ? counted(connections.length, "connection") : "connections", ".",
    warningIfSelf(user, "You will be logged out, and cannot log in again.")]};
}

/** @param {User} user */
export const userButtons = user => [
  actionButton({label: "Edit the tags", run: () => openTags(user)}),
  actionButton({label: user.password_hash ? "Change the password" : "Set a password", run: () => openPassword(user)}),
  Boolean(user.password_hash) && removePasswordButton(user),
  actionButton({
    label: "Delete", tone: "danger", question: () => deletionQuestion(user),
    async run() {
      await remove(["users", user.name]);
      if (user.name === userName()) logOut("You deleted your own user.");
      else goTo(["users"]);
      return `Deleted the ${subjectOf("user", user)}.`;
    },
  }),
];
