// What goes on without the owner: the plan, jobs, checks, drives and channels.

import { learned } from "./controls.js";
import { $, empty, fill, h, head, percent } from "./dom.js";
import { opener } from "./drawer.js";
import { control } from "./steady.js";
import { capital, dated, secondsUntil, span, when } from "./words.js";

const SHOWN = 5;
const NEAR_SECONDS = 5 * 86400;
/** The tones of what is wrong, the worst first. */
const WRONG = ["bad", "warn"];
const TASK_TONES = {
  failing: "bad",
  blocked: "warn",
  due: "busy",
  pending: "busy",
  stopped: "off",
  paused: "off",
  finished: "off",
};

function item(tone, name, end, note, ...buttons) {
  const given = buttons.filter(Boolean);
  const node = h(
    "li",
    h(`i.dot.${tone}`),
    h("span.name", name),
    h("span.end", end),
    note && (note instanceof Node ? note : h(`p.note.${tone === "bad" ? "alarm" : ""}`, note)),
    given.length && h(".buttons", given),
  );
  return { tone, node };
}

/** What is wrong comes first, and is never folded. */
function panel(title, items, none) {
  const wrong = WRONG.flatMap((tone) => items.filter((one) => one.tone === tone));
  const nodes = [...new Set([...wrong, ...items])].map(({ node }) => node);
  const rest = nodes.splice(Math.max(SHOWN, wrong.length));
  const more = h("summary", { "data-key": title }, `${rest.length} more`);
  return h(
    "section",
    { "aria-label": title },
    head(title),
    nodes.length ? h("ul.items", nodes) : empty(none),
    rest.length && h("details", more, h("ul.items", rest)),
  );
}

function next(stamp, now) {
  if (!stamp) return "";
  return secondsUntil(stamp, now) < NEAR_SECONDS ? when(stamp, now) : dated(stamp);
}

function link(command, label, name, about) {
  const options = { about, class: "plain", "aria-label": `${label}: ${name}` };
  return control(`${command}-${name}`, label, { do: command, id: name }, options);
}

function task({ state, title, name, next_run: at, every_seconds: every, left, trouble }, now) {
  const retry = trouble && at && secondsUntil(at, now) > 0 ? ` Next try: ${next(at, now)}.` : "";
  const reason = trouble && capital(trouble.reason).replace(/[^.!?…]$/, "$&.") + retry;
  return item(
    TASK_TONES[state] ?? "good",
    title,
    ["fresh", "scheduled"].includes(state) ? next(at, now) : state,
    reason || left || (every && `Every ${span(every)}`),
    trouble && h("button.plain", opener("turn", trouble.turn, `task-${trouble.turn}`), "Why?"),
    // Only pending work has a name. The other tasks are the plan's.
    name && link("cancel", "Cancel", name, title),
  );
}

function job({ error, name, next_run: at, what, configured }, now) {
  const isDue = at && secondsUntil(at, now) <= 0;
  return item(
    error ? "bad" : "good",
    name,
    isDue ? "due" : next(at, now),
    error ? `${what}: ${error}` : what,
    !isDue && link("run", "Run now", name, what),
    !configured && link("cancel", "Cancel", name, what),
  );
}

function check({ ok, name, what, result, when: often, configured }) {
  const found = capital(result ?? "not run yet");
  return item(
    { true: "good", false: "bad" }[ok] ?? "off",
    name,
    often,
    configured ? found : [what, found].filter(Boolean).join(": "),
    !configured && link("cancel", "Cancel", name, what),
  );
}

function drive({ name, level, threshold }) {
  const mark = h("b", { style: { left: percent(threshold) } });
  const meter = h(".meter", h("i.idle", { style: { width: percent(level) } }), mark);
  return item("idle", name, `${level.toFixed(2)} of ${threshold.toFixed(2)}`, meter);
}

function channel({ title, healthy, error, last_poll: polled, address }, now) {
  const tone = healthy ? "good" : error ? "bad" : "warn";
  const last = polled ? `Last read ${when(polled, now)}` : "Not read yet";
  const note = error ?? [address, last].filter(Boolean).join(" · ");
  return item(tone, title, healthy ? "working" : error ? "failing" : "silent", note);
}

export function drawStanding({ tasks, plan, jobs, checks, autonomy, channels, now }) {
  const unlisted = plan.tasks + plan.pending.length - tasks.length;
  const others = unlisted > 0 ? [item("off", `${unlisted} more in wakeful plan`)] : [];
  const lines = Object.values(channels).map((one) => ({ ...one, last_poll_seconds_ago: 0 }));
  const drives = autonomy.enabled ? autonomy.drives.map(drive) : [];
  const times = [...tasks, ...jobs].map(({ next_run: at }) => at && secondsUntil(at, now) > 0);
  const facts = [tasks, unlisted, jobs, checks, autonomy, lines, times, now.slice(0, 10)];
  fill($("standing"), facts, () => [
    panel("Plan", [...tasks.map((one) => task(one, now)), ...others], "PLAN.md has no tasks."),
    panel("Jobs", jobs.map((one) => job(one, now)), "No job or reminder is set."),
    panel("Checks", checks.map(check), "Nothing is being checked."),
    panel("Drives", drives, autonomy.enabled ? "No drive is declared." : "Autonomy is off."),
    panel("Channels", lines.map((one) => channel(one, now)), "Only this page, the terminal and HTTP."),
    learned("learned"),
  ]);
}
