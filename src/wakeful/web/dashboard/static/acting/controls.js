// What the owner can do about a turn, an event, the budget and the learner. The answers stay beside
// the buttons, since they are too long for a toast and the drawer would cover one.

import { act } from "../common/api.js";
import { $, fill, h } from "../common/dom.js";
import { control, menu } from "../common/steady.js";
import { lines } from "../common/verbatim.js";
import { usd } from "../common/words.js";

const TOP_UPS = [1, 2, 5, 10];
const LEVELS = {
  digest: "wait for the digest",
  log: "are only recorded",
  normal: "get a turn as usual",
  urgent: "are urgent",
};

/** What has been typed and answered in the drawer, which a redraw of it must not lose. */
let kept = {};
$("drawer").addEventListener("close", () => (kept = {}));

/** Makes a section of the drawer. `draw` gets its state, and a function that changes that. */
function section(key, title, draw) {
  if (kept.key !== key) kept = { key };
  const state = kept;
  // An answer can come after a redraw, and must then be drawn with the newer facts.
  state.paint = (node) => fill(node, state, () => [h("h3.label", title), draw(state, update)]);
  const update = (values) => {
    Object.assign(state, values);
    const node = document.querySelector("#drawer .doing");
    if (node && state === kept) state.paint(node);
  };
  const node = h("section.doing");
  state.paint(node);
  return node;
}

const answer = (text) => text && h("p.answer", { role: "status" }, text);
const button = (key, label, onclick) => h("button", { "data-key": key, onclick }, label);

export function turnControls(turn) {
  if (!turn) return null;
  const { id, undone } = turn;
  return section(`turn-${id}`, undone ? "Its changes, undone" : "Its changes", (state, update) => {
    const ask = async (command, name) => {
      const asking = (state.asking = (state.asking ?? 0) + 1);
      let said = "";
      update({ said: "Reading…", diff: "", plan: "" });
      const worked = await act({ do: command, id }, (text) => (said = text));
      if (asking === state.asking) update(worked ? { said: "", [name]: said } : { said });
    };
    const tell = (said) => update({ said });
    const after = (taken) => taken && update({ plan: "" });
    const undoing = { about: turn, tell, after, class: "primary" };
    return [
      h(
        ".buttons",
        button("diff", "Show the diff", () => ask("diff", "diff")),
        !undone && button("preview-undo", "Undo…", () => ask("preview-undo", "plan")),
      ),
      state.diff && lines(state.diff.split("\n"), true),
      state.plan && [
        answer(`Undo would do this:\n${state.plan}`),
        h(
          ".buttons",
          control("undo", `Undo turn ${id}`, { do: "undo", id }, undoing),
          button("keep", "Keep the changes", () => update({ plan: "", said: "" })),
        ),
      ],
      answer(state.said),
    ];
  });
}

function ruleForm({ id, shared }, state, update) {
  // What is typed changes nothing else on the page, so it needs no redraw.
  const field = (name) => ({
    "data-key": `rule-${name}`,
    oninput: ({ target }) => (state[name] = target.value),
  });
  const select = (name, options) => {
    state[name] ??= options[0][0];
    const option = ([value, text]) => h("option", { value, selected: value === state[name] }, text);
    return h("select", field(name), options.map(option));
  };
  const fields = Object.entries(shared).map(([name, value]) => [name, `${name} is ${value}`]);
  const words = h("input", { ...field("words"), value: state.words, placeholder: "any" });
  const adding = () => {
    const text = `${state.level} ${state.field} ${state.words ?? ""}`;
    return { do: "add-rule", id, text };
  };
  const tell = (said) => update({ said });
  const after = (taken) => taken && update({ ruling: false });
  return h(
    ".rule",
    h("label", "Events whose", select("field", fields)),
    h("label", "with the words", words),
    h("label", "from now on", select("level", Object.entries(LEVELS))),
    h(".buttons", control("add-rule", "Add the rule", adding, { tell, after, class: "primary" })),
  );
}

export function eventControls(event) {
  if (!event) return null;
  const { id, learning, rules } = event;
  return section(`event-${id}`, "Events like this", (state, update) => {
    const tell = (said) => update({ said });
    const teaching = { tell, after: readLearned };
    const made = ({ described, text }, n) =>
      h(
        ".made",
        h("p", `Your rule: ${described}`),
        control(`remove-rule-${n}`, "Remove this rule", { do: "remove-rule", id, text }, { tell }),
      );
    const toggle = {
      "data-key": "rule",
      "aria-expanded": String(Boolean(state.ruling)),
      onclick: () => update({ ruling: !state.ruling, said: "" }),
    };
    return [
      h(
        ".buttons",
        learning && control("more", "More", { do: "more", id }, teaching),
        learning && control("less", "Less", { do: "less", id }, teaching),
        h("button", toggle, "Make a rule…"),
      ),
      state.ruling && ruleForm(event, state, update),
      answer(state.said),
      rules.map(made),
      learning && learned("learned-here"),
    ];
  });
}

let lastLearned = "Reading…";

function readLearned() {
  if (!document.querySelector(".learned[open]")) return;
  act({ do: "learned" }, (text) => {
    lastLearned = text;
    for (const node of document.querySelectorAll(".learned > p")) node.textContent = text;
  });
}

/** It is read when it is unfolded, as counting takes too long to do at each look. */
export function learned(key) {
  const summary = h("summary", { "data-key": key }, "What it has learned");
  return h("details.learned", { ontoggle: readLearned }, summary, h("p", lastLearned));
}

export function topUp(limit) {
  const choice = (amount) => [
    `Add ${usd(amount)} for today`,
    { do: "budget", text: amount, shown: limit },
  ];
  return h(".top-up", menu("top-up", "Top up", TOP_UPS.map(choice)));
}
