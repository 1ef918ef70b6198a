// The chosen day's timeline.

import { refreshActivity } from "../finding/activity.js";
import { go, onMove, place } from "../common/address.js";
import { changed, get } from "../common/api.js";
import { $, empty, fill, h, percent, roving } from "../common/dom.js";
import { opener } from "../finding/drawer.js";
import { follower } from "../common/loading.js";
import * as words from "../common/words.js";

export { showList } from "../finding/activity.js";

const { count } = words;
const PERIODS = { quiet: "Quiet", sleep: "Sleep", pause: "Paused", down: "Not running" };
const BARS_AN_HOUR = 4;
let [today, drawn] = ["", null];

/** An empty day is today, whichever that is. */
export const showDay = (day) => go({ day, before: "" });

/** Counts from the address, so that each of several quick clicks moves a day. */
function stepDays(days) {
  const day = new Date(Date.parse(place().day ?? today) + days * 864e5).toISOString().slice(0, 10);
  showDay(day < today ? day : "");
}

const periodsOf = (day) => [
  ...day.periods,
  ...(day.down ?? []).map(({ start, end }) => ({ kind: "down", from: start, to: end })),
];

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
  const present = day.later ? Infinity : Math.floor(day.now * day.hours.length);
  const hour = (stamp, index) => {
    const events = words.sum(day.bars.slice(index * BARS_AN_HOUR, (index + 1) * BARS_AN_HOUR));
    return h(
      `button.${index > present ? "ahead" : ""}`,
      {
        ...opener("hour", index, `hour-${index}`, day.day),
        "aria-label": words.clock(stamp),
        "aria-current": index === present && "time",
      },
      h("span", words.clock(stamp)),
      events && h("small", words.number(events), day.capped.events && "+"),
    );
  };
  const tick = (stamp, index) => h("span", index % 6 === 0 && index < 23 && words.clock(stamp));
  const hours = h(".hours", { role: "toolbar", "aria-label": "Hours" }, day.hours.map(hour));
  return h(
    ".chart",
    h(".names", { "aria-hidden": true }, ["Events", "Turns", "Messages"].map((n) => h("span", n))),
    h(
      ".plot",
      periodsOf(day).map(period),
      h(".axis", { "aria-hidden": true }, day.hours.map(tick)),
      lane("bars", day.bars.map((events) => h("i", { style: height(events) }))),
      lane("alarms", day.urgent.map((share) => h("i", { style: at(share) }))),
      lane("turns", day.turns.map(turn)),
      lane("messages", day.messages.map(message)),
      !day.later && h(".present", { style: at(day.now) }),
    ),
    roving(hours, Math.min(present, day.hours.length - 1)),
  );
}

function timeline(day, chosen) {
  const move = (key, label, can, text, onclick) =>
    h(
      "button",
      { "data-key": key, "aria-label": label, "aria-disabled": !can, onclick: () => can && onclick() },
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
        move("earlier", "Earlier day", day.earlier, "‹", () => stepDays(-1)),
        move("today", "Today", chosen, "Today", () => showDay("")),
        move("later", "Later day", chosen && chosen < today, "›", () => stepDays(1)),
      ),
    ),
    chart(day),
    h(
      ".legend",
      Object.entries(words.GROUPS).map(([g, [name]]) => groups.has(g) && entry(`i.key.${g}`, name)),
      day.messages.some((m) => m.state !== "sent") && entry("i.ring", "Held or not sent"),
      Object.entries(PERIODS).map(
        ([kind, name]) =>
          periodsOf(day).some((period) => period.kind === kind) &&
          h("span.narrow", h(`i.key.band.${kind}`), name),
      ),
      h("span.hint", "Choose an hour for its reasons"),
    ),
  ];
}

function drawTimeline() {
  const chosen = place().day;
  fill($("day"), [drawn, chosen, today], () => timeline(drawn, chosen));
}

function draw(day, asked, isNew) {
  if (day.status === 400 && asked.day) return go({ day: "", before: "" }, { replace: true });
  if (day.error) {
    const back = h("button.plain", { onclick: changed }, "Try again");
    return fill($("day"), day, () => h(".head", empty(day.error), back));
  }
  const isFirst = !drawn;
  drawn = day;
  drawTimeline();
  // The spending follows the day.
  if (isNew && !isFirst) changed();
}

const ask = () => ({ day: place().day ?? "" });
const refreshTimeline = follower($("day"), ask, (asked) => get("day", asked), draw);
// The buttons that lead back must work before the day has come.
onMove(() => drawn && drawTimeline());

/** Returns the day that is drawn. */
export async function refreshDay(now) {
  today = now.now.slice(0, 10);
  refreshActivity(now);
  await refreshTimeline();
  await refreshTimeline.settled();
  return drawn ?? get("day", {});
}
