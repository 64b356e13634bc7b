// Asks after the server, its databases and the login, apart from the view, whose reads may hang.

import {ApiError} from "./api.js";
import {setBanner} from "./banner.js";
import {part} from "./dom.js";
import {messageOf} from "./format.js";
import {credentials, logOut} from "./login_store.js";
import {outages} from "./outages.js";
import {poll} from "./poll.js";
import {loadUser} from "./session.js";

/** @param {() => void} onUser Runs when the user's tags have been read again. */
export function watchServer(onUser) {
  let answeredAt = new Date();
  let askedWith = credentials();

  async function ask() {
    askedWith = credentials();
    await loadUser();
    answeredAt = new Date();
    onUser();
    setBanner("server", await outages());
  }

  /** @param {unknown} error */
  function done(error) {
    part("shell").classList.toggle("stale", Boolean(error));
    if (!error || askedWith !== credentials()) return;
    if (error instanceof ApiError && error.status === 401)
      logOut(error.isBadLogin ? "You were logged out: your password has changed, or your user was deleted."
        : "You were logged out: your user has lost the management tag.");
    else
      setBanner("server", [`${messageOf(error)} What you see is from ${answeredAt.toLocaleTimeString()}.`]);
  }

  poll(ask, done)();
}
