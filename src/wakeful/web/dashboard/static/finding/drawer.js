// The reasons for one thing, in a dialog over the page.

import { go, onMove, place } from "../common/address.js";
import { get, signedIn } from "../common/api.js";
import { eventControls, turnControls } from "../acting/controls.js";
import { $, empty, fill, h, keyed } from "../common/dom.js";
import { follower } from "../common/loading.js";
import { control } from "../common/steady.js";
import * as words from "../common/words.js";

const { dated, plain } = words;
const TROUBLE = [
  ...["failed", "set_aside", "step_cap", "no_answer", "refused", "outage", "unconfirmed"],
  "not_done",
];
const CLOSED = { open: "", id: "", of: "", rest: "" };
let openedBy = null;

/** Opens or changes the dialog. `inner` says whether Back leads to something else in it. */
function open(change) {
  go(change, { state: { inner: Boolean(place().open) } });
}

/** The attributes of a button that opens it. */
export function opener(view, id, key = `${view}-${id}`, day = "") {
  const onclick = () => {
    if (!$("drawer").open) openedBy = key;
    open({ ...CLOSED, open: view, id: String(id ?? ""), of: day });
  };
  return { "data-key": key, "aria-haspopup": "dialog", onclick };
}

/** What a turn has cost. What is only guessed or held back for a request is named so. */
function cost({ usd, estimated_usd: estimated, reserved_usd: reserved }) {
  const spent = usd - reserved;
  const guessed = estimated < spent - 1e-9 ? " partly estimated" : " estimated";
  return [
    (spent > 1e-9 || !reserved) && words.usd(spent, 3) + (estimated ? guessed : ""),
    reserved && `${words.usd(reserved, 3)} reserved`,
  ]
    .filter(Boolean)
    .join(", ");
}

export function row(it, day) {
  const { view, id, at, cause, name, asked, text, state, usd } = it;
  const label = view === "turn" ? words.causeName(cause) : name;
  const date = at.startsWith(day) ? "" : `${words.shortDay(at).slice(4)}, `;
  let end = [plain(state), usd && h("span.aside", ` · ${cost(it)}`)];
  if (state === "done") end = cost(it);
  return h(
    "button.row",
    opener(view, id),
    h("time", date + words.clock(at)),
    h("span.name", cause && h(`i.key.${words.group(cause)}`), cause ? label : plain(label)),
    h("span.text", asked && [h("q", asked), " "], text),
    h(`span.end.${TROUBLE.includes(state) ? "alarm" : ""}`, end),
  );
}

const part = (title, ...content) => h("section", h("h3.label", title), content);
const quoted = (title, text) => text && part(title, h("pre", text));
const reasons = (lines) => part("Reasons", h("ul.reasons", lines.map((line) => h("li", line))));
const link = (view, id, text) => id && h("button", opener(view, id), text);
const folded = (key, title, text) =>
  h("details", h("summary", { "data-key": key }, title), h("pre", text));

const olderOf = {};
let paging = Promise.resolve();

/** A click that comes while a page loads counts too, once that is there. */
function showOlder(kind) {
  const subject = () => JSON.stringify({ ...ask(), rest: "" });
  const clickedIn = subject();
  paging = paging.then(refresh.settled).then(() => {
    if (subject() === clickedIn && olderOf[kind]) open({ rest: `${kind}:${olderOf[kind]}` });
  });
}

/** One of the dialog's lists. `it.rest` is a later page of one of them, if the address names one. */
function listed(it, kind, title, first, day) {
  const isLater = it.rest?.kind === kind;
  const { rows, older } = isLater ? it.rest : first;
  if (!rows.length && !isLater) return null;
  olderOf[kind] = older;
  const page = (label, can, onclick) =>
    h("button.plain", { "data-key": `${label}-${kind}`, "aria-disabled": !can, onclick }, label);
  const pager = h(
    ".pager",
    page("Latest", isLater, () => isLater && open({ rest: "" })),
    page("Older", older, () => showOlder(kind)),
  );
  const cut = isLater ? `, ${rows.length} older` : older ? `, the latest ${rows.length}` : "";
  const isDated = rows.some(({ at }) => !at.startsWith(day));
  const section = part(
    title + cut,
    h(`.rows.${isDated ? "dated" : ""}`, rows.map((one) => row(one, day))),
    cut && pager,
  );
  section.dataset.list = kind;
  return section;
}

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
    ended: () => [
      "Ended",
      plain(entry.state) + (entry.detail && `: ${entry.detail}`),
      entry.text && h("pre", entry.text),
    ],
  }[entry.event]();
  const line = h("p", h("b", title), aside && h("span.aside", ` ${aside}`));
  return h("li", h("time", entry.at.slice(11, 19)), h("", line, more));
}

function briefings({ briefings: texts, no_briefing: none }) {
  const title = (n) => (texts.length > 1 ? `Briefing ${n + 1}` : "What it was shown");
  const shown = texts.map((text, n) => folded(`briefing-${n}`, title(n), text));
  return part("Briefing", texts.length ? shown : empty(none));
}

function eventsOf(turn) {
  const first = { rows: turn.events, older: turn.older_events };
  const title = turn.event_count > 1 ? `Its ${words.count(turn.event_count, "event")}` : "Its event";
  return listed(turn, "inbox", title, first, turn.at.slice(0, 10));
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
    listed(it, "tries", "Earlier tries", it.tries, it.at.slice(0, 10)),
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
    eventsOf(it),
    briefings(it),
    part(`Transcript · ${it.model}`, h("ol.steps", it.transcript.map(step))),
  ],
  hour: (it) => [
    `${dated(it.from)} to ${words.clock(it.to)}`,
    reasons(it.reasons),
    Object.entries(it.lists).map(([kind, rows]) => {
      const older = it.more.includes(kind) && rows.at(-1).place;
      return listed(it, kind, words.capital(kind), { rows, older }, it.from.slice(0, 10));
    }),
  ],
};

function ask() {
  const { open: view, id, of: day, rest } = { ...CLOSED, ...place() };
  return Object.hasOwn(VIEWS, view) ? { view, id, day, rest } : null;
}

async function read(asked) {
  if (!asked) return {};
  const { view, id, day, rest } = asked;
  const [kind, before] = rest.split(":");
  const [found, page] = await Promise.all([
    get(view, { id, day }),
    rest && get("list", { kind, before, day, [view]: id }),
  ]);
  return page ? { ...found, rest: { kind, ...page } } : found;
}

function draw(found, asked, isNew) {
  if (!asked) return;
  const [title, ...body] = found.error
    ? ["Not available", empty(found.error)]
    : VIEWS[asked.view](found);
  $("drawer-title").textContent = title;
  fill($("drawer-body"), [asked, found], () => body);
  if (!isNew) return;
  $("drawer-body").scrollTop = 0;
  const paged = found.rest && `[data-list="${CSS.escape(found.rest.kind)}"]`;
  if (paged) $("drawer-body").querySelector(paged)?.scrollIntoView();
}

/** Opens and closes the dialog as the address says, without waiting for what goes into it. */
function followAddress() {
  const asked = signedIn() && ask();
  const wasOnBack = document.activeElement === $("drawer-back");
  $("drawer-back").hidden = !history.state?.inner;
  if (wasOnBack && $("drawer-back").hidden) $("drawer-body").focus();
  if (!asked) return $("drawer").close();
  if ($("drawer").open) return;
  // After a reload or a link no button has opened it, and its row stands in for one.
  openedBy ??= `${asked.view}-${asked.id}`;
  $("drawer-title").textContent = "Loading…";
  fill($("drawer-body"), null, () => []);
  $("drawer").showModal();
}

onMove(followAddress);
const refresh = follower($("drawer-body"), ask, read, draw);

export function refreshDrawer() {
  followAddress();
  return ask() && refresh();
}

const close = () => go(CLOSED, { state: { inner: false } });

/** Closes the dialog to show another part of the page, and not what had opened it. */
export function leaveDrawer(show) {
  openedBy = null;
  close();
  show();
}

$("drawer-back").addEventListener("click", () => history.back());
$("drawer-close").addEventListener("click", close);
$("drawer").addEventListener("click", ({ target }) => target === $("drawer") && close());
$("drawer").addEventListener("cancel", close);
// What opened it may have been redrawn meanwhile, and then the browser cannot go back to it.
$("drawer").addEventListener("close", () => {
  if ($("drawer").open) return;
  // A browser can close it without asking, as on a second Escape.
  if (signedIn()) close();
  if (!$("page").contains(document.activeElement)) {
    keyed(openedBy, $("page"))?.focus({ preventScroll: true });
  }
  openedBy = null;
});
