// Talks to the daemon. The key is in this origin's storage, which other ports cannot read.

import { toast } from "./dom.js";
import { capital } from "./words.js";

const KEY = "wakeful.key";
export const agent = new URLSearchParams(location.search).get("agent") ?? "";
export const signedIn = () => localStorage.getItem(KEY) !== null;
/** Says "changed" when the page should look again. */
export const news = new EventTarget();
export const changed = () => news.dispatchEvent(new Event("changed"));

async function request(path, query, options = {}, key = localStorage.getItem(KEY)) {
  const url = `/dashboard/${path}?${new URLSearchParams({ agent, ...query })}`;
  const headers = { Authorization: `Bearer ${key}` };
  const response = await fetch(url, { ...options, headers, credentials: "same-origin" });
  if (response.ok) return response;
  if (response.status === 401 && key === localStorage.getItem(KEY)) localStorage.removeItem(KEY);
  const { error } = await response.json().catch(() => ({}));
  const text = capital(error ?? `Wakeful answered ${response.status}`);
  throw Object.assign(new Error(text), { status: response.status });
}

export const get = async (view, query) => (await request(view, query)).json();
export const explain = (error) => (error.status ? error.message : "Wakeful cannot be reached.");

/** Shows the answer, and returns whether the action was taken. */
export async function act(action, tell = toast) {
  try {
    const response = await request("act", {}, { method: "POST", body: JSON.stringify(action) });
    const { answer } = await response.json();
    if (answer) tell(answer);
    changed();
    return true;
  } catch (error) {
    tell(explain(error));
    return false;
  }
}

export async function signIn(secret) {
  const response = await request("sign-in", {}, { method: "POST" }, secret);
  localStorage.setItem(KEY, (await response.json()).key);
}

export async function signOut() {
  await request("sign-out", {}, { method: "POST" }).catch(() => {});
  localStorage.removeItem(KEY);
}

/** Passes the daemon's beats on, until the stream ends or `signal` stops it. */
export async function listen(signal) {
  const reader = (await request("changes", {}, { signal })).body.getReader();
  while (!(await reader.read()).done) changed();
}

/** Passes each preview of the chat to `show`, and null when it has gone or the stream has ended. */
export async function watchPreviews(signal, show) {
  try {
    const { body } = await request("previews", {}, { signal });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const frames = (rest + read.value).split("\n\n");
      rest = frames.pop();
      const latest = frames.findLast((frame) => frame.startsWith("data:"));
      if (latest) show(JSON.parse(latest.slice("data:".length)));
    }
  } finally {
    show(null);
  }
}

// The chat sends without a toast, and tries again by itself.
export { request };
