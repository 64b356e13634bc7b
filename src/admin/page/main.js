// The login.

import {ApiError} from "./core/api.js";
import {part} from "./core/dom.js";
import {messageOf} from "./core/format.js";
import {credentials, forgetLogin, keepLogin, takeLogoutReason} from "./core/login_store.js";
import {loadUser} from "./core/session.js";
import {claimAddress} from "./core/url.js";
import {openShell} from "./shell.js";

const form = /** @type {HTMLFormElement} */ (part("login"));

/** @param {string} reason */
function askForLogin(reason) {
  part("refusal").textContent = reason;
  form.hidden = false;
  form.user.focus();
}

/** @param {unknown} error */
function refusalOf(error) {
  if (!(error instanceof ApiError) || error.status !== 401) return messageOf(error);
  return error.isBadLogin ? "Wrong user or password."
    : "This user may not use the page, which needs the tag management, policymaker, monitoring or administrator.";
}

async function enter() {
  form.inert = true;
  const error = await loadUser().then(() => null, reason => reason);
  form.inert = false;
  if (error) {
    forgetLogin();
    askForLogin(refusalOf(error));
    return;
  }
  form.remove();
  openShell();
}

form.addEventListener("submit", event => {
  event.preventDefault();
  keepLogin(form.user.value, form.password.value);
  enter();
});
// A page that the browser kept for Back may show what an earlier login saw.
addEventListener("pageshow", event => event.persisted && location.reload());
addEventListener("popstate", claimAddress);
claimAddress();

if (credentials()) enter();
else askForLogin(takeLogoutReason());
