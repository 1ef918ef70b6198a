// Says what waits for the owner, here and with the other agents, wherever on the page they are.

import { changed, signedIn } from "./api.js";
import { $ } from "./dom.js";
import { count, number } from "./words.js";

// A hidden tab has no stream open, and its title is all that can be seen of it.
const HIDDEN_LOOK_MS = 30_000;

function badges(selector, text) {
  for (const badge of document.querySelectorAll(selector)) {
    badge.hidden = !text;
    badge.textContent = text || "";
  }
}

const phrase = ({ approvals, unread }) =>
  [approvals && count(approvals, "approval"), unread && `${number(unread)} unread`]
    .filter(Boolean)
    .join(", ");

function drawSwitcher(elsewhere) {
  for (const option of $("agents").options) {
    const name = option.value;
    const text = Object.hasOwn(elsewhere, name) ? `${name} (${phrase(elsewhere[name])})` : name;
    if (option.text !== text) Object.assign(option, { value: name, text });
  }
  // A closed switcher shows only this agent, so a link beside it leads to the most pressing other.
  const waiting = Object.entries(elsewhere).sort(([, a], [, b]) => b.approvals - a.approvals);
  $("elsewhere").hidden = !waiting.length;
  if (!waiting.length) return;
  const [agent, counts] = waiting[0];
  const more = waiting.length > 1 ? `, and ${count(waiting.length - 1, "more agent")}` : "";
  $("elsewhere").textContent = `${agent}: ${phrase(counts)}${more}`;
  $("elsewhere").href = `?${new URLSearchParams({ agent })}${counts.approvals ? "" : "#show=chat"}`;
}

/** Counts the unread messages, except questions, which the title counts as approvals already. */
export const unreadNews = ({ unread, chat }) =>
  unread - chat.filter((line) => line.unseen && line.question?.state === "pending").length;

export function drawUnread(now) {
  badges(".badge.unread", now.unread && `${number(now.unread)} unread`);
  const approvals = now.pending.length && count(now.pending.length, "approval");
  badges("#page .badge.needed", approvals || (!$("needs").hidden && "Needs you"));
  drawSwitcher(now.elsewhere);
}

setInterval(() => document.hidden && signedIn() && changed(), HIDDEN_LOOK_MS);
