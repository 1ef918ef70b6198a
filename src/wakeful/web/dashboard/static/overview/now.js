// The top of the page: the state, the next wake, the controls, and what needs the owner.

import { approval } from "../acting/approvals.js";
import { topUp } from "../acting/controls.js";
import { showList } from "./day.js";
import { $, fill, h, percent } from "../common/dom.js";
import { opener } from "../finding/drawer.js";
import { control, menu } from "../common/steady.js";
import { isAnyUrgent, unreadNews, waitingElsewhere } from "../frame/unread.js";
import * as words from "../common/words.js";

const { count, usd, when } = words;
const LENGTHS = { "30m": "For 30 minutes", "2h": "For 2 hours", "8h": "For 8 hours" };

/** A tone, a word and a sentence. The first that holds is what the owner most needs to know. */
function state(now) {
  const until = (stamp, otherwise) => (stamp ? when(stamp, now.now) : otherwise);
  const waiting = words.sum(Object.values(now.waiting)) - (now.waiting.digest ?? 0);
  const [turn] = now.turns;
  if (now.paused) {
    const rest = turn ? ` Turn ${turn.id} is still ending what it had begun.` : "";
    const end = until(now.paused_until, "you resume");
    return ["warn", "Paused", `No ${turn ? "new " : ""}model requests until ${end}.${rest}`];
  }
  if (turn) {
    const cause = words.causeName(turn.cause).toLowerCase();
    return ["busy", "Thinking", `Turn ${turn.id} (${cause}), for ${words.span(turn.seconds)}.`];
  }
  if (now.model_problem) return ["bad", "No model", "Messages and events are kept."];
  if (now.sleep) {
    const { reason, held, until: end } = now.sleep;
    const text = `Until ${until(end, "you wake it")}${reason && ` (${reason})`}`;
    return ["rest", "Asleep", `${text}, with ${count(held, "item")} held.`];
  }
  if (now.awaiting_silence) {
    const end = until(now.next_turn.at);
    return ["rest", "Waiting", `Work is due, and waits for your silence until ${end}.`];
  }
  if (waiting) return ["warn", "Waiting", now.waiting_reasons[0] ?? count(waiting, "event")];
  if (now.budget_spent) return ["warn", "Budget spent", "Write /budget 2 in the chat to add $2."];
  if (now.quiet_until) {
    return ["rest", "Quiet hours", `Unasked messages wait until ${until(now.quiet_until)}.`];
  }
  if (now.pending.length) return ["good", "Idle", `${count(now.pending.length, "approval")} to answer.`];
  if (now.unread) return ["good", "Idle", `${count(now.unread, "unread message")} in the chat.`];
  const kept = now.waiting.digest;
  return ["good", "Idle", kept ? `${count(kept, "event")} kept for the digest.` : "Nothing waits."];
}

const figure = (label, value, beside, note) => [
  h("h2.label", label),
  h("p.figure", value, beside && h("small", ` ${beside}`)),
  note,
];

function wake({ wake, next_turn: turn, next_check: check, now, paused, sleep }) {
  const note = (text) => h("p.note", text);
  const others = [
    turn && !wake.turn && h("p.note.minor", `Model turn ${when(turn.at, now)}: ${turn.cause}.`),
    check && h("p.note.minor", { title: check.cause }, `Check ${when(check.at, now)}, no model.`),
  ];
  if (!wake) {
    const waker = sleep ? "an urgent event" : "an event";
    const unset = paused ? "Not until you resume." : `A message or ${waker} wakes it.`;
    return figure("Next wake", "None set", "", [note(unset), others]);
  }
  const seconds = words.secondsUntil(wake.at, now);
  const free = `${words.capital(wake.cause)}. It calls no model.`;
  const what = note(wake.turn ? `A model turn for ${wake.cause}.` : free);
  if (seconds <= 0) return figure("Next wake", "Due", "", [what, others]);
  return figure("Next wake", when(wake.at, now), `in ${words.span(seconds)}`, [what, others]);
}

function money(now) {
  const { settled_usd: settled, estimated_usd: estimated, reserved_usd: reserved } = now;
  const share = (amount) => (now.budget_usd ? amount / now.budget_usd : 0);
  const tone = share(now.today_usd) >= 0.8 ? "warn" : "good";
  const parts = Object.entries({ settled, estimated, reserved }).filter(([, amount]) => amount);
  const bar = ([name, amount]) => h(`i.${tone}.${name}`, { style: { width: percent(share(amount)) } });
  const named = parts.map(([name, amount]) => h("span", `${usd(amount)} ${name}`));
  return figure("Spent today", words.spent({ settled, estimated }), `of ${usd(now.budget_usd)}`, [
    h(".meter.parts", parts.map(bar)),
    (estimated || reserved) && h("p.note.minor.amounts", named),
    topUp(now.budget_usd),
  ]);
}

function lengths(name, label, endless) {
  const choices = Object.entries({ ...LENGTHS, "": endless });
  return menu(name, label, choices.map(([text, said]) => [said, { do: name, text }]));
}

/** A Stop names its turn, and ends no other. With two turns running, the owner chooses. */
function stop(turns) {
  const named = ({ id, cause }) => `Stop turn ${id} (${words.causeName(cause).toLowerCase()})`;
  const action = ({ id }) => ({ do: "stop", id });
  if (turns.length > 1) return menu("stop", "Stop", turns.map((one) => [named(one), action(one)]));
  if (!turns.length) return h("button", { "data-key": "stop", disabled: true }, "Stop");
  return control("stop", "Stop", action(turns[0]), { title: named(turns[0]) });
}

function controls([asleep, paused, turns]) {
  const ending = { class: "primary" };
  return [
    asleep
      ? control("sleep", "Wake", { do: "wake" }, ending)
      : lengths("sleep", "Sleep", "Until I wake it"),
    paused
      ? control("pause", "Resume", { do: "resume" }, ending)
      : lengths("pause", "Pause", "Until I resume"),
    control("poke", "Poke", { do: "poke" }, { title: "A background turn now" }),
    stop(turns),
  ];
}

const need = (text, ...buttons) => h("li", h("", text), h(".buttons", buttons));

function needs(now) {
  // A watch that is past its limit has done its job, and has told the owner.
  const failing = now.checks.filter(
    (check) => check.ok === false && check.next_run && (check.configured || !check.past_limit),
  );
  const trouble = (check) => (check.past_limit ? "is past its limit" : "fails");
  const pairing = Object.values(now.channels).filter((channel) => channel.pairing_code);
  const problems = [
    now.model_problem,
    ...now.problems,
    ...now.unheard,
    ...pairing.map((c) => `To pair, send the code ${c.pairing_code} to ${c.address ?? c.title}.`),
    ...failing.map((check) => `The check ${check.name} ${trouble(check)}: ${check.result}`),
    ...now.jobs.map((job) => job.error && `The job ${job.name} failed: ${job.error}`),
    ...now.plan.problems.map((problem) => `The plan has a line that is skipped: ${problem}`),
  ].filter(Boolean);
  const all = now.pending.length + problems.length + Number(now.set_aside > 0);
  $("needs").hidden = !all;
  fill($("needs"), [now.pending, problems, now.set_aside], () => [
    h("h2.label", "Needs you"),
    h(
      "ul",
      now.pending.map((one) => approval(one, now.now)),
      problems.map((problem) => need(problem)),
      now.set_aside &&
        need(
          `Set aside in the last day: ${count(now.set_aside, "event")}.`,
          h("button.plain", { "data-key": "aside", onclick: () => showList("waiting") }, "Show"),
          control("retry", "Retry all", { do: "retry" }, { about: now.set_aside }),
        ),
    ),
  ]);
  return all;
}

let known = null;

/** Takes the state's place while Wakeful cannot be asked for it. */
export function drawUnknown() {
  if (!known) return;
  const { agent, word, at } = known;
  fill($("state"), known, () => [
    h("p.label", agent),
    h("h1.figure", h("i.dot.off"), "Unknown"),
    h("p.note", `Last known: ${word.toLowerCase()}, ${words.dated(at)}.`),
  ]);
  document.title = `Not connected · ${agent} · Wakeful`;
}

export function drawNow(now) {
  const [tone, word, sentence] = state(now);
  known = { agent: now.agent, word, at: now.now };
  const [view, id] = now.turns.length ? ["turn", now.turns[0].id] : ["silence", 0];
  fill($("state"), [word, sentence, now.model], () => [
    h("p.label", [now.agent, now.model].filter(Boolean).join(" · ")),
    h("h1.figure", h(`i.dot.${tone}`), word),
    h("p.note", `${sentence} `, h("button.plain", opener(view, id, "why"), "Why?")),
  ]);
  const wakes = [now.wake, now.next_turn, now.next_check];
  fill($("wake"), [wakes, now.paused, now.sleep, now.now], () => wake(now));
  const amounts = [now.settled_usd, now.estimated_usd, now.reserved_usd, now.budget_usd];
  fill($("money"), amounts, () => money(now));
  const facts = [Boolean(now.sleep), now.paused, now.turns.map(({ id, cause }) => ({ id, cause }))];
  fill($("controls"), facts, () => controls(facts));
  const waiting = needs(now) + unreadNews(now) + waitingElsewhere(now);
  const lead = isAnyUrgent(now) ? "Urgent" : word;
  document.title = `${waiting ? `(${waiting}) ` : ""}${lead} · ${now.agent} · Wakeful`;
}

for (const type of ["click", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    for (const open of document.querySelectorAll(".menu[open]")) open.open = open.contains(target);
  });
}
