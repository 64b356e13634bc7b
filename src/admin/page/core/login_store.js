// The login is kept for this tab only, and the browser never sends it by itself.

const LOGIN = "pgque-amqp login";
const LOGIN_ID = "pgque-amqp login id";
const REASON = "pgque-amqp logout reason";

/** For Basic authentication, or null. */
export const credentials = () => sessionStorage.getItem(LOGIN);

/** Differs from one login to the next. */
export const loginId = () => sessionStorage.getItem(LOGIN_ID);

/** @param {string} user @param {string} password */
export function keepLogin(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  sessionStorage.setItem(LOGIN, btoa(String.fromCharCode(...bytes)));
  sessionStorage.setItem(LOGIN_ID, loginId() ?? String(Math.random()));
}

export function forgetLogin() {
  sessionStorage.removeItem(LOGIN);
  sessionStorage.removeItem(LOGIN_ID);
}

/** Loading the page afresh drops all that the last user saw. @param {string} reason For the login form. */
export function logOut(reason = "") {
  forgetLogin();
  sessionStorage.setItem(REASON, reason);
  history.replaceState(null, "", location.pathname);
  location.reload();
}

/** Gives it once. */
export function takeLogoutReason() {
  const reason = sessionStorage.getItem(REASON) ?? "";
  sessionStorage.removeItem(REASON);
  return reason;
}
