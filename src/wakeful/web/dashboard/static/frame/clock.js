// The header's clock. Every time on the page is in the agent's zone, which may not be the reader's.

import { $ } from "../common/dom.js";
import { dated, span } from "../common/words.js";

function difference(stamp) {
  const agent = (Date.parse(`${stamp.slice(0, 19)}Z`) - Date.parse(stamp)) / 1000;
  const ahead = agent + new Date(stamp).getTimezoneOffset() * 60;
  return ahead ? `, ${span(Math.abs(ahead))} ${ahead > 0 ? "ahead of" : "behind"} you` : "";
}

export function drawClock({ now, timezone }) {
  $("clock").textContent = dated(now);
  $("zone").textContent = timezone.replaceAll("_", " ") + difference(now);
}
