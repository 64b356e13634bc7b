// Repeats a read while the tab is in view.

const PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 30_000;

/**
 * The slower `read` is, the longer the pause after it. `done` gets its error, or null, unless a
 * later read has begun.
 * @param {() => Promise<unknown>} read @param {(error: unknown) => void} done
 * @returns {() => Promise<void>} Reads now, and starts the repeating.
 */
export function poll(read, done) {
  let timer = 0;
  let turn = 0;

  async function readNow() {
    clearTimeout(timer);
    if (document.hidden || !turn) return;
    const mine = ++turn;
    const start = Date.now();
    const error = await read().then(() => null, reason => reason);
    if (mine !== turn) return;
    done(error);
    timer = setTimeout(readNow, error ? PAUSE_MS : Math.max(PAUSE_MS, Math.min(LONGEST_PAUSE_MS, 5 * (Date.now() - start))));
  }

  document.addEventListener("visibilitychange", readNow);
  return () => {
    turn++;
    return readNow();
  };
}
