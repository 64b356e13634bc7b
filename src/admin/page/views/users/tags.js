// Users' tags: what each allows, and the fields that choose them.

import {commaSeparated} from "../../core/format.js";

export const TAG_MEANINGS = new Map([
  ["management", "Uses this page and the HTTP API, for the vhosts where it has a permission."],
  ["policymaker", "As management, and sets the policies, shovels and federation of those vhosts."],
  ["monitoring", "As management, and sees all connections, the servers and the metrics."],
  ["administrator", "Manages everything, users included. Messages and queues still need permissions."],
  ["impersonator", "Publishes with another user's user_id."],
]);

/** @param {string[]} tags @returns {import("../../components/fields.js").Field[]} */
export const tagFields = tags => [
  ...[...TAG_MEANINGS].map(([name, hint]) => ({name, label: name, hint, value: tags.includes(name), type: /** @type {const} */ ("checkbox")})),
  {name: "otherTags", label: "Other tags", value: tags.filter(tag => !TAG_MEANINGS.has(tag)).join(", "),
   hint: "Labels that allow nothing, with commas between. An AMQP client needs no tag."},
];

/** @param {import("../../components/fields.js").Values} values Of `tagFields`. */
export const tagsOf = values =>
  [...new Set([...[...TAG_MEANINGS.keys()].filter(tag => values[tag]), ...commaSeparated(values.otherTags)])];
