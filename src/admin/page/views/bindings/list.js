// All bindings.

import {heading, note, slot} from "../../components/widgets.js";
import {get} from "../../core/api.js";
import {update} from "../../core/dom.js";
import {lackOfRightAnywhere, ownVhosts} from "../../core/session.js";
import {bindButton} from "./form.js";
import {bindingTable} from "./table.js";

/** @returns {import("../../core/view.js").View} */
export function bindingsView() {
  /** @type {string[]} */
  let writable = [];
  const controls = slot();
  const list = bindingTable("both", {
    denial: ({vhost}) => writable.includes(vhost) ? null : "This needs the write permission in the binding's vhost."});

  async function refresh() {
    /** @type {[import("./binding.js").Binding[], string[]]} */
    const [bindings, vhosts] = await Promise.all([get(["bindings"]), ownVhosts("write")]);
    writable = vhosts;
    update(controls, bindButton("Add a binding", {}, lackOfRightAnywhere(vhosts, "write")));
    list.show(bindings.filter(binding => binding.source));
  }
  return {title: "Bindings", refresh, content: [
    heading("Bindings", controls), list.element, note("Each queue is also bound to the default exchange, by its name.")]};
}
