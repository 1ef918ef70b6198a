// Signing in and out. Whatever ends the key, in this tab or another, empties the page at once.

import * as api from "../common/api.js";
import { $, h } from "../common/dom.js";

const RETRY_MS = 3000;
const TOKEN = /^[\x20-\x7e]+$/;
// These are copied before anything is drawn into them.
const blanks = [...document.body.children]
  .filter((node) => node.id !== "door")
  .map((node) => [node, node.cloneNode(true)]);
let [entered, emptied, demo] = [false, false, false];

function empty() {
  emptied = true;
  api.forgetAll();
  for (const [node, blank] of blanks) node.replaceWith(blank);
  document.body.classList.remove("stale");
  document.title = "Signed out · Wakeful";
}

async function describeWayIn() {
  ({ demo } = await api.door().catch(() => ({ demo })));
  if (!demo) return;
  const advice = h("p", "This is the demo. Open the link that it printed; that works until it ends.");
  $("door").replaceChildren($("door").querySelector("h1"), advice, $("refusal"));
}

/** Shows the page or the door, whichever the stored key calls for. */
function settle() {
  const inside = api.signedIn();
  // The copies have no listeners, and the scripts still remember what they showed.
  if (inside && emptied) return location.reload();
  if (!inside && entered && !emptied) empty();
  $("door").hidden = inside;
  $("sign-out").hidden = !inside;
  if (!inside) {
    api.forgetAll();
    describeWayIn();
  }
  entered ||= inside;
  api.news.dispatchEvent(new Event("door"));
}

/** Tries a secret, and returns whether Wakeful has judged it. Only then can it be called wrong. */
async function offer(secret, refusal) {
  $("refusal").textContent = "";
  try {
    if (TOKEN.test(secret)) await api.signIn(secret);
    else $("refusal").textContent = refusal;
    return true;
  } catch (error) {
    $("refusal").textContent = error.status === 401 ? refusal : api.explain(error);
    return error.status === 401;
  } finally {
    settle();
  }
}

/** Enters with a link's code, or without one with the key that is stored. */
export async function enter(code) {
  if (!code) return settle();
  while (!(await offer(code, "That link was used already, or is too old.")) && !api.signedIn()) {
    await new Promise((done) => setTimeout(done, RETRY_MS));
  }
}

$("door").addEventListener("submit", async (event) => {
  event.preventDefault();
  const field = $("token");
  if (await offer(field.value.trim(), "That is not the control token.")) field.value = "";
});
$("sign-out").addEventListener("click", async () => {
  if (await api.signOut()) return;
  $("refusal").textContent = "This browser has forgotten its key, but Wakeful could not be told.";
});
api.news.addEventListener("key", settle);
