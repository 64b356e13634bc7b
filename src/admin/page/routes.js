// The sections of the page, in the order of the menu.

/** @typedef {import("./core/view.js").View} View */
/**
 * @typedef {object} Route
 * @property {string} name The first name in the address.
 * @property {string} label
 * @property {import("./core/session.js").Tag} [tag] Without it, the section is left out of the menu.
 * @property {() => View} view
 * @property {(...names: string[]) => View} [detail] For an address with further names. Give
 * one that may be left out a default.
 */

// Overview

// Queues, exchanges and bindings

// Messages

// Clients

// Administration

/** @type {[title: string, routes: Route[]][]} */
export const MENU = [
  ["", [
    // overview
  ]],
  ["Messages", [
    // queues, exchanges, bindings

    // dead-letters

    // publish
  ]],
  ["Clients", [
    // connections, channels, consumers

    // subscribers
  ]],
  ["Administration", [
    // users, vhosts, policies, limits, shovels, federation, definitions

    // servers
  ]],
];
