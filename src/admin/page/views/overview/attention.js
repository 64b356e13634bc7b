// The list of what needs attention, and of what could not be checked.

import {textColumn, vhostColumn} from "../../components/columns.js";
import {link} from "../../components/links.js";
import {table} from "../../components/table.js";
import {card, note, pill, slot} from "../../components/widgets.js";
import {html, update} from "../../core/dom.js";

/** @typedef {import("./findings.js").Finding} Finding */
/**
 * @typedef {object} Check
 * @property {string} subject
 * @property {Finding[] | null} findings Null until its read has an answer.
 * @property {string | null} trouble
 */

/** @param {Check[]} checks @param {boolean} hasFindings */
function verdict(checks, hasFindings) {
  const failed = checks.filter(check => check.trouble);
  const awaited = checks.filter(check => !check.trouble && !check.findings);
  return [
    !hasFindings && !failed.length && !awaited.length && html("p", {class: "good calm"}, "Nothing needs attention."),
    [...Map.groupBy(failed, check => check.trouble)].map(([trouble, same]) =>
      html("p", {class: "warn"}, `Could not check ${same.map(check => check.subject).join("; ")}: ${trouble}`)),
    awaited.length > 0 && note(`Still checking ${awaited.map(check => check.subject).join("; ")}…`),
  ].flat().filter(Boolean);
}

export function attention() {
  const remarks = slot();
  const list = table({
    title: "Needs attention",
    noun: ["finding", "findings"],
    isPlain: true,
    key: (/** @type {Finding} */ row) => JSON.stringify([row.kind, row.vhost, row.name]),
    columns: [
      textColumn("What", row => row.kind, row => pill(row.kind, row.tone)),
      textColumn("Where", row => row.name, row => row.path ? link(row.path, row.name, row.query) : row.name),
      vhostColumn,
      textColumn("Detail", row => row.detail),
    ],
  });
  list.element.hidden = true;
  list.element.classList.add("attention");

  return {
    content: [list.element, remarks],
    /** @param {Check[]} checks @param {string | null} leftOut What this user's checks never cover. */
    show(checks, leftOut) {
      const findings = checks.flatMap(check => check.findings ?? []).sort((a, b) => a.tone.localeCompare(b.tone));
      const lines = verdict(checks, findings.length > 0);
      list.show(findings, {isNewList: list.element.hidden});
      list.element.hidden = !findings.length;
      update(remarks, (lines.length > 0 || leftOut) && card(null, lines, leftOut && note(leftOut)));
    },
  };
}
