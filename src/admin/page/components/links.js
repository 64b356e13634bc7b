// Links to the pages of objects.

import {html} from "../core/dom.js";
import {hrefOf} from "../core/url.js";

/** @param {string[]} path @param {import("../core/dom.js").Child} text @param {import("../core/api.js").Query} [query] */
export const link = (path, text, query) => html("a", {href: hrefOf(path, query)}, text);

/** @param {string} vhost @param {string} name @param {string[]} tab */
export const queueLink = (vhost, name, ...tab) => link(["queues", vhost, name, ...tab], name);

/** The default exchange's name is empty. @param {string} name */
export const exchangeLabel = name => name || "(default)";

/** @param {string} vhost @param {string} name */
export const exchangeLink = (vhost, name) => link(["exchanges", vhost, name || "amq.default"], exchangeLabel(name));

/** @param {string} name */
export const connectionLink = name => link(["connections", name], name);
