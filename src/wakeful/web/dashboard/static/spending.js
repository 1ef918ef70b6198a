// Two weeks of spending against the budget, and the chosen day's by cause.

import { showDay } from "./day.js";
import { $, empty, fill, h, head, percent, roving } from "./dom.js";
import * as words from "./words.js";

const { sum, usd } = words;
const total = (causes, group) =>
  sum(Object.entries(causes).map(([c, [spent]]) => (!group || words.group(c) === group) * spent));

function columns(days, chosen, budget) {
  const most = Math.max(...days.map(({ causes }) => total(causes)));
  // Far below the budget, bars drawn to its scale would be too flat to read.
  const inView = most * 8 >= budget || !most;
  const top = (inView ? Math.max(most, budget) : most) || 1;
  const column = ({ day, causes }, index) => {
    const label = `${words.shortDay(day)}: ${usd(total(causes))}`;
    const slice = (g) => h(`i.${g}`, { style: { height: percent(total(causes, g) / top) } });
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

function byCause({ day, later, spent }) {
  const causes = Object.entries(spent).sort((a, b) => b[1][0] - a[1][0]);
  const name = later ? words.shortDay(day) : "Today";
  if (!causes.length) return empty(`${name}: no model request.`);
  const line = (spec, label, requests, cost) =>
    h(spec, h("th", label), h("td.aside", words.count(requests, "request")), h("td", usd(cost, 3)));
  const key = (cause) => [h(`i.key.${words.group(cause)}`), words.causeName(cause)];
  return h(
    "table",
    line("tr.total", name, sum(causes.map(([, [, requests]]) => requests)), total(spent)),
    causes.map(([cause, [cost, requests]]) => line("tr", key(cause), requests, cost)),
  );
}

export function drawSpending({ spending, budget_usd: budget }, day) {
  const all = usd(sum(spending.map(({ causes }) => total(causes))));
  fill($("spending"), [spending, budget, day.day, day.spent], () => [
    head("Spending", h("span.aside", `${all} in ${spending.length} days`)),
    columns(spending, day.day, budget),
    byCause(day),
  ]);
}
