// Shows a message's body, and fetches what its listing left out.

import {actionButton} from "../../components/action.js";
import {bar, download, note} from "../../components/widgets.js";
import {nullOn, request} from "../../core/api.js";
import {html, update} from "../../core/dom.js";
import {bytes, count, messageOf} from "../../core/format.js";
import {hexParts, indented, obstacleToJson, textOf, textParts} from "./body_formats.js";

const FETCHED_AT_ONCE = 1 << 20;
const FETCH_SECONDS = 120;
const FORMATS = ["JSON", "Text", "Hex"];

/** @param {Uint8Array<ArrayBuffer>} content @param {boolean} isWhole */
function readingsOf(content, isWhole) {
  const text = textOf(content);
  const noJson = isWhole ? obstacleToJson(text) : "Only a whole body can be shown as JSON.";
  /** @param {string} format */
  const partsIn = format => format === "Hex" ? hexParts(content)
    : textParts(format === "JSON" ? indented(text ?? "") : text ?? new TextDecoder().decode(content));
  return {content, isWhole, noJson, partsIn, best: !noJson ? "JSON" : text === null ? "Hex" : "Text"};
}

/** @param {import("./message.js").Message} message @param {string[]} path Of the whole body. */
export function bodyView({id, start, size}, path) {
  const element = html("div", {class: "message-body"});
  let body = readingsOf(start, start.length >= size);
  /** @type {string | null} */
  let chosen = null;
  let parts = body.partsIn(body.best);
  let at = 0;
  let failure = "";

  /** @param {string | null} format Null for the best. */
  function choose(format) {
    chosen = format;
    parts = body.partsIn(format ?? body.best);
    turnTo(0);
  }

  async function fetchWhole() {
    if (body.isWhole) return new Blob([body.content]);
    const answer = await request("GET", path, {seconds: FETCH_SECONDS}).catch(nullOn(404));
    if (!answer) throw new Error("The message has gone, so the rest of its body cannot be read.");
    return answer.body;
  }

  /** A notice would be behind the dialog. @param {(whole: Blob) => unknown} use */
  async function withWhole(use) {
    failure = await fetchWhole().then(use).then(() => "", messageOf);
    draw();
  }

  const load = () => withWhole(async whole => {
    body = readingsOf(new Uint8Array(await whole.arrayBuffer()), true);
    choose(chosen);
  });

  /** @param {number} index */
  function turnTo(index) {
    at = Math.max(0, Math.min(index, parts.count - 1));
    draw();
    element.querySelector("pre")?.scrollTo(0, 0);
  }

  /** @param {string} label @param {number} index */
  const turn = (label, index) =>
    html("button", {"aria-disabled": index < 0 || index >= parts.count, click: () => turnTo(index)}, label);

  /** @param {string} format */
  function formatButton(format) {
    const denied = format === "JSON" && body.noJson;
    return html("button", {"aria-pressed": String(format === (chosen ?? body.best)), "aria-disabled": Boolean(denied),
                           title: denied, click: () => denied || choose(format)}, format);
  }

  function draw() {
    update(element,
      bar(html("h2", {}, `Body, ${bytes(size)}`), FORMATS.map(formatButton),
          actionButton({label: "Download", run: () => withWhole(whole => download(whole, `message-${id}.bin`))})),
      size ? html("pre", {tabindex: 0, "aria-label": "Body", class: (chosen ?? body.best) === "Hex" && "hex"}, parts.part(at))
        : note("The body is empty."),
      parts.count > 1 && bar(turn("Previous part", at - 1), turn("Next part", at + 1),
                             note(`Part ${count(at + 1)} of ${count(parts.count)}`)),
      !body.isWhole && bar(actionButton({label: "Load the whole body", run: load}),
                           note(`This is the first ${bytes(start.length)}.`)),
      failure && html("p", {class: "bad", role: "alert"}, failure));
  }

  draw();
  if (!body.isWhole && size <= FETCHED_AT_ONCE) load();
  return element;
}
