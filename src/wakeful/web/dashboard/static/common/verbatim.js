// Shows lines exactly as they are, and colours those of a diff.

import { h } from "./dom.js";

const TONES = { "+": "added", "-": "removed", "@": "hunk" };

export function lines(texts, isDiff) {
  if (!isDiff) return h("pre.verbatim", texts.join("\n"));
  const line = (text) => h(`span.${TONES[text[0]] ?? ""}`, `${text}\n`);
  return h("pre.verbatim.diff", texts.map(line));
}
