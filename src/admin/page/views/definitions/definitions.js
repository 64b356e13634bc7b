// Export and import of definitions. The page never parses a file, so its bytes pass unchanged.

import {form} from "../../components/form.js";
import {card, download, heading, note, pair, slot} from "../../components/widgets.js";
import {request} from "../../core/api.js";
import {show} from "../../core/dom.js";
import {bytes} from "../../core/format.js";
import {namesOf} from "../vhosts/vhost_reads.js";
import {TRANSFER_SECONDS, check, checkedUpload} from "./import_check.js";

/** @type {import("../../components/fields.js").Option} */
const WHOLE = ["", "The whole broker"];

const exportForm = () => form({
  fields: [{name: "vhost", label: "Export", type: "select", options: [WHOLE],
            hint: "One vhost's file has no users and no permissions."}],
  submit: "Download",
  async run({vhost}) {
    const {body} = await request("GET", vhost ? ["definitions", vhost] : ["definitions"], {seconds: TRANSFER_SECONDS, outlastsView: true});
    const name = ["definitions", vhost && encodeURIComponent(vhost), new Date().toISOString().slice(0, 10)].filter(Boolean).join("-");
    download(body, `${name}.json`);
    return `Exported ${name}.json, of ${bytes(body.size)}.`;
  },
});

/** A copy, so that what is imported is what was checked, even if the file is saved again meanwhile.
 * @param {File} file */
async function contentOf(file) {
  const content = await file.arrayBuffer().catch(() => {
    throw new Error("The file has changed or gone since you chose it. Choose it again.");
  });
  if (new Uint8Array(content).includes(0)) throw new Error("The file has NUL bytes, as UTF-16 does. Save it as UTF-8.");
  return new Blob([content]);
}

/** @param {HTMLElement} result */
const importForm = result => form({
  fields: [
    {name: "file", label: "File", type: "file", required: true},
    {name: "vhost", label: "Import into", type: "select", options: [WHOLE], hint: "Choose a vhost for the export of one vhost."},
    {name: "skips", label: "Leave out what blocks", type: "checkbox", hint: "With all that refers to it."},
  ],
  submit: "Check",
  async run({file, vhost, skips}) {
    show(result);
    const upload = {name: file.name, bytes: await contentOf(file), vhost, skips};
    show(result, checkedUpload(upload, await check(upload), () => show(result)));
    result.querySelector("button")?.focus();
  },
});

/** @returns {import("../../core/view.js").View} */
export function definitionsView() {
  const result = slot();
  const [exporter, importer] = [exportForm(), importForm(result)];
  return {
    title: "Definitions",
    content: [
      heading("Definitions"),
      note("Vhosts, users, permissions, policies, shovels, upstreams, exchanges, queues and bindings, in RabbitMQ's format. No messages."),
      pair(card("Export", note("Keep the file safe: it has password hashes, and the passwords of shovels and upstreams. ",
                               "RabbitMQ takes it, but not the passwords that were set here."), exporter.element),
           card("Import", note("The file is checked first. An import adds and replaces, and deletes nothing."), importer.element)),
      result],
    async refresh() {
      const options = [WHOLE, ...await namesOf("vhosts")];
      for (const each of [exporter, importer]) each.setOptions("vhost", options);
    },
  };
}
