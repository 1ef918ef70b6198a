// Says what waits for the owner, here and with the other agents, wherever on the page they are.

import { go } from "../common/address.js";
import { changed, signedIn } from "../common/api.js";
import { $, fill, h } from "../common/dom.js";
import { leaveDrawer } from "../finding/drawer.js";
import { showNeeds } from "./layout.js";
import { count, number, sum } from "../common/words.js";

// A hidden tab has no stream open, and its title is all that can be seen of it.
const HIDDEN_LOOK_MS = 30_000;

function badges(selector, text) {
  for (const badge of document.querySelectorAll(selector)) {
    badge.hidden = !text;
    badge.textContent = text || "";
  }
}

const news = ({ unread, urgent }) =>
  [urgent && `${number(urgent)} urgent`, unread > urgent && `${number(unread - urgent)} unread`]
    .filter(Boolean)
    .join(", ");
const phrase = (counts) =>
  [counts.approvals && count(counts.approvals, "approval"), news(counts)].filter(Boolean).join(", ");

function drawSwitcher(elsewhere) {
  for (const option of $("agents").options) {
    const name = option.value;
    const text = Object.hasOwn(elsewhere, name) ? `${name} (${phrase(elsewhere[name])})` : name;
    if (option.text !== text) Object.assign(option, { value: name, text });
  }
}

/** A closed switcher shows only this agent, so a link leads to the most pressing of the others. */
function linkToOthers(elsewhere) {
  const pressing = ([, a], [, b]) => b.urgent - a.urgent || b.approvals - a.approvals;
  const waiting = Object.entries(elsewhere).sort(pressing);
  if (!waiting.length) return null;
  const [agent, counts] = waiting[0];
  const more = waiting.length > 1 ? `, and ${count(waiting.length - 1, "more agent")}` : "";
  const view = counts.approvals && !counts.urgent ? "" : "#show=chat";
  const link = { href: `?${new URLSearchParams({ agent })}${view}`, "data-key": "elsewhere" };
  return h(`a.${counts.urgent ? "pressing" : ""}`, link, `${agent}: ${phrase(counts)}${more}`);
}

/** The drawer covers a phone's whole screen, so what cannot wait is repeated in it. */
function drawOverDrawer({ urgent, pending, elsewhere }) {
  const leadsTo = (key, show) => ({ "data-key": key, onclick: () => leaveDrawer(show) });
  const showChat = () => go({ show: "chat" }, { replace: true });
  fill($("drawer-alerts"), [urgent, pending.length, elsewhere], () => [
    urgent && h("button.pressing", leadsTo("urgent", showChat), `Read ${count(urgent, "urgent message")}`),
    pending.length && h("button", leadsTo("asked", showNeeds), `Answer ${count(pending.length, "approval")}`),
    linkToOthers(elsewhere),
  ]);
}

export const waitingElsewhere = ({ elsewhere }) =>
  sum(Object.values(elsewhere).map(({ approvals, unread }) => approvals + unread));

export const isAnyUrgent = (now) => [now, ...Object.values(now.elsewhere)].some((one) => one.urgent);

/** Counts the unread messages, except questions, which the title counts as approvals already. */
export const unreadNews = ({ unread, chat }) =>
  unread - chat.filter((line) => line.unseen && line.question?.state === "pending").length;

export function drawUnread(now) {
  // A phone's tab has room for one count.
  badges(".badge.unread", now.urgent ? `${number(now.urgent)} urgent` : news(now));
  $("page").classList.toggle("alarmed", now.urgent > 0);
  const approvals = now.pending.length && count(now.pending.length, "approval");
  badges("#page .badge.needed", approvals || (!$("needs").hidden && "Needs you"));
  drawSwitcher(now.elsewhere);
  fill($("elsewhere"), now.elsewhere, () => linkToOthers(now.elsewhere));
  drawOverDrawer(now);
}

setInterval(() => document.hidden && signedIn() && changed(), HIDDEN_LOOK_MS);
