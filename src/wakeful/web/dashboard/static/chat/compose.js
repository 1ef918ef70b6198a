// The field to write in. A draft and an unsent message are in storage, so a reload loses neither.

import { changed, explain, request, signedIn } from "../common/api.js";
import { $, h } from "../common/dom.js";

const STORED = "wakeful.chat.";
// A try is given up after this long, and each further one may take longer.
const PATIENCE_MS = 8000;
const RETRY_MS = 2000;
const LONGEST_RETRY_MS = 30_000;
const TOUCH = matchMedia("(pointer: coarse)");
const newId = () => `w${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;

/** By id. Every try has the same id, so the daemon takes a message once however often it comes. */
const unsent = new Map();
/** Says "changed" when the unsent messages have, and "sent" when the owner has written one. */
export const outgoing = new EventTarget();
const tell = (what = "changed") => outgoing.dispatchEvent(new Event(what));
let [prefix, clockAhead, failures, sending, retry] = [null, 0, 0, null, null];

function store(name, text, storage = localStorage) {
  if (!prefix) return;
  try {
    if (text !== null) storage.setItem(prefix + name, text);
    else storage.removeItem(prefix + name);
  } catch {
    // The storage is full. The text is still on the page, and is sent from there.
  }
}

/**
 * Each tab keeps its own draft, for a reload. The latest of any tab is shared too, for a tab that
 * is opened later, and only the tab that wrote it takes it away.
 */
function keepDraft() {
  if (!prefix) return;
  const [key, text] = [`${prefix}draft`, $("say").value];
  if (text || localStorage.getItem(key) === sessionStorage.getItem(key)) store("draft", text || null);
  store("draft", text, sessionStorage);
}

const storedKeys = (start) => Object.keys(localStorage).filter((key) => key.startsWith(start));

function restore(agent) {
  prefix = `${STORED}${agent}/`;
  const key = `${prefix}draft`;
  $("say").value ||= sessionStorage.getItem(key) ?? localStorage.getItem(key) ?? "";
  keepDraft();
  const kept = storedKeys(`${prefix}unsent/`).map((key) => JSON.parse(localStorage.getItem(key)));
  for (const one of kept.sort((a, b) => a.written - b.written)) unsent.set(one.id, one);
  sendAll();
}

const save = (message) => store(`unsent/${message.id}`, JSON.stringify(message));

function forget(id) {
  store(`unsent/${id}`, null);
  unsent.delete(id);
}

async function send(message) {
  const { id, text, written } = message;
  const body = JSON.stringify({ do: "say", id, text, written_at: written / 1000 });
  const patience = setTimeout(() => sending.abort(), PATIENCE_MS * (failures + 1));
  try {
    await request("act", {}, { method: "POST", body, signal: sending.signal });
    message.taken = true;
    store(`unsent/${id}`, null);
    changed();
  } catch (error) {
    if (![400, 413].includes(error.status)) throw error;
    message.refusal = explain(error);
    if (unsent.has(id)) save(message);
  } finally {
    clearTimeout(patience);
  }
}

/** Sends them one at a time, so that they arrive in the order in which they were written. */
async function sendAll() {
  const next = [...unsent.values()].find((one) => !one.taken && !one.refusal);
  if (!next) failures = 0;
  if (sending || !next || !signedIn()) return;
  clearTimeout(retry);
  sending = new AbortController();
  const failed = await send(next).then(() => false, () => true);
  failures = failed ? failures + 1 : 0;
  sending = null;
  tell();
  if (failed) retry = setTimeout(sendAll, Math.min(LONGEST_RETRY_MS, RETRY_MS * failures));
  else sendAll();
}

function takeBack({ id, text }) {
  forget(id);
  $("say").value = [text, $("say").value].filter(Boolean).join("\n");
  keepDraft();
  $("say").focus();
  tell();
  sendAll();
}

function standing(message) {
  const button = (label, onclick) => h("button.plain", { onclick }, label);
  if (message.taken) return "Sent";
  if (message.refusal) {
    return [h("span.bad", `Not sent. ${message.refusal}`), button("Edit", () => takeBack(message))];
  }
  if (!failures) return "Sending…";
  // A proxy may refuse it for ever, and those after it would wait behind it.
  const giveUp = button("Stop trying", () => takeBack(message));
  return [h("span.bad", "Not sent yet."), button("Try now", sendAll), giveUp];
}

/** Describes each message that is not among `lines` yet: its key, its facts and how to draw it. */
export function unsentLines(lines) {
  for (const { sent_as: id } of lines) if (unsent.has(id)) forget(id);
  return [...unsent.values()].map((one) => [
    `unsent-${one.id}`,
    [one.taken, one.refusal, failures > 0],
    () => h(".line.own.unsent", h(".said", one.text), h(".under", standing(one))),
  ]);
}

/** Returns a function to call once the lines of this look are drawn. */
export function followDaemon(now) {
  clockAhead = Date.parse(now.now) - Date.now();
  if (!prefix) restore(now.agent);
  else if (failures) sendAll();
  // One that was taken long ago, by a try whose answer was lost, is not among the latest lines.
  // The first look may have begun before it was taken, so only the second can tell.
  const taken = [...unsent.values()].filter((one) => one.taken);
  const settled = taken.filter((one) => one.looked);
  for (const one of taken) one.looked = true;
  return () => settled.forEach((one) => forget(one.id));
}

$("compose").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = $("say").value;
  if (!text.trim()) return;
  // The time is the daemon's, so that a "yes" that arrives late answers no later question.
  const message = { id: newId(), text, written: Date.now() + clockAhead };
  unsent.set(message.id, message);
  save(message);
  $("say").value = "";
  keepDraft();
  tell("sent");
  sendAll();
});

$("say").addEventListener("input", keepDraft);
// Another tab has sent the draft that was shared, so this tab's takes its place.
addEventListener("storage", ({ key, newValue }) => {
  if (key === `${prefix}draft` && !newValue && signedIn() && $("say").value) keepDraft();
});
$("say").addEventListener("keydown", (press) => {
  // Safari ends a composition before this event, and then tells it only by the code 229.
  if (press.key !== "Enter" || press.isComposing || press.keyCode === 229) return;
  const wantsNewLine = press.shiftKey || press.altKey || TOUCH.matches;
  if (wantsNewLine && !press.ctrlKey && !press.metaKey) return;
  press.preventDefault();
  $("compose").requestSubmit();
});
// The field keeps the focus, and so a phone keeps its keyboard open.
$("send").addEventListener("mousedown", (press) => press.preventDefault());
addEventListener("online", sendAll);
