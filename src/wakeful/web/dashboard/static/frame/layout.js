// Switches a narrow window between the overview and the chat, whose address is #show=chat.

import { go, onMove, place } from "../common/address.js";
import { $ } from "../common/dom.js";

// With less height than this, as above a phone's keyboard, the chat takes the header's room too.
const CRAMPED_PIXELS = 480;

function showView() {
  const chatting = place().show === "chat";
  document.body.classList.toggle("chatting", chatting);
  $("to-chat").ariaCurrent = chatting ? "page" : null;
  $("to-overview").ariaCurrent = chatting ? null : "page";
}

/** Safari lays the keyboard over the page instead of resizing it, and says so only here. */
function fitVisiblePart() {
  const { height, offsetTop, scale } = visualViewport;
  // Zooming in shrinks the visible part as well, and must not move anything.
  if (scale > 1.01) return;
  document.body.style.setProperty("--visible-height", `${height}px`);
  document.body.style.setProperty("--visible-top", `${offsetTop}px`);
  document.body.classList.toggle("cramped", height < CRAMPED_PIXELS);
}

/** Brings what needs the owner into view. It never gives the focus to a button that approves. */
export function showNeeds() {
  go({ show: "" });
  scrollTo(0, 0);
  $("needs").scrollIntoView({ block: "nearest" });
  $("needs").tabIndex = -1;
  $("needs").focus({ preventScroll: true });
}

/** The link keeps the rest of the address, such as the chosen day. */
function leadsTo(link, action) {
  $(link).addEventListener("click", (click) => {
    if (click.ctrlKey || click.metaKey || click.shiftKey) return;
    click.preventDefault();
    action();
  });
}

leadsTo("to-chat", () => go({ show: "chat" }));
leadsTo("to-overview", () => go({ show: "" }));
leadsTo("to-needs", showNeeds);
leadsTo("skip", () => {
  if (!$("chat").offsetWidth) go({ show: "chat" });
  $("say").focus();
});
onMove(showView);
visualViewport.addEventListener("resize", fitVisiblePart);
visualViewport.addEventListener("scroll", fitVisiblePart);
showView();
fitVisiblePart();
