// The limits of all vhosts and users.

import {heading, note} from "../../components/widgets.js";
import {hasTag} from "../../core/session.js";
import {limitTable} from "./limit_table.js";

/** @returns {import("../../core/view.js").View} */
export function limitsView() {
  const parts = [limitTable("vhost"), limitTable("user")];
  return {
    title: "Limits",
    content: [heading("Limits"),
              note("A limit counts over all servers, and refuses what would pass it.",
                   !hasTag(["monitoring", "policymaker"]) && " You see your own, and those of your vhosts."),
              parts.map(part => part.element)],
    refresh: () => Promise.all(parts.map(part => part.refresh())),
  };
}
