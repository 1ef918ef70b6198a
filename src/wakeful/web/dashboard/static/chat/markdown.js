// Builds a message's elements from the tree that the daemon has made of it (markdown_tree.py).

import { h } from "../common/dom.js";

const PLAIN = "p em strong del code blockquote hr h3 h4 h5 ul tr".split(" ");
const WEB = /^https?:\/\//;
const LINK = { target: "_blank", rel: "noopener noreferrer" };
// What scrolls sideways must be within the keyboard's reach.
const SCROLLS = { tabindex: 0 };

/** Whatever the tree says, only these elements and attributes can come of it. */
function element(tag, { href, start, value, align }) {
  if (tag === "a" && WEB.test(href)) return h("a", { href, title: href, ...LINK });
  if (tag === "ol") return h("ol", { start });
  if (tag === "li") return h("li", { value });
  if (tag === "pre") return h("pre", SCROLLS);
  if (tag === "th" || tag === "td") return h(tag, { class: align });
  return h(tag === "table" || PLAIN.includes(tag) ? tag : "span");
}

function built(part) {
  if (typeof part === "string") return part;
  const [tag, attributes, ...children] = part;
  const node = element(tag, attributes);
  for (const child of children) node.append(built(child));
  return tag === "table" ? h(".table", SCROLLS, node) : node;
}

/** Returns the bubble for a tree, which comes as JSON. */
export function said(tree) {
  const bubble = h(".said");
  for (const part of JSON.parse(tree)) bubble.append(built(part));
  return bubble;
}
