// The owner's conversation.

import { act, changed } from "./api.js";
import { $, empty, fill, h } from "./dom.js";
import { opener } from "./drawer.js";
import "./layout.js";
import { when } from "./words.js";

const NEAR_PIXELS = 40;
// A preview that has ended stays this long at most, so that its reply can take its place.
const LINGER_MS = 1000;
const newId = () => `w${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;
// The same text sent again keeps its id, so a lost answer cannot double a message.
let draft = { text: "", id: "" };
// Showing a message delivers it, so it stays when newer ones push it out of the daemon's list.
const delivered = new Map();
// A screen reader is told the reply once, and not each state of it.
const sketch = h("", { id: "preview", "aria-hidden": "true", hidden: true });
let [previewed, lingering] = [null, null];

const isAtEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_PIXELS;

function dropPreview() {
  clearTimeout(lingering);
  [previewed, lingering] = [null, null];
  sketch.hidden = true;
  sketch.replaceChildren();
}

export function drawPreview(preview) {
  if (!preview) {
    if (previewed === null) return;
    lingering ??= setTimeout(dropPreview, LINGER_MS);
    changed();
    return;
  }
  const log = $("lines");
  const following = isAtEnd(log);
  dropPreview();
  previewed = preview.turn;
  if (preview.text.trim()) sketch.append(h(".line", h("p", preview.text)));
  if (preview.activity) sketch.append(h("p.aside", `${preview.activity}…`));
  sketch.hidden = !sketch.hasChildNodes();
  if (following) log.scrollTop = log.scrollHeight;
}

function line({ view, id, at, text }, now) {
  const why = { ...opener(view, id, `chat-${view}-${id}`), title: "Show the reasons" };
  const stamp = h("button.plain", why, when(at, now));
  return h(`.line.${view === "event" ? "own" : ""}`, h("p", text), stamp);
}

export function drawChat({ chat: latest, turns, now, waiting_reasons: reasons }) {
  const listed = new Set(latest.map(({ view, id }) => view === "message" && id));
  const gone = [...delivered.values()].filter(({ id }) => !listed.has(id));
  const chat = [...gone, ...latest].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  for (const one of latest) if (one.unseen) delivered.set(one.id, one);
  const log = $("lines");
  const following = isAtEnd(log);
  if (lingering && !turns.some((turn) => turn.id === previewed)) dropPreview();
  const thinking = turns.some((turn) => turn.cause === "message");
  const note = thinking ? "Thinking…" : reasons.find((line) => /\d messages?\b/.test(line));
  const facts = [chat.map(({ view, id, text }) => [view, id, text]), note, now.slice(0, 10)];
  const redrawn = fill(log, facts, () => [
    chat.length ? chat.map((one) => line(one, now)) : empty("Nothing has been said here yet."),
    sketch,
    note && h(thinking ? "p.aside.thinking" : "p.aside", note),
  ]);
  if (redrawn && following) log.scrollTop = log.scrollHeight;
  const unseen = latest.filter((one) => one.unseen).map((one) => one.id);
  if (unseen.length && !document.hidden) act({ do: "seen", text: unseen.join(" ") });
}

$("compose").addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = $("say").value;
  if (!text.trim()) return;
  if (text !== draft.text) draft = { text, id: newId() };
  $("say").value = "";
  $("lines").scrollTop = $("lines").scrollHeight;
  if (await act({ do: "say", ...draft })) draft = { text: "", id: "" };
  else $("say").value = text + $("say").value;
});

$("say").addEventListener("keydown", (press) => {
  if (press.key !== "Enter" || press.shiftKey || press.isComposing) return;
  press.preventDefault();
  $("compose").requestSubmit();
});
