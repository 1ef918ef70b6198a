// Switches a narrow window between the overview and the chat, whose address is #chat.

import { $ } from "./dom.js";

// With less height than this, as above a phone's keyboard, the chat takes the header's room too.
const CRAMPED_PIXELS = 480;

function showView() {
  const chatting = new URLSearchParams(location.hash.slice(1)).has("chat");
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

$("skip").addEventListener("click", (click) => {
  click.preventDefault();
  if (!$("chat").offsetWidth) $("to-chat").click();
  showView();
  $("say").focus();
});
addEventListener("hashchange", showView);
visualViewport.addEventListener("resize", fitVisiblePart);
visualViewport.addEventListener("scroll", fitVisiblePart);
showView();
fitVisiblePart();
