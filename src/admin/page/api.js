// The HTTP API. The login is kept for this tab only, and the browser never sends it by itself.

const KEY = "pgque-amqp login";

export const isLoggedIn = () => sessionStorage.getItem(KEY) !== null;
export const forgetLogin = () => sessionStorage.removeItem(KEY);

export function keepLogin(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  sessionStorage.setItem(KEY, btoa(String.fromCharCode(...bytes)));
}

async function request(method, path, query, body) {
  if (path.some(name => name === "." || name === ".."))
    throw new Error("A browser cannot put the names . and .. in a URL.");
  const url = `api/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(query)}`;
  const reply = await fetch(url, {
    method,
    body: JSON.stringify(body),
    credentials: "omit",
    headers: {"Authorization": `Basic ${sessionStorage.getItem(KEY)}`, "Content-Type": "application/json"},
  }).catch(() => { throw new Error("The server does not answer."); });
  const answer = await reply.json().catch(() => null);
  if (reply.ok) return answer;
  throw Object.assign(new Error(answer?.reason ?? `${reply.status} ${reply.statusText}`),
                      {status: reply.status, isBadLogin: reply.headers.has("WWW-Authenticate")});
}

export const get = (path, query = {}) => request("GET", path, query);
export const post = (path, body) => request("POST", path, {}, body);

// For `catch`: turns a refusal with this status into null.
export const nullOn = status => error => {
  if (error.status !== status || error.isBadLogin) throw error;
  return null;
};
