// The sections of the page, in the order of the menu.

/** @typedef {import("./core/view.js").View} View */
/** @typedef {import("./core/session.js").Tag} Tag */
/**
 * @typedef {object} Route
 * @property {string} name The first name in the address.
 * @property {string} label
 * @property {Tag | Tag[]} [tag] Without it, or any of them, the section is left out of the menu.
 * @property {() => View} view
 * @property {(...names: string[]) => View} [detail] For an address with further names. Give
 * one that may be left out a default.
 */

// Overview
import {overviewView} from "./views/overview/overview.js";
import {serversView} from "./views/servers/list.js";
import {subscribersView} from "./views/subscribers/list.js";

// Queues, exchanges and bindings
import {bindingsView} from "./views/bindings/list.js";
import {exchangesView} from "./views/exchanges/list.js";
import {exchangeView} from "./views/exchanges/page.js";
import {queuesView} from "./views/queues/list.js";
import {queueView} from "./views/queues/page.js";

// Messages
import {deadLettersView} from "./views/messages/dead_letters.js";
import {findView} from "./views/messages/find.js";

// Clients
import {channelView} from "./views/clients/channel.js";
import {channelsView} from "./views/clients/channels.js";
import {connectionView} from "./views/clients/connection.js";
import {connectionsView} from "./views/clients/connections.js";
import {consumersView} from "./views/clients/consumers.js";
import {publishView} from "./views/publish/publish.js";

// Administration
import {definitionsView} from "./views/definitions/definitions.js";
import {federationView} from "./views/federation/federation.js";
import {limitsView} from "./views/limits/limits.js";
import {policiesView} from "./views/policies/policies.js";
import {shovelsView} from "./views/shovels/shovels.js";
import {usersView} from "./views/users/users.js";
import {userView} from "./views/users/user.js";
import {vhostsView} from "./views/vhosts/vhosts.js";
import {vhostView} from "./views/vhosts/vhost.js";

/** @type {[title: string, routes: Route[]][]} */
export const MENU = [
  ["", [
    {name: "overview", label: "Overview", view: overviewView},
  ]],
  ["Messages", [
    {name: "queues", label: "Queues", view: queuesView, detail: queueView},
    {name: "exchanges", label: "Exchanges", view: exchangesView, detail: exchangeView},
    {name: "bindings", label: "Bindings", view: bindingsView},

    {name: "dead-letters", label: "Dead letters", view: deadLettersView},
    {name: "find", label: "Find a message", view: findView},

    {name: "publish", label: "Publish", view: publishView},
  ]],
  ["Clients", [
    {name: "connections", label: "Connections", view: connectionsView, detail: connectionView},
    {name: "channels", label: "Channels", view: channelsView, detail: channelView},
    {name: "consumers", label: "Consumers", view: consumersView},

    {name: "subscribers", label: "SQL subscribers", view: subscribersView},
  ]],
  ["Administration", [
    {name: "users", label: "Users", tag: "administrator", view: usersView, detail: userView},
    {name: "vhosts", label: "Vhosts", view: vhostsView, detail: vhostView},
    {name: "policies", label: "Policies", view: policiesView},
    {name: "limits", label: "Limits", view: limitsView},
    {name: "shovels", label: "Shovels", tag: ["policymaker", "monitoring"], view: shovelsView},
    {name: "federation", label: "Federation", tag: ["policymaker", "monitoring"], view: federationView},
    {name: "definitions", label: "Definitions", tag: "administrator", view: definitionsView},

    {name: "servers", label: "Servers", tag: "monitoring", view: serversView},
  ]],
];
