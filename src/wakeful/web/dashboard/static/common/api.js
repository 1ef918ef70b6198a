// Talks to the daemon. The key is in this origin's storage, which other ports cannot read.

import { toast } from "./dom.js";
import { capital } from "./words.js";

const KEY = "wakeful.key";
const OURS = "wakeful";
export const agent = new URLSearchParams(location.search).get("agent") ?? "";
export const signedIn = () => localStorage.getItem(KEY) !== null;
/** Says "changed" when the page should look again, and "key" when the key has come or gone. */
export const news = new EventTarget();
export const changed = () => news.dispatchEvent(new Event("changed"));

const UNREACHABLE = "Wakeful cannot be reached.";
const PATIENCE_MS = 15000;
// The wall clock, since no other goes on while a phone sleeps.
let heardAt = Date.now();
/** How many milliseconds ago the daemon last answered. */
export const silence = () => Date.now() - heardAt;
const keyChanged = () => news.dispatchEvent(new Event("key"));

/** Throws an error without a `status`, which says that Wakeful itself gave no answer. */
function lost(detail = "") {
  throw Object.assign(new Error(UNREACHABLE + detail), { lost: true });
}

async function request(path, query, options = {}, key = localStorage.getItem(KEY)) {
  const url = `/dashboard/${path}?${new URLSearchParams({ agent, ...query })}`;
  const headers = { Authorization: `Bearer ${key}` };
  const signal = options.signal ?? AbortSignal.timeout(PATIENCE_MS);
  const asked = { ...options, headers, signal, credentials: "same-origin" };
  const response = await fetch(url, asked).catch(() => lost());
  if (response.ok) {
    heardAt = Date.now();
    return response;
  }
  const { status } = response;
  const error = (await response.json().catch(() => null))?.error;
  // Wakeful gives a reason with each refusal, so one without is a proxy's.
  if (typeof error !== "string" && status !== 500) lost(` A proxy answered ${status}.`);
  if (status === 401 && key === localStorage.getItem(KEY)) forgetKey();
  throw Object.assign(new Error(capital(error ?? `Wakeful answered ${status}`)), { status });
}

const json = (response) => response.json().catch(() => lost());

export async function get(view, query) {
  const found = await json(await request(view, query));
  // An answer that was on its way must not fill a page that has been emptied.
  if (!signedIn()) throw Object.assign(new Error("You are signed out."), { status: 401 });
  return found;
}

export const door = async () => json(await request("door"));
export const explain = (error) => (error.status || error.lost ? error.message : UNREACHABLE);

/** Shows the answer, and returns whether the action was taken. */
export async function act(action, tell = toast) {
  try {
    const response = await request("act", {}, { method: "POST", body: JSON.stringify(action) });
    const { answer } = await response.json();
    if (answer) tell(answer);
    changed();
    return true;
  } catch (error) {
    tell(error.status ? explain(error) : `${explain(error)} That may not have been done.`);
    return false;
  }
}

export async function signIn(secret) {
  const response = await request("sign-in", {}, { method: "POST" }, secret);
  localStorage.setItem(KEY, (await json(response)).key);
}

function forgetKey() {
  localStorage.removeItem(KEY);
  keyChanged();
}

/** Removes the key and all else that the page has stored, such as drafts. */
export function forgetAll() {
  for (const storage of [localStorage, sessionStorage]) {
    for (const name of Object.keys(storage)) if (name.startsWith(OURS)) storage.removeItem(name);
  }
}

/** Signs out without waiting for the daemon, and returns whether that has ended the key too. */
export function signOut() {
  const told = request("sign-out", {}, { method: "POST", keepalive: true });
  forgetKey();
  return told.then(
    () => true,
    (error) => error.status === 401,
  );
}

// Another tab has signed in or out, or this page has come back from the browser's history.
addEventListener("storage", ({ key }) => [KEY, null].includes(key) && keyChanged());
addEventListener("pageshow", ({ persisted }) => persisted && keyChanged());

/** Passes the daemon's beats on, until the stream ends or `signal` stops it. */
export async function listen(signal, pulse) {
  const { body } = await request("changes", {}, { signal });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    heardAt = Date.now();
    pulse();
    // A pulse is only a colon and line ends, so any letter belongs to a beat.
    if (/\w/.test(read.value)) changed();
  }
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
