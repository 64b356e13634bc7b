// The servers, their listeners, and the cluster's name.

import {actionButton} from "../../components/action.js";
import {openForm} from "../../components/form.js";
import {card, facts, heading, note, slot} from "../../components/widgets.js";
import {get, put} from "../../core/api.js";
import {html, update} from "../../core/dom.js";
import {readStatus} from "../../core/outages.js";
import {lackOfTag} from "../../core/session.js";
import {source} from "../../core/source.js";
import {listenerTable, serverTable} from "./tables.js";

async function renameCluster() {
  openForm("Rename the cluster", {
    fields: [{name: "name", label: "Name", value: (await get(["cluster-name"])).name, required: true,
              hint: "Clients see it when they connect, and federation tells brokers apart by it."}],
    submit: "Rename",
    run: ({name}) => put(["cluster-name"], {name}).then(() => `The cluster is now named ${name}.`),
  });
}

/** @returns {import("../../core/view.js").View} */
export function serversView() {
  const [serverList, listenerList, cluster, gaps] = [serverTable(), listenerTable(), slot(), slot()];
  /** @type {import("../../core/source.js").Source<any[]>} */
  const nodes = source(() => get(["nodes"]));
  /** @type {import("../../core/source.js").Source<any[]>} */
  const vhosts = source(() => get(["vhosts"], {columns: "name,node,own_database"}));
  const overview = source(() => get(["overview"]));
  /** @type {import("../../core/outages.js").Status | null} */
  let status = null;

  function draw() {
    if (!status) return;
    const {node: here, servers: all, vhosts_down: down} = status;
    serverList.show(all.map(server => ({
      ...server, isHere: all.length > 1 && server.name === here,
      hasDatabaseDown: down.some(vhost => vhost.node === server.name && vhost.cause === "own_database"),
      figures: nodes.value?.find(node => node.name === server.name) ?? {},
      vhosts: vhosts.value?.filter(vhost => vhost.node === server.name) ?? []})));
    if (overview.value) listenerList.show(overview.value.listeners);
    update(cluster, card("Cluster", facts([
      ["Name", overview.value?.cluster_name ?? "–"],
      ["This page is from", here],
      ["Tells clients that it is", `RabbitMQ ${overview.value?.rabbitmq_version ?? "–"}`]])));
    const trouble = nodes.trouble() ?? vhosts.trouble() ?? overview.trouble();
    update(gaps, trouble && html("p", {class: "warn"}, `Some figures are missing or old: ${trouble}`));
  }

  return {
    title: "Servers",
    content: [
      heading("Servers", actionButton({label: "Rename the cluster", run: renameCluster, denied: lackOfTag("administrator")})),
      gaps, serverList.element,
      note("One server serves each vhost, and the others pass its clients on. If that server fails, another takes over."),
      listenerList.element, cluster],
    async refresh() {
      [status] = await Promise.all([readStatus(), ...[nodes, vhosts, overview].map(each => each.refresh(draw))]);
      draw();
    },
  };
}
