// The list of users.

import {textColumn} from "../../components/columns.js";
import {link} from "../../components/links.js";
import {table} from "../../components/table.js";
import {heading, pill} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {TAG_MEANINGS} from "./tags.js";
import {addUserButton} from "./user_actions.js";

/** @typedef {import("./user_actions.js").User & {vhosts: string[]}} Row */

/** @param {Row} row */
const marksOf = row => row.vhosts.length ? [] : ["no access"];

/** @type {import("../../components/columns.js").Column<Row>[]} */
const COLUMNS = [
  textColumn("Name", row => [row.name, ...marksOf(row)],
             row => [link(["users", row.name], row.name), marksOf(row).map(mark => [" ", pill(mark, "warn")])]),
  textColumn("Tags", row => row.tags, row => row.tags.map(tag => [pill(tag, "blue", TAG_MEANINGS.get(tag)), " "])),
  textColumn("Vhost", row => row.vhosts, row => row.vhosts.join(", ")),
  textColumn("Password", row => row.password_hash ? "set" : "none"),
];

/** @returns {import("../../core/view.js").View} */
export function usersView() {
  const list = table({noun: ["user", "users"], columns: COLUMNS, key: row => row.name, sort: "Name"});
  return {
    title: "Users",
    content: [heading("Users", addUserButton()), list.element],
    async refresh() {
      /** @type {[Row[], {user: string, vhost: string}[]]} */
      const [users, permissions] = await Promise.all([get(["users"]), get(["permissions"], {columns: "user,vhost"})]);
      const byUser = Map.groupBy(permissions, each => each.user);
      list.show(users.map(user => ({...user, vhosts: byUser.get(user.name)?.map(each => each.vhost) ?? []})));
    },
  };
}
