// A parameter's URIs in a form, one on each line, with their passwords masked by the server.

import {linesOf} from "../../core/format.js";

const MASK = "******";

/** @param {string | string[] | undefined} given */
export const urisOf = given => [given ?? []].flat();

/**
 * A line that was left as it was shown stands for the stored URI. No other gets a stored password, as
 * that could send it to another host.
 * @param {string} text @param {string | string[] | undefined} shown @param {string | string[] | undefined} stored
 */
export function typedUris(text, shown, stored) {
  const masked = urisOf(shown);
  const uris = linesOf(text).map((line, index) => urisOf(stored)[masked[index] === line ? index : masked.indexOf(line)] ?? line);
  if (uris.some(uri => uri.includes(MASK)))
    throw new Error(`Type the password in place of ${MASK}. A stored one is kept only if its URI is unchanged, ` +
                    "and only for an administrator or the user who set it.");
  return uris.length === 1 && !Array.isArray(stored) ? uris[0] : uris;
}
