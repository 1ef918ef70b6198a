// The lists of turns, events and messages, with their search and filters.

import { go, onMove, place } from "../common/address.js";
import { get } from "../common/api.js";
import { $, empty, fill, h, keyed } from "../common/dom.js";
import { row } from "./drawer.js";
import { follower } from "../common/loading.js";
import * as words from "../common/words.js";

const LISTS = {
  both: ["All", "Nothing is kept yet."],
  turns: ["Turns", "No turn ran on this day."],
  inbox: ["Inbox", "Nothing arrived on this day."],
  outbox: ["Outbox", "It had nothing to say on this day."],
  waiting: ["Waiting", "No event is waiting or set aside."],
};
const FILTERS = ["search", "type", "cause", "state", "on"];
const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""]));
const STATES = {
  Events: "waiting taken handled digested merged logged set_aside",
  Turns: "running done not_done goes_on failed stopped step_cap no_answer refused outage interrupted",
  Messages: "held waiting sending sent unconfirmed digested failed",
};
// Messages share the names of some states with events and turns, so theirs are marked.
const OF_MESSAGES = "message.";
const TYPING_MS = 250;
let [present, listed, typing, paging] = [null, null, null, Promise.resolve()];

const isFiltered = (parts = place()) => FILTERS.some((name) => parts[name]);

function ask() {
  const { list, day = "", before = "", ...parts } = place();
  const { search, type, cause, state, on } = { ...NO_FILTERS, ...parts };
  const known = Object.hasOwn(LISTS, list ?? "") && list;
  if (state.startsWith(OF_MESSAGES)) {
    return { kind: "outbox", day: on, search, type, cause, state: state.slice(OF_MESSAGES.length), before };
  }
  if (isFiltered()) {
    const kind = known && known !== "outbox" ? known : "both";
    return { kind, day: on, search, type, cause, state, before };
  }
  const kind = known && known !== "both" ? known : "turns";
  return { kind, day: kind === "waiting" ? "" : day, before };
}

export function showList(kind) {
  go({ ...NO_FILTERS, list: kind, before: "" });
  keyed(`list-${kind}`).focus();
}

/** Turns a page. A click that comes while one loads counts too, once that is there. */
function turnPage(older) {
  const list = () => JSON.stringify({ ...ask(), before: "", day: "" });
  const clickedIn = list();
  paging = paging.then(refreshList.settled).then(() => {
    const { kind, day, before } = ask();
    const newer = before ? (history.state?.newer ?? []) : [];
    if (list() !== clickedIn) return;
    if (!older) return go({ before: newer.at(-1) }, { state: { newer: newer.slice(0, -1) } });
    if (!listed.older) return;
    // Today's list keeps its day, which at midnight stops being today.
    const isToday = !day && !isFiltered() && kind !== "waiting";
    const stay = isToday ? { day: listed.rows[0].at.slice(0, 10) } : {};
    go({ ...stay, before: listed.older }, { state: { newer: [...newer, before] } });
  });
}

function drawTabs() {
  const { kind } = ask();
  const waiting = present ? words.sum(Object.values(present.waiting)) : 0;
  const others = Object.keys(LISTS).filter((name) => name !== (isFiltered() ? "outbox" : "both"));
  const offered = isFiltered() && kind === "outbox" ? [kind] : others;
  const tab = (name) =>
    h(
      "button",
      {
        "data-key": `list-${name}`,
        "aria-pressed": String(name === kind),
        onclick: () => go({ list: name, before: "" }),
      },
      LISTS[name][0],
      name === "waiting" && waiting && h("span.aside", ` ${words.number(waiting)}`),
    );
  fill(tabs, [offered, kind, waiting], () => offered.map(tab));
}

function nothing({ kind, day, before, search }) {
  if (before) return "There are no older ones.";
  if (!isFiltered()) return LISTS[kind][1];
  const what = { both: "No event or turn", turns: "No turn", outbox: "No message" }[kind] ?? "No event";
  const hint = /\w[*%]|\b(AND|OR|NOT)\b/.test(search) ? " Signs and words count as typed." : "";
  return `${what} matches ${day ? `on ${words.longDay(day)}` : "on any day"}.${hint}`;
}

function drawList(list, asked) {
  listed = list;
  const page = (label, can, older) =>
    h(
      "button.plain",
      { "data-key": label, "aria-disabled": !can, onclick: () => turnPage(older) },
      label,
    );
  const today = present?.now.slice(0, 10);
  const day = isFiltered() || asked.kind === "waiting" ? today : asked.day || today;
  const isDated = list.rows?.some(({ at }) => !at.startsWith(day));
  fill(results, [list, asked, day], () => [
    list.rows?.length
      ? h(`.rows.${isDated ? "dated" : ""}`, list.rows.map((one) => row(one, day)))
      : empty(list.error ?? nothing(asked)),
    (list.older || asked.before) &&
      h(".pager", page("Newer", asked.before, false), page("Older", list.older, true)),
  ]);
  const found = list.rows && `${words.count(list.rows.length, "result")}${list.older ? ", and older ones" : ""}`;
  const said = isFiltered() ? (list.error ?? found) : "";
  if (status.textContent !== said) status.textContent = said;
}

// The form is made once, since a redraw would take the caret from someone who types.

const TEXT = { autocomplete: "off", autocapitalize: "off", spellcheck: "false", maxlength: 500 };
const option = (value, label) => h("option", { value }, label);
const field = (label, control) => h("label", h("span.label", label), control);
const causes = Object.values(words.GROUPS).flatMap(([, ...own]) => own);
function stateGroup([label, states]) {
  const mark = label === "Messages" ? OF_MESSAGES : "";
  const choice = (one) => option(mark + one, words.capital(words.plain(one)));
  return h("optgroup", { label }, states.split(" ").map(choice));
}
const fields = {
  search: h("input", {
    ...TEXT,
    id: "search",
    type: "search",
    "aria-label": "Search events and turns",
    placeholder: "Search events and turns",
  }),
  type: h("input", { ...TEXT, id: "filter-type", placeholder: "Any, or ci.*" }),
  cause: h(
    "select",
    { id: "filter-cause" },
    option("", "Any"),
    [...causes, "continuation", "digest", "log"].map((one) => option(one, words.causeName(one))),
  ),
  state: h("select", { id: "filter-state" }, option("", "Any"), Object.entries(STATES).map(stateGroup)),
  on: h("input", { id: "filter-day", type: "date" }),
};
const filters = h(
  ".filters",
  { id: "filters", hidden: true },
  field("Type of event", fields.type),
  field("Cause", fields.cause),
  field("State", fields.state),
  field("Only on", fields.on),
);
const unfold = h(
  "button",
  { id: "unfold", type: "button", "aria-controls": "filters", onclick: () => showFilters(filters.hidden) },
  "Filters",
);
const clear = h("button", { id: "clear", type: "button", onclick: clearFilters }, "Clear");
const form = h("form.finder", { role: "search" }, h(".field", fields.search, unfold, clear), filters);
const status = h("p.spoken", { role: "status" });
const tabs = h(".head.tabs");
const results = h("", { id: "results" });

function showFilters(shown) {
  filters.hidden = !shown;
  unfold.setAttribute("aria-expanded", shown);
}

function clearFilters() {
  clearTimeout(typing);
  typing = null;
  go({ ...NO_FILTERS, before: "" });
  drawForm();
  fields.search.focus();
}

/** Puts the form into the address. All that is typed into one field is one step for Back. */
function apply(typedInto = null) {
  clearTimeout(typing);
  typing = null;
  const chosen = Object.fromEntries(FILTERS.map((name) => [name, fields[name].value.trim()]));
  if (FILTERS.every((name) => chosen[name] === (place()[name] ?? ""))) return;
  const replace = Boolean(typedInto) && typedInto === lastTypedInto;
  // A new search looks everywhere, whichever list was open.
  const list = isFiltered() && isFiltered(chosen) ? place().list : "";
  go({ ...chosen, list, before: "" }, { replace });
  lastTypedInto = typedInto;
}

let lastTypedInto = null;

function drawForm() {
  const parts = { ...NO_FILTERS, ...place() };
  for (const name of typing ? [] : FILTERS) {
    if (fields[name].value.trim() !== parts[name]) fields[name].value = parts[name];
  }
  const used = FILTERS.filter((name) => name !== "search" && parts[name]).length;
  unfold.textContent = used ? `Filters · ${used}` : "Filters";
  clear.hidden = !isFiltered();
  showFilters(used > 0 || !filters.hidden);
  drawTabs();
}

form.addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  if (target.tagName === "SELECT") return apply();
  typing = setTimeout(() => apply(target), TYPING_MS);
});
form.addEventListener("keydown", ({ key, target, isComposing }) => {
  if (key === "Enter" && target.tagName === "INPUT" && !isComposing) apply(target);
});
form.addEventListener("submit", (event) => event.preventDefault());
onMove(() => {
  lastTypedInto = null;
  drawForm();
});
$("activity").append(tabs, form, status, results);
drawForm();

const refreshList = follower(results, ask, (asked) => get("list", asked), drawList);

export const listDrawn = refreshList.settled;

export function refreshActivity(now) {
  present = now;
  drawForm();
  refreshList();
}
