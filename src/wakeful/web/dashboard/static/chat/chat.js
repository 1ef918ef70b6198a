// Draws the owner's conversation, keeps their place in it, and delivers what they have seen.

import { changed, explain, request } from "../common/api.js";
import { followDaemon, outgoing, unsentLines } from "./compose.js";
import { $, empty, fill, h, keyed, toast } from "../common/dom.js";
import { opener } from "../finding/drawer.js";
import { showNeeds } from "../frame/layout.js";
import { follow, hasOlder, lines, loadOlder, markSeen } from "./lines.js";
import { said } from "./markdown.js";
import { control } from "../common/steady.js";
import { drawUnread } from "../frame/unread.js";
import { number, when } from "../common/words.js";

const NEAR_PIXELS = 40;
const LOAD_AHEAD_PIXELS = 200;
const PAGES_AHEAD = 5;
// A message is seen if this much of it is on screen at two glances in a row.
const SEEN_PIXELS = 40;
const GLANCE_MS = 400;
const SEEN_PATIENCE_MS = 10_000;
// A preview that has ended stays this long at most, so that its reply can take its place.
const LINGER_MS = 3000;
const ANSWERS = {
  approved: "Approved. It is about to run.",
  running: "Approved. It is running.",
  done: "Approved.",
  denied: "Denied. Nothing was done.",
};

const log = $("lines");
// A screen reader is told the reply once, and not each state of it.
const sketch = h("", { id: "preview", "aria-hidden": "true", hidden: true });
/** By key: the element of each row of the log, and the facts that it was drawn from. */
let rows = new Map();
let [now, previewed, lingering, loading] = [null, null, null, false];

// The reader's place

let [following, height, arrived] = [true, 0, false];

function notePlace() {
  // A log that was just resized or hidden has not been scrolled by its reader.
  if (!height || log.clientHeight !== height) return;
  following = log.scrollHeight - log.scrollTop - height < NEAR_PIXELS;
}

/** Makes a change. The log stays at its end, or else what is being read stays where it is. */
function keepingPlace(change) {
  notePlace();
  const below = (node) => node.matches(".line") && node.offsetTop + node.offsetHeight > log.scrollTop;
  const anchors = following ? [] : [...log.children].filter(below).slice(0, 2);
  const offsets = anchors.map((node) => node.offsetTop - log.scrollTop);
  change();
  const kept = anchors.findIndex((node) => node.isConnected);
  const top = kept < 0 ? log.scrollTop : anchors[kept].offsetTop - offsets[kept];
  // Setting it stops a flick on a phone, so it is set only when it must be.
  if (following) log.scrollTop = log.scrollHeight;
  else if (top !== log.scrollTop) log.scrollTop = top;
}

/** Scrolls to a line's start, or without one to the end. */
function reveal(node) {
  log.scrollTop = node ? node.offsetTop - NEAR_PIXELS / 2 : log.scrollHeight;
  following = !node;
  notePlace();
}

const showNews = () => reveal(log.querySelector(".unseen.pressing") ?? log.querySelector(".unseen"));

// The lines

function answer({ state }) {
  if (state === "pending") return h("button.plain", { onclick: showNeeds }, "Answer it on its card");
  return h("b", ANSWERS[state] ?? "This question has lapsed. Nothing was done.");
}

function drawLine({ key, view, id, at, kind, text, tree, question, stopped, urgent }) {
  const why = { ...opener(view, id, `chat-${key}`), title: "Show the reasons" };
  const look = view === "event" ? "own" : question?.state === "pending" ? "asking" : kind;
  return h(
    `.line.${["own", "asking", "notice"].includes(look) ? look : ""}.${urgent ? "pressing" : ""}`,
    urgent && h("b.flag", "Urgent"),
    tree ? said(tree) : h(".said", text),
    h(
      ".under",
      h("button.plain.stamp", why, when(at, now.now)),
      question && answer(question),
      stopped && h("b", "Stopped"),
    ),
  );
}

function opening(isEmpty) {
  if (!hasOlder()) return isEmpty ? empty("Nothing has been said here yet.") : h("");
  const button = { "data-key": "chat-older", onclick: () => showOlder().catch(complain) };
  return h("", h("button.plain", button, loading ? "Loading…" : "Earlier messages"));
}

/** Puts these rows in the log. One whose facts are the same stays as it is, selection and all. */
function place(wanted) {
  const [before, focused] = [rows, document.activeElement];
  const wasInLog = log.contains(focused);
  rows = new Map();
  for (const [key, facts, draw] of wanted) {
    const stamp = JSON.stringify(facts);
    rows.set(key, before.get(key)?.stamp === stamp ? before.get(key) : { stamp, node: draw() });
  }
  for (const [key, row] of before) if (rows.get(key) !== row) row.node.remove();
  let next = log.firstChild;
  for (const { node } of rows.values()) {
    if (node === next) next = next.nextSibling;
    else log.insertBefore(node, next);
  }
  if (wasInLog && !focused.isConnected) {
    (keyed(focused.dataset.key, log) ?? log).focus({ preventScroll: true });
  }
}

/** Each turn has a button of its own, so a tap that arrives late cannot stop the next one. */
function drawStop(id) {
  const options = { id: "halt", type: "button", title: `Stop turn ${id}` };
  fill($("stopping"), id, () => id && control("halt", "Stop", { do: "stop", id }, options));
}

function draw() {
  if (!now) return;
  const all = lines();
  const unsent = unsentLines(all);
  const thinking = Boolean(now.chat_turn);
  const waiting = now.waiting_reasons.find((line) => /\d messages?\b/.test(line));
  const working = now.paused ? "Paused. The turn ends what it had begun." : "Thinking…";
  const note = thinking ? working : waiting;
  const isEmpty = !all.length && !unsent.length;
  const day = now.now.slice(0, 10);
  const facts = (line) => [line.version, Boolean(line.tree), line.question, line.stopped, day];
  keepingPlace(() => {
    place([
      ["opening", [hasOlder(), loading, isEmpty], () => opening(isEmpty)],
      ...all.map((line) => [line.key, facts(line), () => drawLine(line)]),
      ["preview", [], () => sketch],
      ...unsent,
      ["note", [note], () => h(thinking ? "p.aside.thinking" : "p.aside", { hidden: !note }, note)],
    ]);
    for (const line of all) rows.get(line.key).node.classList.toggle("unseen", Boolean(line.unseen));
  });
  drawStop(now.chat_turn);
}

const complain = (error) => toast(explain(error));

async function showOlder() {
  loading = true;
  draw();
  // A screen reader would read out all that is added.
  log.ariaLive = "off";
  try {
    await loadOlder();
  } finally {
    loading = false;
    draw();
    setTimeout(() => (log.ariaLive = null), GLANCE_MS);
  }
}

const isNearStart = () => height && log.scrollTop < LOAD_AHEAD_PIXELS;

async function loadAhead() {
  try {
    // A page can be empty, where many messages have gone by other routes.
    for (let n = 0; n < PAGES_AHEAD && isNearStart() && hasOlder() && !loading; n++) await showOlder();
  } catch {
    // The button stays, and says what is wrong when it is pressed.
  }
}

export async function drawChat(latest) {
  drawUnread(latest);
  const settle = followDaemon(latest);
  try {
    await follow(latest);
    settle();
  } finally {
    now = latest;
    if (lingering && !now.turns.some((turn) => turn.id === previewed)) keepingPlace(dropPreview);
    draw();
  }
  if (arrived) return;
  arrived = true;
  showNews();
  loadAhead();
}

// The preview

function dropPreview() {
  clearTimeout(lingering);
  [previewed, lingering] = [null, null];
  sketch.hidden = true;
  sketch.replaceChildren();
}

export function drawPreview(preview) {
  if (!preview) {
    if (previewed === null) return;
    lingering ??= setTimeout(() => keepingPlace(dropPreview), LINGER_MS);
    changed();
    return;
  }
  keepingPlace(() => {
    dropPreview();
    previewed = preview.turn;
    if (preview.tree) sketch.append(h(".line", said(preview.tree)));
    if (preview.activity) sketch.append(h("p.aside", `${preview.activity}…`));
    sketch.hidden = !sketch.hasChildNodes();
  });
}

// What has been seen

let [glanced, delivering] = [[], false];

/** Returns the ids of the unseen messages whose whole text is there, and on screen now. */
function onScreen() {
  if (document.hidden || !height || document.querySelector("dialog[open]")) return [];
  const frame = log.getBoundingClientRect();
  const { offsetTop, height: visible } = visualViewport;
  const [top, bottom] = [Math.max(frame.top, offsetTop), Math.min(frame.bottom, offsetTop + visible)];
  const shows = (line) => {
    const box = rows.get(line.key)?.node.querySelector(".said").getBoundingClientRect();
    if (!box?.height) return false;
    const shown = Math.min(box.bottom, bottom) - Math.max(box.top, top);
    return shown >= Math.min(box.height - 1, SEEN_PIXELS);
  };
  return lines().filter((line) => line.unseen && line.tree && shows(line)).map((line) => line.id);
}

async function deliver(ids) {
  delivering = true;
  const body = JSON.stringify({ do: "seen", text: ids.join(" ") });
  const signal = AbortSignal.timeout(SEEN_PATIENCE_MS);
  try {
    await request("act", {}, { method: "POST", body, signal });
    markSeen(ids);
    now.unread = Math.max(0, now.unread - ids.length);
    draw();
    changed();
  } catch {
    // They stay unseen, and are told again after a rest.
    await new Promise((done) => setTimeout(done, SEEN_PATIENCE_MS / 2));
  }
  delivering = false;
}

function glance() {
  if (!now) return;
  const showing = now.unread ? onScreen() : [];
  const seen = showing.filter((id) => glanced.includes(id));
  glanced = showing;
  if (seen.length && !delivering) deliver(seen);
  const unread = now.unread - showing.length;
  const label = unread > 0 ? `Show ${number(unread)} unread` : "Go to the latest";
  $("jump").hidden = unread <= 0 && following;
  if ($("jump").textContent !== label) $("jump").textContent = label;
}

async function jump() {
  log.focus({ preventScroll: true });
  if (now.unread <= glanced.length) return reveal(null);
  const first = `message-${now.first_unread}`;
  while (!rows.has(first) && hasOlder()) await showOlder();
  showNews();
}

setInterval(glance, GLANCE_MS);
$("jump").addEventListener("click", () => jump().catch(complain));
outgoing.addEventListener("changed", draw);
outgoing.addEventListener("sent", () => {
  reveal(null);
  draw();
});
log.addEventListener("scroll", () => {
  notePlace();
  loadAhead();
});
document.addEventListener("visibilitychange", () => !document.hidden && following && showNews());
new ResizeObserver(() => {
  const wasHidden = !height;
  height = log.clientHeight;
  if (wasHidden) showNews();
  else if (following) reveal(null);
  if (arrived) loadAhead();
}).observe(log);
