// Two weeks of spending against the budget, and the chosen day's by cause.

import { showDay } from "./day.js";
import { $, empty, fill, h, head, percent, roving } from "../common/dom.js";
import * as words from "../common/words.js";

const { sum, usd } = words;
const PARTS = ["requests", "settled", "estimated", "reserved"];
const added = (all) => Object.fromEntries(PARTS.map((p) => [p, sum(all.map((one) => one[p]))]));
const cost = ({ settled, estimated }) => settled + estimated;

/** Adds up a day's causes, or those of one group. */
function total(causes, group) {
  const counted = Object.keys(causes).filter((cause) => !group || words.group(cause) === group);
  return added(counted.map((cause) => causes[cause]));
}

function columns(days, chosen, budget) {
  const most = Math.max(...days.map(({ causes }) => cost(total(causes))));
  // Far below the budget, bars drawn to its scale would be too flat to read.
  const inView = most * 8 >= budget || !most;
  const top = (inView ? Math.max(most, budget) : most) || 1;
  const column = ({ day, causes }, index) => {
    const label = `${words.shortDay(day)}: ${words.spent(total(causes))}`;
    const slice = (group) =>
      ["settled", "estimated"].map((part) => {
        const share = total(causes, group)[part] / top;
        return share && h(`i.${group}.${part}`, { style: { height: percent(share) } });
      });
    return h(
      "button",
      {
        "data-key": day,
        "aria-label": label,
        "aria-pressed": String(day === chosen),
        title: label,
        onclick: () => showDay(index === days.length - 1 ? "" : day),
      },
      Object.keys(words.GROUPS).map(slice),
      h("span", String(Number(day.slice(8)))),
    );
  };
  const ceiling = inView
    ? h(".ceiling", { style: { bottom: percent(budget / top) } }, `Today's budget ${usd(budget)}`)
    : h(".ceiling.scale", `${usd(most)}, of a budget of ${usd(budget)}`);
  const bars = h(".columns", { role: "toolbar", "aria-label": "Days" }, days.map(column), ceiling);
  return roving(bars, days.findIndex(({ day }) => day === chosen));
}

function byCause({ day, later, spent, spent_on_failures: failures }) {
  const causes = Object.entries(spent).sort((a, b) => cost(b[1]) - cost(a[1]));
  const name = later ? words.shortDay(day) : "Today";
  if (!causes.length) return empty(`${name}: no model request.`);
  const all = total(spent);
  const line = (spec, label, one) =>
    h(
      spec,
      h("th", label),
      h("td.aside", words.count(one.requests, "request")),
      h("td", words.spent(one, 3)),
    );
  const part = (label, amount) => h("tr.part", h("th", { colspan: 2 }, label), h("td", amount));
  const key = (cause) => [h(`i.key.${words.group(cause)}`), words.causeName(cause)];
  return h(
    "table",
    line("tr.total", name, all),
    causes.map(([cause, one]) => line("tr", key(cause), one)),
    cost(failures) && part("Of that, on failed or stopped turns", words.spent(failures, 3)),
    all.estimated && part("Settled", usd(all.settled, 3)),
    all.estimated && part("Estimated, as no usage came back", usd(all.estimated, 3)),
    all.reserved && part("Reserved, not yet spent", usd(all.reserved, 3)),
  );
}

export function drawSpending({ spending, budget_usd: budget }, day) {
  const all = words.spent(added(spending.map(({ causes }) => total(causes))));
  fill($("spending"), [spending, budget, day.day, day.spent, day.spent_on_failures], () => [
    head("Spending", h("span.aside", `${all} in ${spending.length} days`)),
    columns(spending, day.day, budget),
    byCause(day),
  ]);
}
