// The banner that says what is down. It comes after the view, so that nothing moves when it appears.

import {html, part, update} from "./dom.js";

/** @type {Record<"server" | "view", string[]>} */
const troubles = {server: [], view: []};

/** @param {keyof typeof troubles} source @param {string[]} sentences They replace that source's last ones. */
export function setBanner(source, sentences) {
  troubles[source] = sentences;
  const all = Object.values(troubles).flat();
  part("banner").hidden = !all.length;
  update(part("banner"), all.map(sentence => html("p", {}, sentence)));
}
