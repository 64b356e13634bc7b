// A definitions file that the server has checked: the findings, and the button that imports it.

import {actionButton} from "../../components/action.js";
import {textColumn, vhostColumn} from "../../components/columns.js";
import {table} from "../../components/table.js";
import {bar, card, facts, pill} from "../../components/widgets.js";
import {post} from "../../core/api.js";
import {html} from "../../core/dom.js";
import {counted} from "../../core/format.js";
import {userName} from "../../core/session.js";

export const TRANSFER_SECONDS = 600;

/** @typedef {{name: string, bytes: Blob, vhost: string, skips: boolean}} Upload An empty `vhost` is the whole broker. */
/** @typedef {{verdict: keyof typeof TONES, kind: string, vhost: string, name: string, note: string}} Finding */
/**
 * @typedef {object} Report
 * @property {Finding[]} findings
 * @property {Finding[]} [skipped]
 * @property {Record<string, number>} added
 * @property {Record<string, number>} replaced
 * @property {string[]} replaced_users
 * @property {string | null} refusal
 */

// The gravest first.
const TONES = /** @type {const} */ ({"blocks": "bad", "left out": "bad", "differs": "warn", "works": "good"});

/** @type {import("../../components/columns.js").Column<Finding & {place: number}>[]} */
const COLUMNS = [
  textColumn("Name", row => row.name),
  textColumn("Verdict", row => row.verdict, row => pill(row.verdict, TONES[row.verdict])),
  textColumn("Kind", row => row.kind),
  vhostColumn,
  {title: "Note", text: row => row.note, isWhole: true},
];

/** @param {string} route @param {Upload} upload */
const send = (route, {bytes, vhost, skips}) =>
  post(vhost ? [route, vhost] : [route], bytes, {query: {"skip-unsupported": skips || null}, seconds: TRANSFER_SECONDS});

/** @param {Upload} upload @returns {Promise<Report>} */
export const check = upload => send("definitions-check", upload);

/** "2 queues, 1 policy". @param {Record<string, number>} counts By the names of the file's lists. */
const countsText = counts => Object.entries(counts).filter(([, count]) => count).map(([list, count]) => {
  const many = list.replace("_", " ");
  return counted(count, many.replace(/ies$/, "y").replace(/s$/, ""), many);
}).join(", ") || "nothing";

/** @param {Report} report */
const effects = report => [
  facts([["Adds", countsText(report.added)], ["Replaces", countsText(report.replaced)],
         report.replaced_users.length > 0 && ["Users replaced", report.replaced_users.join(", ")],
         report.skipped ? ["Leaves out", counted(report.skipped.length, "item")] : null]),
  report.replaced_users.includes(userName()) && html("p", {class: "bad"},
    `It replaces your own user, "${userName()}". If its password or tags differ in the file, you may be locked out.`),
];

/** @param {Report} report */
function findingTable({findings, skipped = []}) {
  const order = Object.keys(TONES);
  const rows = [...skipped.map(each => ({...each, verdict: /** @type {const} */ ("left out")})), ...findings]
    .map((finding, place) => ({...finding, place}))
    .sort((a, b) => order.indexOf(a.verdict) - order.indexOf(b.verdict) || Number(!a.note) - Number(!b.note));
  const list = table({title: "Findings", noun: ["item", "items"], columns: COLUMNS, key: row => String(row.place)});
  list.show(rows);
  return list.element;
}

/** @param {Upload} upload @param {Report} report @param {() => void} onImported */
export function checkedUpload(upload, report, onImported) {
  const subject = `"${upload.name}" into ${upload.vhost ? `vhost "${upload.vhost}"` : "the whole broker"}`;
  const refusal = report.refusal && `It cannot be imported: ${report.refusal.replace(/^nothing was imported(, for|:) /, "")}`;
  const button = actionButton({
    label: "Import", tone: "primary", denied: refusal,
    // The broker may have changed since the check.
    question: async () => ({title: `Import ${subject}?`, text: effects(await check(upload)), confirm: "Import"}),
    async run() {
      await send("definitions", upload);
      onImported();
      return `Imported ${subject}.`;
    },
  });
  return [card(`Checked: ${subject}`, refusal && html("p", {class: "bad"}, refusal), effects(report), bar(button)), findingTable(report)];
}
