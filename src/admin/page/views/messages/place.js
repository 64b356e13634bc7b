// The page of a listing, in the URL. The server pages forward only, so earlier cursors are kept there too.

import {parameter, setParameters} from "../../core/url.js";

// Cursors are long. Beyond these, only the way to the first page is left.
const MOST_EARLIER = 40;

export const FIRST_PAGE = {after: null, earlier: null, page: null};

export const currentPlace = () => ({
  after: parameter("after"),
  earlier: parameter("earlier").split(" ").filter(Boolean),
  page: Math.max(1, parseInt(parameter("page"), 10) || (parameter("after") ? 2 : 1)),
});

/** @param {string[]} cursors They end with that of the page to show; none is the first page. @param {number} page */
export function setPlace(cursors, page) {
  setParameters(cursors.length ? {after: cursors.at(-1), earlier: cursors.slice(-MOST_EARLIER - 1, -1).join(" "), page}
    : FIRST_PAGE);
}
