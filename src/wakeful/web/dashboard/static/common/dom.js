// Builds the page. Strings only ever become text nodes, so no text can become markup.

export const $ = (id) => document.getElementById(id);

/** h("button.plain", {onclick}, "Why?"). Empty children are left out. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  const given = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(given)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const drawn = new WeakMap();

/** Redraws only when `facts` have changed, and keeps the focus and what was unfolded. */
export function fill(node, facts, draw) {
  const stamp = JSON.stringify(facts);
  if (drawn.get(node) === stamp) return false;
  drawn.set(node, stamp);
  const focused = node !== document.activeElement && node.contains(document.activeElement);
  const key = document.activeElement?.dataset.key;
  const unfolded = [...node.querySelectorAll("details[open] > summary")].map((s) => s.dataset.key);
  node.replaceChildren(...[draw()].flat(Infinity).filter(Boolean));
  for (const one of unfolded) keyed(one, node)?.parentNode.setAttribute("open", "");
  if (focused) {
    // Never another button: a second Enter must not approve what has moved into its place.
    if (!node.hasAttribute("tabindex")) node.tabIndex = -1;
    (keyed(key, node) ?? node).focus({ preventScroll: true });
  }
  return true;
}

export const keyed = (key, within = document) =>
  key ? within.querySelector(`[data-key="${CSS.escape(key)}"]:not(:disabled)`) : null;

/** Makes a group one stop for Tab, within which the arrow keys move. */
export function roving(group, current) {
  const items = [...group.querySelectorAll("button")];
  const rest = (chosen) => items.forEach((item) => (item.tabIndex = item === chosen ? 0 : -1));
  rest(items.at(current));
  group.addEventListener("focusin", ({ target }) => rest(target));
  group.addEventListener("keydown", (press) => {
    const at = items.indexOf(press.target);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: items.length - 1 }[press.key];
    if (to === undefined) return;
    press.preventDefault();
    items[to]?.focus();
  });
  return group;
}

export const percent = (share) => `${Math.min(1, share) * 100}%`;
export const empty = (text) => h("p.empty", text);
export const head = (title, ...rest) => h(".head", h("h2", title), rest);

let fading;
export function toast(text) {
  $("toast").textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => ($("toast").textContent = ""), 7000);
}
