// The card of an approval: the question that the chats ask, every action, and then the details.

import { h } from "../common/dom.js";
import { opener } from "../finding/drawer.js";
import { control } from "../common/steady.js";
import { lines } from "../common/verbatim.js";
import { capital, count, when } from "../common/words.js";

const OPEN_LINES = 20;

/** Sets a sentence's command or path as code. With more backticks than two, it shows them all. */
function sentence(text) {
  const [before, code, after, ...rest] = text.split("`");
  return after === undefined || rest.length ? text : [before, h("code", code), after];
}

const lasting = (step) => step.lasting && h("span.lasting", "Cannot be undone");

/** Only the text of a file is ever folded. A command is shown whole, however long it is. */
function detail({ label, text, is_diff: isDiff }, step, prefix, key) {
  const all = text.split("\n");
  const open = step.on_file && all.length > 2 * OPEN_LINES ? OPEN_LINES : all.length;
  const rest = count(all.length - open, "line");
  const more = h("summary", { "data-key": key }, `Show the other ${rest}`);
  return h(
    ".detail",
    h("p.label", prefix + capital(label)),
    lines(all.slice(0, open), isDiff),
    open < all.length && h("details", more, lines(all.slice(open), isDiff)),
  );
}

function scope(opens) {
  if (!opens) return '"This task" allows just this, once.';
  return `${opens} "Always" does so for all that you ask for, until you close it under Grants.`;
}

export function approval({ id, turn, at, wish, purpose, steps, numbered, folders, opens, shown }, now) {
  const yes = { do: "approve", id, shown };
  const details = steps.map((step, n) => {
    const prefix = numbered ? `About ${n + 1}. ` : "";
    return step.details.map((one, m) => detail(one, step, prefix, `rest-${id}-${n}-${m}`));
  });
  const question = [h("b", "May I ", sentence(wish)), `${purpose}? `];
  const named = (step) => h("li", sentence(capital(step.sentence)), " ", lasting(step));
  return h(
    "li.card",
    { "aria-label": `Approval ${id}` },
    h(
      "p.aside",
      `Approval ${id}, asked at ${when(at, now)} · `,
      h("button.plain", opener("turn", turn, `why-${id}`), "Why?"),
    ),
    h("p.question", question, !numbered && steps.map(lasting)),
    numbered && h("ol.actions", steps.map(named)),
    details,
    h(
      ".answers",
      h("p.note", scope(opens)),
      h(
        ".buttons",
        control(`approve-${id}`, "This task", yes, { class: "primary" }),
        folders.length && control(`always-${id}`, "Always", { ...yes, text: "always" }),
        control(`deny-${id}`, "No", { do: "deny", id }, { about: shown }),
      ),
    ),
  );
}
