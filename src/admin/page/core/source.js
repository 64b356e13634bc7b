// For views that must go on while some of their reads hang or fail.

import {messageOf} from "./format.js";

const WAIT_MS = 400;
const LATE_MS = 5000;

/**
 * @template T
 * @typedef {object} Source
 * @property {T | null} value The last answer. Null before the first, and after a failure.
 * @property {() => string | null} trouble Why the value is missing or old.
 * @property {(onLate: () => void) => Promise<void>} refresh Waits briefly, and never fails. Starts no read
 * while one is under way. `onLate` runs if the read that it starts ends after the wait.
 */

/** @template T @param {() => Promise<T>} read @returns {Source<T>} */
export function source(read) {
  /** @type {Promise<void> | null} */
  let underWay = null;
  /** @type {string | null} */
  let failure = null;
  let askedAt = 0;

  /** @param {() => void} onLate */
  async function ask(onLate) {
    askedAt = Date.now();
    [made.value, failure] = await read().then(value => [value, null], error => [null, messageOf(error)]);
    underWay = null;
    if (Date.now() - askedAt >= WAIT_MS) onLate();
  }

  /** @type {Source<T>} */
  const made = {
    value: null,
    trouble: () => failure ?? (underWay && Date.now() - askedAt > LATE_MS ? "no answer yet" : null),
    refresh: onLate => Promise.race([underWay ??= ask(onLate), new Promise(resolve => setTimeout(resolve, WAIT_MS))]),
  };
  return made;
}
