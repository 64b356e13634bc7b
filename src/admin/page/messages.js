// Publishing, peeking, and a queue's dead letters.

import {get, post} from "./api.js";
import {html, show} from "./dom.js";
import {bytes, count} from "./format.js";
import {act, card, field, heading, note, pill} from "./widgets.js";

const SHOWN = 10;

const message = (item, marks, ...buttons) => html("div", {class: "message"},
  html("div", {class: "bar"},
    html("span", {}, html("code", {}, `${item.exchange || "(default)"} → ${item.routing_key}`), " ", marks),
    item.payload_encoding === "base64" && pill("base64"),
    item.truncated && pill("cut short", "warn"),
    html("span", {class: "faint"}, bytes(item.payload_bytes)), buttons),
  html("pre", {class: "payload"}, item.payload),
  html("details", {}, html("summary", {}, "Properties"), html("pre", {}, JSON.stringify(item.properties, null, 2))));

function parseProperties(text) {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The properties are not JSON: ${error.message}`);
  }
}

// `route()` gives [vhost, exchange, routing key]; `fields` are those that it reads.
export function publishForm(route, ...fields) {
  const body = html("textarea", {name: "body", rows: 4});
  const properties = html("textarea", {name: "properties", rows: 1}, '{"delivery_mode": 2, "headers": {}}');
  const button = html("button", {class: "primary"}, "Publish");
  const output = html("output");
  async function publish() {
    const [vhost, exchange, key] = route();
    const {routed} = await post(["exchanges", vhost, exchange || "amq.default", "publish"], {
      routing_key: key, payload: body.value, payload_encoding: "string",
      properties: parseProperties(properties.value)});
    if (!routed) throw new Error("No queue took the message.");
    return "Published.";
  }
  const submit = event => {
    event.preventDefault();
    act(button, output, publish);
  };
  return html("form", {class: "fields", submit}, fields, field("Body", body),
              field("Properties, in JSON", properties), html("div", {class: "bar"}, button, output));
}

export function publishView() {
  const vhost = html("select", {name: "vhost", required: true});
  const exchange = html("input", {name: "exchange", placeholder: "the default exchange"});
  const key = html("input", {name: "key"});
  async function refresh() {
    if (!vhost.length) show(vhost, (await get(["vhosts"])).map(({name}) => html("option", {value: name}, name)));
  }
  return {title: "Publish", refresh, content: [heading("Publish"), card(null, publishForm(
    () => [vhost.value, exchange.value, key.value],
    field("Vhost", vhost), field("Exchange", exchange), field("Routing key", key)))]};
}

export function peekCard(vhost, name) {
  const list = html("div", {id: "peeked"});
  const output = html("output");
  async function peek() {
    const found = await get(["pgque", "queues", vhost, name, "messages"], {count: SHOWN, state: "ready"});
    show(list, found.map(item => message(
      {...item, payload: item.body_text ?? item.body, payload_encoding: item.body_text === null ? "base64" : "string",
       payload_bytes: item.body_bytes, truncated: item.body_truncated},
      item.deliveries > 0 && pill("redelivered"))));
    return found.length ? "" : "No message is ready.";
  }
  return card(null,
    html("div", {class: "bar"}, html("h2", {}, "First messages"), output,
         html("button", {click: event => act(event.target, output, peek)}, "Peek")),
    note(`Shows up to ${SHOWN} ready messages, and changes nothing.`), list);
}

// `follow(total)` reads the letters again if their number has changed.
export function deadLetterCard(vhost, name) {
  const path = ["pgque", "queues", vhost, name, "dead-letters"];
  const list = html("div", {id: "letters"});
  const output = html("output");
  let known = 0;

  async function load(after = 0) {
    const letters = await get(path, {after, count: SHOWN + 1});
    const turn = (label, id) => html("button", {click: event => act(event.target, output, () => load(id))}, label);
    show(list, letters.slice(0, SHOWN).map(letter => message(letter,
      [pill(letter.reason ?? "no reason", "bad"), html("span", {class: "faint"}, ` #${letter.id}, ${letter.time}, ${letter.consumer}`)],
      action("Replay", "replay", {ids: [letter.id]}),
      action("Purge", "purge", {ids: [letter.id]}, "Delete this dead letter for good?"))),
      !letters.length && note("No dead letters."),
      html("div", {class: "bar"}, after > 0 && turn("Oldest", 0),
           letters.length > SHOWN && turn("Newer", letters[SHOWN - 1].id)));
  }

  function action(label, verb, which, question) {
    async function work() {
      const {replayed, purged} = await post([...path, verb], which);
      await load();
      return verb === "replay" ? `Replayed ${count(replayed)}.` : `Purged ${count(purged)}.`;
    }
    return html("button", {click: event => (!question || confirm(question)) && act(event.target, output, work)}, label);
  }

  const element = card(null,
    html("div", {class: "bar"}, html("h2", {}, "Dead letters"), output,
      action("Replay all", "replay", {all: true}, "Send all of this queue's dead letters to it again?"),
      action("Purge all", "purge", {all: true}, "Delete all of this queue's dead letters for good?")), list);
  element.hidden = true;

  async function follow(total) {
    // New letters come last, so they do not disturb someone who is reading a full page.
    if (total < known || (total > known && known <= SHOWN))
      await load().catch(error => {
        if (error.status !== 401) throw error;
        show(list, note(error.message));
      });
    known = total;
    element.hidden &&= total === 0;
  }
  return {element, follow};
}
