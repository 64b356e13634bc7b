// The view that publishes to an exchange of the user's choice.

import {form} from "../../components/form.js";
import {exchangeLabel} from "../../components/links.js";
import {card, heading} from "../../components/widgets.js";
import {get, nullOn} from "../../core/api.js";
import {ownVhosts, userName} from "../../core/session.js";
import {refreshNow} from "../../core/view.js";
import {DEFAULT_EXCHANGE, lackOfWrite} from "./form.js";
import {MESSAGE_FIELDS, publish} from "./message.js";

/** @typedef {[value: string, label: string]} Option */

/** @param {string} vhost @returns {Promise<Option[]>} */
async function exchangesOf(vhost) {
  /** @type {{name: string, type: string, internal: boolean}[] | null} */
  const all = await get(["exchanges", vhost], {columns: "name,type,internal", sort: "name"}).catch(nullOn(401, 404));
  return (all ?? []).filter(({internal}) => !internal).map(({name, type}) =>
    [name || DEFAULT_EXCHANGE, name ? `${name} (${type})` : exchangeLabel(name)]);
}

/** @param {Option[]} options @param {string} chosen */
const offers = (options, chosen) => options.some(([value]) => value === chosen);

/** A choice that has gone stays chosen, or the next message would go to another place.
 * @param {Option[]} options @param {string} chosen @returns {Option[]} */
const keeping = (options, chosen) => !chosen || offers(options, chosen) ? options : [[chosen, `${chosen} (gone)`], ...options];

/** @returns {import("../../core/view.js").View} */
function build() {
  let listedVhost = "";
  const {element, choices, setOptions, deny} = form({
    fields: [{name: "vhost", label: "Vhost", type: "select", value: "/"}, {name: "exchange", label: "Exchange", type: "select"},
             {name: "key", label: "Routing key", hint: "For the default exchange, a queue's name."}, ...MESSAGE_FIELDS],
    submit: "Publish", ignoresEnter: true,
    run: values => publish({vhost: values.vhost, exchange: values.exchange, key: values.key}, values),
    onChoice({vhost}) {
      if (vhost !== listedVhost) {
        setOptions("exchange", []);
        deny("Loading…");
      }
      refreshNow();
    },
  });

  /** Fills the lists, and gives the reason why the user cannot publish, or null. */
  async function offerChoices() {
    const vhosts = await ownVhosts("write");
    setOptions("vhost", keeping(vhosts.map(name => [name, name]), choices().vhost));
    const {vhost} = choices();
    if (!vhosts.includes(vhost)) return `${userName()} has no write permission in ${vhost ? "this" : "any"} vhost.`;
    const exchanges = await exchangesOf(vhost);
    if (vhost !== choices().vhost) return "Loading…";
    listedVhost = vhost;
    setOptions("exchange", keeping(exchanges, choices().exchange));
    const {exchange} = choices();
    return offers(exchanges, exchange) ? lackOfWrite(vhost, exchange) : "This exchange no longer exists.";
  }

  deny("Loading…");
  return {title: "Publish", content: [heading("Publish"), card(null, element)], refresh: () => offerChoices().then(deny)};
}

/** It is built once, and so keeps what was typed until the logout. @type {import("../../core/view.js").View | undefined} */
let view;

export const publishView = () => view ??= build();
