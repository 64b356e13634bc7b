// The page of one user.

import {bar, card, facts, heading, pill, slot} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {html, update} from "../../core/dom.js";
import {limitTable} from "../limits/limit_table.js";
import {permissionTables} from "../permissions/permission_tables.js";
import {TAG_MEANINGS} from "./tags.js";
import {userButtons} from "./user_actions.js";

/** @param {import("./user_actions.js").User} user */
function passwordText({password_hash, hashing_algorithm}) {
  if (!password_hash) return "None. Only a TLS certificate can log it in.";
  return hashing_algorithm.startsWith("rabbit_")
    ? "Set, with RabbitMQ's hash, which is quick to guess from a stolen dump. Setting it again gives it a slow one." : "Set";
}

/** @param {string[]} tags */
const tagLines = tags => tags.length
  ? tags.map(tag => html("div", {}, pill(tag, "blue"), " ", TAG_MEANINGS.get(tag) ?? "A label, which allows nothing."))
  : "None. It can use AMQP, but not this page or the HTTP API.";

/** @param {string} name @returns {import("../../core/view.js").View} */
export function userView(name) {
  const about = slot();
  const parts = [...permissionTables({user: name}), limitTable("user", name)];
  return {
    title: `User ${name}`,
    missing: "This user does not exist, or no longer does.",
    content: [heading(`User ${name}`), about, parts.map(part => part.element)],
    async refresh() {
      const [user] = await Promise.all([get(["users", name]), ...parts.map(part => part.refresh())]);
      update(about, card(null, facts([["Tags", tagLines(user.tags)], ["Password", passwordText(user)]]), bar(userButtons(user))));
    },
  };
}
