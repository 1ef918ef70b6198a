// Signs in, and keeps the page in step with the daemon for as long as it is in view.

import { listDrawn } from "./finding/activity.js";
import { place, takeCode } from "./common/address.js";
import * as api from "./common/api.js";
import { drawChat, drawPreview } from "./chat/chat.js";
import { drawClock } from "./frame/clock.js";
import { follow } from "./frame/connection.js";
import { refreshDay } from "./overview/day.js";
import { $, fill, h } from "./common/dom.js";
import { enter } from "./frame/door.js";
import { refreshDrawer } from "./finding/drawer.js";
import { drawNow, drawUnknown } from "./overview/now.js";
import { restoreScrolling } from "./frame/scrolling.js";
import { drawSpending } from "./overview/spending.js";
import { drawStanding } from "./overview/standing.js";
import { setPresent } from "./common/words.js";

// After each look the page rests this many times as long, so a flood leaves the daemon its time.
const REST = 4;
const LONGEST_REST_MS = 3000;
const rest = (ms) => new Promise((done) => setTimeout(done, ms));
let [stale, looking, failure] = [false, false, null];

async function look() {
  const now = await api.get("now");
  setPresent(now.now);
  const day = await refreshDay(now);
  if (!api.signedIn()) return;
  $("page").hidden = $("skip").hidden = false;
  drawClock(now);
  $("agents").hidden = now.agents.length < 2;
  fill($("agents"), now.agents, () =>
    now.agents.map((name) => h("option", { selected: name === now.agent }, name)),
  );
  drawNow(now);
  await drawChat(now);
  drawSpending(now, day);
  drawStanding(now);
  restoreScrolling(listDrawn);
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

/** Says why the page is out of date and greys it, or with null that it is not. */
function showTrouble(text) {
  if (!api.signedIn()) return;
  const old = $("page").hidden ? "" : " What you see may be out of date.";
  const line = text ? text.replace(/\.?$/, ".") + old : "";
  // A screen reader would read it out again each time that it is set.
  if ($("trouble").textContent !== line) $("trouble").textContent = line;
  $("trouble").hidden = !text;
  document.body.classList.toggle("stale", Boolean(text));
  if (text) drawUnknown();
}

function report(error) {
  failure = error;
  if (!error || error.status || error.lost) return showTrouble(error && api.explain(error));
  showTrouble("This page has failed to draw. Try reloading it.");
  reportError(error);
}

/** Right after the page has come into view, a silence is only its own. */
function fellSilent({ checking }) {
  if (!checking && !failure) showTrouble("Wakeful cannot be reached: it does not answer.");
  else if ($("trouble").hidden) showTrouble("Reconnecting.");
  refresh();
}

function connect() {
  refresh();
  follow(drawPreview, fellSilent);
}

function arrive() {
  enter(takeCode());
}

$("agents").addEventListener("change", ({ target }) => {
  // The view stays. The rest of the address names what only this agent has.
  const view = place().show === "chat" ? "#show=chat" : "";
  location.assign(`/?${new URLSearchParams({ agent: target.value })}${view}`);
});
api.news.addEventListener("changed", refresh);
api.news.addEventListener("door", connect);
document.addEventListener("visibilitychange", () => follow(drawPreview, fellSilent));
addEventListener("hashchange", () => location.hash.startsWith("#code=") && arrive());
arrive();
