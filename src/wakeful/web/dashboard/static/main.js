// Signs in, and keeps the page in step with the daemon for as long as it is in view.

import { takeCode } from "./address.js";
import * as api from "./api.js";
import { drawChat, drawPreview } from "./chat.js";
import { refreshDay } from "./day.js";
import { $, fill, h } from "./dom.js";
import { refreshDrawer } from "./drawer.js";
import { drawNow } from "./now.js";
import { drawSpending } from "./spending.js";
import { drawStanding } from "./standing.js";
import { dated } from "./words.js";

const RETRY_MS = 3000;
// After each look the page rests this many times as long, so a flood leaves the daemon its time.
const REST = 4;
const LONGEST_REST_MS = 3000;
const rest = (ms) => new Promise((done) => setTimeout(done, ms));
let [stale, looking, stream] = [false, false, null];

async function look() {
  const now = await api.get("now");
  const day = await refreshDay(now);
  $("page").hidden = $("skip").hidden = false;
  $("clock").textContent = dated(now.now);
  $("clock").title = now.timezone;
  $("agents").hidden = now.agents.length < 2;
  fill($("agents"), now.agents, () =>
    now.agents.map((name) => h("option", { selected: name === now.agent }, name)),
  );
  drawNow(now);
  await drawChat(now);
  drawSpending(now, day);
  drawStanding(now);
  await refreshDrawer();
}

async function refresh() {
  stale = true;
  if (looking) return;
  looking = true;
  while (stale && api.signedIn()) {
    stale = false;
    const began = performance.now();
    await look().then(() => report(null), report);
    await rest(Math.min(LONGEST_REST_MS, (performance.now() - began) * REST));
  }
  looking = false;
}

function report(error) {
  if (error && !api.signedIn()) return location.reload();
  const old = $("page").hidden ? "" : " What you see may be out of date.";
  $("trouble").hidden = !error;
  $("trouble").textContent = error ? `${api.explain(error).replace(/\.?$/, ".")}${old}` : "";
}

function follow() {
  stream?.abort();
  const { signal } = (stream = new AbortController());
  keepOpen(signal, () => api.listen(signal).catch((error) => signal.aborted || report(error)));
  // The other stream reports that the daemon cannot be reached.
  keepOpen(signal, () => api.watchPreviews(signal, drawPreview).catch(() => {}));
}

async function keepOpen(signal, read) {
  while (!signal.aborted && !document.hidden && api.signedIn()) {
    await read();
    await rest(RETRY_MS);
  }
}

async function enter(secret, refusal) {
  try {
    if (secret) await api.signIn(secret);
  } catch (error) {
    $("refusal").textContent = [403, 503].includes(error.status) ? error.message : refusal;
  }
  $("door").hidden = api.signedIn();
  $("sign-out").hidden = !api.signedIn();
  if (api.signedIn()) refresh();
  follow();
}

function arrive() {
  const code = takeCode();
  enter(code, "That link was used already, or is too old.");
}

$("door").addEventListener("submit", (event) => {
  event.preventDefault();
  enter($("token").value.trim(), "That is not the control token.");
  $("token").value = "";
});
$("sign-out").addEventListener("click", () => api.signOut().then(() => location.reload()));
$("agents").addEventListener("change", ({ target }) => {
  location.assign(`/?${new URLSearchParams({ agent: target.value })}`);
});
api.news.addEventListener("changed", refresh);
document.addEventListener("visibilitychange", follow);
addEventListener("hashchange", () => location.hash.startsWith("#code=") && arrive());
arrive();
