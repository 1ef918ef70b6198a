// The reasons for one thing, in a dialog over the page.

import { explain, get } from "./api.js";
import { eventControls, turnControls } from "./controls.js";
import { $, empty, fill, h, keyed } from "./dom.js";
import { control } from "./steady.js";
import * as words from "./words.js";

const { dated, plain } = words;
const TROUBLE = ["failed", "set_aside", "step_cap", "no_answer", "refused", "outage", "unconfirmed"];
let trail = [];
let openedBy = null;

/** The attributes of a button that opens it. */
export function opener(view, id, key = `${view}-${id}`, day = "") {
  const onclick = () => {
    if (!$("drawer").open) [trail, openedBy] = [[], key];
    trail.push({ view, id, day });
    show();
  };
  return { "data-key": key, "aria-haspopup": "dialog", onclick };
}

export function row({ view, id, at, cause, name, text, state, usd }, day) {
  const label = view === "turn" ? words.causeName(cause) : name;
  const cost = state === "done" && words.usd(usd, 3);
  return h(
    "button.row",
    opener(view, id),
    h("time", at.startsWith(day) ? words.clock(at) : words.shortDay(at).slice(4)),
    h("span.name", cause && h(`i.key.${words.group(cause)}`), cause ? label : plain(label)),
    h("span.text", text),
    h(`span.end.${TROUBLE.includes(state) ? "alarm" : ""}`, cost || plain(state)),
  );
}

const part = (title, ...content) => h("section", h("h3.label", title), content);
const quoted = (title, text) => text && part(title, h("pre", text));
const reasons = (lines) => part("Reasons", h("ul.reasons", lines.map((line) => h("li", line))));
const rows = (title, found, day) =>
  found.length && part(title, h(".rows", found.map((one) => row(one, day))));
const link = (view, id, text) => id && h("button", opener(view, id), text);
const folded = (key, title, text) =>
  h("details", h("summary", { "data-key": key }, title), h("pre", text));

function step(entry, index) {
  const tokens = () => `${words.number(entry.input_tokens)} in, ${entry.output_tokens} out`;
  const price = () => words.usd(entry.usd, 4) + (entry.state === "settled" ? "" : ` ${entry.state}`);
  const [title, aside, ...more] = {
    started: () => ["Started"],
    request: () => ["Request", `${tokens()}, ${price()}`],
    call: () => [
      entry.tool,
      "tool call",
      h("pre", entry.arguments),
      folded(`result-${index}`, "Result", entry.result ?? "None was recorded."),
      entry.replaced && folded(`replaced-${index}`, "What it replaced", entry.replaced),
    ],
    round: () => [`Round ${entry.number}`, "", entry.result && h("pre", entry.result)],
    message: () => ["Message", `${plain(entry.kind)}, ${entry.state}`, h("pre", entry.text)],
    ended: () => ["Ended", plain(entry.outcome), entry.text && h("pre", entry.text)],
  }[entry.event]();
  const line = h("p", h("b", title), aside && h("span.aside", ` ${aside}`));
  return h("li", h("time", entry.at.slice(11, 19)), h("", line, more));
}

function briefings({ briefings: texts, no_briefing: none }) {
  const title = (n) => (texts.length > 1 ? `Briefing ${n + 1}` : "What it was shown");
  const shown = texts.map((text, n) => folded(`briefing-${n}`, title(n), text));
  return part("Briefing", texts.length ? shown : empty(none));
}

const VIEWS = {
  silence: (it) => ["Why it is silent", reasons(it.reasons)],
  event: (it) => [
    `${it.type} · ${dated(it.at)}`,
    reasons(it.reasons),
    quoted(it.outside ? "Outside text" : "Text", it.text),
    quoted("Quoted outside text", it.quoted),
    eventControls(it.controls),
    quoted("Data", it.data),
    h(
      ".buttons",
      link("turn", it.turn, `Open turn ${it.turn}`),
      it.state === "set_aside" && control("retry-event", "Retry", { do: "retry", id: it.id }),
    ),
  ],
  message: (it) => [
    `${words.capital(plain(it.kind))} · ${dated(it.at)}`,
    reasons(it.reasons),
    quoted("Text", it.text),
    h(
      ".buttons",
      link("turn", it.turn, `Open turn ${it.turn}`),
      link("event", it.event, "Open its event"),
    ),
  ],
  turn: (it) => [
    `Turn ${it.id} · ${dated(it.at)}`,
    reasons(it.reasons),
    turnControls(it.controls),
    rows("Its events", it.events, it.at.slice(0, 10)),
    briefings(it),
    part(`Transcript · ${it.model}`, h("ol.steps", it.transcript.map(step))),
  ],
  hour: (it) => [
    `${dated(it.from)} to ${words.clock(it.to)}`,
    reasons(it.reasons),
    Object.entries(it.lists).map(([kind, found]) => {
      const cut = it.more.includes(kind) ? `, the latest ${found.length}` : "";
      return rows(words.capital(kind) + cut, found, it.from.slice(0, 10));
    }),
  ],
};

async function draw() {
  const asked = trail.at(-1);
  const { view, ...query } = asked;
  const found = await get(view, query).catch((error) => ({ error: explain(error) }));
  if (asked !== trail.at(-1)) return;
  const [title, ...body] = found.error ? ["Not available", empty(found.error)] : VIEWS[view](found);
  $("drawer-title").textContent = title;
  $("drawer-back").hidden = trail.length < 2;
  fill($("drawer-body"), [asked, found], () => body);
}

async function show() {
  await draw();
  if (!$("drawer").open) $("drawer").showModal();
  else $("drawer-body").focus();
  $("drawer-body").scrollTop = 0;
}

export const refreshDrawer = () => $("drawer").open && draw();

$("drawer-back").addEventListener("click", () => trail.pop() && show());
$("drawer-close").addEventListener("click", () => $("drawer").close());
$("drawer").addEventListener("click", ({ target }) => target === $("drawer") && target.close());
// What opened it may have been redrawn meanwhile, and then the browser cannot go back to it.
$("drawer").addEventListener("close", () => {
  if (!$("page").contains(document.activeElement)) {
    keyed(openedBy, $("page"))?.focus({ preventScroll: true });
  }
});
