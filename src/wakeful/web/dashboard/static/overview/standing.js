// What goes on without the owner: the plan, jobs, checks, grants, drives and channels.

import { learned } from "../acting/controls.js";
import { $, empty, fill, h, head, percent } from "../common/dom.js";
import { opener } from "../finding/drawer.js";
import { control } from "../common/steady.js";
import { capital, dated, secondsUntil, span, when } from "../common/words.js";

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

/** Nothing brings back what was cancelled, so the first tap only asks. */
function cancel(name, about, loses) {
  const label = { "data-key": `ask-cancel-${name}`, "aria-label": `Cancel: ${name}` };
  return h(
    "details.asks",
    h("summary", label, "Cancel…"),
    h("p.note", `${loses} This cannot be undone.`),
    link("cancel", "Yes, cancel it", name, about),
  );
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
    name && cancel(name, title, "The work is dropped."),
  );
}

function job({ error, name, next_run: at, what, when: often, configured }, now, sleep) {
  const isDue = at && secondsUntil(at, now) <= 0;
  const repeats = often !== "once";
  const said = error ? `${what}: ${error}` : what;
  return item(
    error ? "bad" : "good",
    name,
    isDue ? "due" : next(at, now),
    h(`p.note.${error ? "alarm" : ""}`, said, repeats && h("span.repeats", `Repeats ${often}`)),
    // One that has fallen due in a sleep waits for its end.
    (!isDue || sleep) && link("run", "Run now", name, what),
    !configured && cancel(name, what, repeats ? "All its future runs go." : "It will not run."),
  );
}

function check({ ok, past_limit: past, name, what, result, when: often, configured }) {
  const found = capital(result ?? "not run yet");
  return item(
    { true: "good", false: past ? "warn" : "bad" }[ok] ?? "off",
    name,
    often,
    configured ? found : [what, found].filter(Boolean).join(": "),
    !configured && cancel(name, what, "It is no longer watched."),
  );
}

function grant({ name, typed, holder, scope, until }, now) {
  const options = { class: "plain", "aria-label": `Close: ${typed}` };
  const closing = { do: "revoke", id: holder, text: name };
  const latest = until ? ` As it stands, it ends ${next(until, now).replace(/^(?=\d)/, "at ")}.` : "";
  const button = control(`revoke-${holder}-${name}`, "Close", closing, options);
  return item("busy", typed, until ? "this task" : "always", scope + latest, button);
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

export function drawStanding({ tasks, plan, jobs, checks, grants, autonomy, channels, sleep, now }) {
  const unlisted = plan.tasks + plan.pending.length - tasks.length;
  const others = unlisted > 0 ? [item("off", `${unlisted} more in wakeful plan`)] : [];
  const lines = Object.values(channels).map((one) => ({ ...one, last_poll_seconds_ago: 0 }));
  const drives = autonomy.enabled ? autonomy.drives.map(drive) : [];
  const times = [...tasks, ...jobs].map(({ next_run: at }) => at && secondsUntil(at, now) > 0);
  const day = now.slice(0, 10);
  const facts = [tasks, unlisted, jobs, checks, grants, autonomy, lines, times, Boolean(sleep), day];
  fill($("standing"), facts, () => [
    panel("Plan", [...tasks.map((one) => task(one, now)), ...others], "PLAN.md has no tasks."),
    panel("Jobs", jobs.map((one) => job(one, now, sleep)), "No job or reminder is set."),
    panel("Checks", checks.map(check), "Nothing is being checked."),
    panel("Grants", grants.map((one) => grant(one, now)), "No approval has left a folder open."),
    panel("Drives", drives, autonomy.enabled ? "No drive is declared." : "Autonomy is off."),
    panel("Channels", lines.map((one) => channel(one, now)), "Only this page, the terminal and HTTP."),
    learned("learned"),
  ]);
}
