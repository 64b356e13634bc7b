// Adding, changing and deleting vhosts.

import {actionButton} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {post, remove} from "../../core/api.js";
import {commaSeparated, counted} from "../../core/format.js";
import {addObject, changeObject, subjectOf} from "../../core/objects.js";
import {lackOfTag} from "../../core/session.js";
import {goTo} from "../../core/url.js";
import {vhostReports} from "./vhost_reads.js";

/** @typedef {import("./vhost_state.js").Vhost} Vhost */

/** @param {Vhost} [vhost] @returns {import("../../components/fields.js").Field[]} */
const settingFields = vhost => [
  {name: "tags", label: "Tags", value: vhost?.tags.join(", "), hint: "Labels of your own, with commas between."},
  {name: "default_queue_type", label: "Default queue type", type: "select", options: ["classic", "quorum", "stream"],
   value: vhost?.default_queue_type, hint: "For durable queues that are declared without a type, also when declared again."},
  {name: "description", label: "Description", type: "textarea", rows: 2, value: vhost?.description},
];

/** @param {import("../../components/fields.js").Values} values */
const settingsOf = ({description, tags, default_queue_type}) => ({description, tags: commaSeparated(tags), default_queue_type});

export const addVhostButton = () => actionButton({
  label: "Add a vhost", tone: "primary", denied: lackOfTag("administrator"),
  run: () => openForm("Add a vhost", {
    fields: [
      {name: "name", label: "Name", required: true, hint: "You get every permission in it."},
      ...settingFields(),
      {name: "hasDatabase", label: "A database of its own", type: "checkbox",
       hint: "For its queues and messages. This can be chosen only now."},
      {name: "database", label: "Connection string", type: "password", required: true, when: ({hasDatabase}) => hasDatabase,
       hint: "As libpq takes it: host=db3 dbname=shop user=broker. It is never shown again."},
    ],
    submit: "Add",
    run: values => addObject(["vhosts", values.name], {...settingsOf(values), database: values.database},
                             subjectOf("vhost", {name: values.name})),
  }),
});

/** @param {Vhost} vhost */
async function deletionQuestion(vhost) {
  const report = (await vhostReports())?.get(vhost.name);
  const contents = report ? `${counted(report.queues, "queue")} and ${counted(report.messages, "message")}`
    : "queues and messages, which cannot be counted now,";
  const fate = vhost.own_database
    ? `Its ${contents} stay in its own database, out of clients' reach. Its permissions, policies and shovels go for good.`
    : `Its ${contents} go for good, as do its exchanges, delayed messages, dead letters, permissions, policies and shovels.`;
  return {title: `Delete the ${subjectOf("vhost", vhost)}?`, confirm: "Delete",
          text: [fate, report && ` This closes ${counted(report.connections, "connection")}.`]};
}

/** @param {Vhost} vhost */
export function vhostButtons(vhost) {
  const path = ["vhosts", vhost.name];
  const protection = [...path, "deletion", "protection"];
  const subject = subjectOf("vhost", vhost);
  return [
    actionButton({label: "Edit", run: () => openForm(`Edit the ${subject}`, {
      fields: settingFields(vhost), submit: "Save", run: values => changeObject(path, () => settingsOf(values), subject)})}),
    actionButton(vhost.protected_from_deletion
      ? {label: "Allow deletion", run: () => remove(protection).then(() => `The ${subject} can be deleted again.`)}
      : {label: "Protect from deletion", run: () => post(protection, {}).then(() => `The ${subject} is protected from deletion.`)}),
    actionButton({
      label: "Delete", tone: "danger", question: () => deletionQuestion(vhost),
      denied: vhost.protected_from_deletion ? `The ${subject} is protected from deletion.` : null,
      async run() {
        await remove(path);
        goTo(["vhosts"]);
        return `Deleted the ${subject}.`;
      },
    }),
  ];
}
