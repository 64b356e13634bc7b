// Reads that take seconds on a large estate.

const LONGEST_KEPT_MS = 60_000;

/**
 * Callers share one answer, which is kept for ten times as long as it took.
 * @template T @param {() => Promise<T>} read
 * @returns {{get(): Promise<T>, ifQuick(): Promise<T | null>}} `ifQuick` is for views that go on
 * without it: it waits only briefly, and then gives the last answer, or null.
 */
export function sharedRead(read) {
  /** @type {Promise<T>} */
  let asked;
  /** @type {T | null} */
  let latest = null;
  let staleAt = 0;

  function get() {
    if (Date.now() >= staleAt) {
      const start = Date.now();
      staleAt = Infinity;
      asked = read();
      asked.then(answer => {
        latest = answer;
        staleAt = Date.now() + Math.min(LONGEST_KEPT_MS, 10 * (Date.now() - start));
      }, () => {
        latest = null;
        staleAt = 0;
      });
    }
    return asked;
  }

  const ifQuick = () => Promise.race([get().catch(() => {}), new Promise(resolve => setTimeout(resolve, 300))])
    .then(() => latest);
  return {get, ifQuick};
}
