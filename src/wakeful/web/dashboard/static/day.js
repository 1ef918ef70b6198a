// The chosen day: its timeline, and its turns, inbox and outbox.

import { changed, get } from "./api.js";
import { $, empty, fill, h, keyed, percent, roving } from "./dom.js";
import { opener, row } from "./drawer.js";
import * as words from "./words.js";

const { count } = words;
const LISTS = {
  turns: ["Turns", "No turn ran on this day."],
  inbox: ["Inbox", "Nothing arrived on this day."],
  outbox: ["Outbox", "It had nothing to say on this day."],
  waiting: ["Waiting", "No event is waiting or set aside."],
};
const PERIODS = { quiet: "Quiet", sleep: "Sleep", pause: "Paused" };
// An empty day is today, whichever that is.
let chosen = { day: "", kind: "turns", places: [] };

function choose(change) {
  chosen = { ...chosen, places: [], ...change };
  changed();
}

export const showDay = (day) => choose({ day });

export function showList(kind) {
  choose({ kind });
  keyed(`list-${kind}`).focus();
}

const at = (from, to) => ({ left: percent(from), width: to === undefined ? "" : percent(to - from) });
const lane = (name, ...marks) => h(`.lane.${name}`, marks);

function chart(day) {
  const tallest = Math.max(8, ...day.bars);
  const height = (events) => ({ height: percent(Math.sqrt(events / tallest)) });
  const period = ({ kind, note, from, to }) => {
    const name = [h("span", PERIODS[kind]), note && h("span.reason", `: ${note}`)];
    return h(`.period.${kind}`, { style: at(from, to) }, h("p", name));
  };
  const mark = (spec, view, id, title, style) =>
    h(spec, { style, title, onclick: opener(view, id).onclick });
  const turn = ({ id, cause, from, to }) =>
    mark(`i.${words.group(cause)}`, "turn", id, `Turn ${id}: ${cause}`, at(from, to));
  const message = ({ id, state, at: share }) =>
    mark(`i.${state}`, "message", id, `Message, ${state}`, at(share));
  const hour = (stamp, index) =>
    h(
      "button",
      { ...opener("hour", index, `hour-${index}`, day.day), "aria-label": words.clock(stamp) },
      h("span", words.clock(stamp)),
    );
  const hours = h(".hours", { role: "toolbar", "aria-label": "Hours" }, day.hours.map(hour));
  return h(
    ".chart",
    h(".names", { "aria-hidden": true }, ["Events", "Turns", "Messages"].map((n) => h("span", n))),
    h(
      ".plot",
      day.periods.map(period),
      roving(hours, Math.min(Math.floor(day.now * day.hours.length), day.hours.length - 1)),
      lane("bars", day.bars.map((events) => h("i", { style: height(events) }))),
      lane("alarms", day.urgent.map((share) => h("i", { style: at(share) }))),
      lane("turns", day.turns.map(turn)),
      lane("messages", day.messages.map(message)),
      !day.later && h(".present", { style: at(day.now) }),
    ),
  );
}

function timeline(day, today) {
  const go = (key, label, to, text) =>
    h(
      "button",
      {
        "data-key": key,
        "aria-label": label,
        "aria-disabled": !to,
        onclick: () => to && showDay(to === today ? "" : to),
      },
      text,
    );
  const many = (n, capped, noun) => `${capped ? "at least " : ""}${count(n, noun)}`;
  const totals = [
    many(words.sum(day.bars), day.capped.events, "event"),
    many(day.turns.length, day.capped.marks, "turn"),
    many(day.messages.length, day.capped.marks, "message"),
  ];
  const groups = new Set(day.turns.map((turn) => words.group(turn.cause)));
  const entry = (spec, text) => h("span", h(spec), text);
  return [
    h(
      ".head",
      h("h2", day.later ? words.longDay(day.day) : "Today"),
      h("span.aside", totals.join(" · ")),
      h(
        ".buttons",
        go("earlier", "Earlier day", day.earlier, "‹"),
        go("today", "Today", day.later && today, "Today"),
        go("later", "Later day", day.later, "›"),
      ),
    ),
    chart(day),
    h(
      ".legend",
      Object.entries(words.GROUPS).map(([g, [name]]) => groups.has(g) && entry(`i.key.${g}`, name)),
      day.messages.some((m) => m.state !== "sent") && entry("i.ring", "Held or not sent"),
      Object.entries(PERIODS).map(
        ([kind, name]) =>
          day.periods.some((period) => period.kind === kind) &&
          h("span.narrow", h(`i.key.band.${kind}`), name),
      ),
      h("span.hint", "Choose an hour for its reasons"),
    ),
  ];
}

function activity(list, day, waiting, { kind, places }) {
  const tab = ([name, [label]]) =>
    h(
      "button",
      {
        "data-key": `list-${name}`,
        "aria-pressed": String(name === kind),
        onclick: () => choose({ kind: name }),
      },
      label,
      name === "waiting" && waiting && h("span.aside", ` ${words.number(waiting)}`),
    );
  const page = (label, to) =>
    h(
      "button.plain",
      { "data-key": label, "aria-disabled": !to, onclick: () => to && choose({ places: to }) },
      label,
    );
  return [
    h(".head.tabs", Object.entries(LISTS).map(tab)),
    list.rows.length ? h(".rows", list.rows.map((one) => row(one, day))) : empty(LISTS[kind][1]),
    (list.older || places.length) &&
      h(
        ".pager",
        page("Newer", places.length && places.slice(0, -1)),
        page("Older", list.older && [...places, list.older]),
      ),
  ];
}

export async function refreshDay(now) {
  const asked = chosen;
  const [day, list] = await Promise.all([
    get("day", { day: asked.day }),
    get("list", { day: asked.day, kind: asked.kind, before: asked.places.at(-1) ?? "" }),
  ]);
  const waiting = words.sum(Object.values(now.waiting));
  fill($("day"), day, () => timeline(day, now.now.slice(0, 10)));
  fill($("activity"), [list, asked, waiting], () => activity(list, day.day, waiting, asked));
  return day;
}
