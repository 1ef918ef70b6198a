// Every button that changes something is made here, so that none acts on what the owner has had no
// time to read. A button works once it has meant the same, in the same place, for a moment. The
// owner's own scrolling, or opening of a menu, costs no wait.

import { act } from "./api.js";
import { h, toast } from "./dom.js";

const SETTLE_MS = 800;
// Less than the gap between two buttons, so that no drift can put one where another was.
const DRIFT_PIXELS = 6;
const DOUBLE_TAP_MS = 600;
const DOUBLE_TAP_PIXELS = 32;
const FOLDED = Symbol("in a closed menu or list");
const PRESSING = new Set(["Enter", " "]);
const TOO_SOON = "That had only just appeared or moved, so nothing was done. Press it again.";

const meanings = new WeakMap();
/** By meaning, so that it outlives a redraw: {since, place, busy}. */
let states = new Map();
let [lastTap, doubled, timer] = [null, null, null];

const all = () => [...document.querySelectorAll("button.control")];
const isReady = (state, at) => !state.busy && at - state.since >= SETTLE_MS;
const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

/** Returns where it is, or FOLDED, or null if it is hidden or disabled. */
function placeOf(button) {
  if (button.closest("details:not([open])")) return FOLDED;
  const { x, y, width } = button.getBoundingClientRect();
  return width && !button.disabled ? { x, y } : null;
}

/** Starts the wait of each button that is new, has come into sight or has moved. */
function survey() {
  const [now, found] = [performance.now(), new Map()];
  for (const button of all()) {
    const [meaning, place] = [meanings.get(button), placeOf(button)];
    const state = states.get(meaning) ?? { since: now, place };
    if (!place || place === FOLDED || state.place === FOLDED) {
      state.place = place;
    } else if (!state.place || distance(place, state.place) > DRIFT_PIXELS) {
      Object.assign(state, { since: now, place });
    }
    found.set(meaning, state);
  }
  states = found;
  markReadiness();
}

function markReadiness() {
  const now = performance.now();
  const left = [];
  for (const button of all()) {
    const state = states.get(meanings.get(button));
    if (state && isReady(state, now)) button.removeAttribute("aria-disabled");
    else button.setAttribute("aria-disabled", "true");
    if (state && now - state.since < SETTLE_MS) left.push(state.since + SETTLE_MS - now);
  }
  clearTimeout(timer);
  if (left.length) timer = setTimeout(markReadiness, Math.ceil(Math.min(...left)));
}

/**
 * Makes a button that sends an action. `action` can be a function, for the values of a form.
 * `about` is whatever else the owner reads before pressing: if it changes, the wait starts again.
 * `tell` shows the answer. `before` runs at the press, and `after` learns whether it worked.
 */
export function control(key, label, action, { about, tell = toast, before, after, ...more } = {}) {
  const meaning = JSON.stringify([key, label, action, about]);
  const onclick = async (press) => {
    const state = states.get(meaning);
    if (press === doubled || state?.busy) return;
    // The press is judged by when it was made, which on a busy phone is well before now.
    if (!state || !isReady(state, press.timeStamp)) return tell(TOO_SOON);
    state.busy = true;
    markReadiness();
    before?.();
    const taken = await act(action instanceof Function ? action() : action, tell);
    Object.assign(state, { busy: false, since: performance.now() });
    markReadiness();
    after?.(taken);
  };
  // A key that is held down would press it again as soon as it is ready.
  const onkeydown = (press) => press.repeat && PRESSING.has(press.key) && press.preventDefault();
  const button = h("button", { "data-key": key, onclick, onkeydown, ...more }, label);
  button.classList.add("control");
  meanings.set(button, meaning);
  return button;
}

/** Makes a button that opens a list of choices, each of which is a label and an action. */
export function menu(key, label, choices) {
  const close = () => {
    if (node.contains(document.activeElement)) summary.focus();
    node.open = false;
  };
  const summary = h("summary.button", { "data-key": key }, label);
  const choice = ([said, action], n) => control(`${key}-${n}`, said, action, { before: close });
  const node = h(
    "details.menu",
    { name: "menu", onkeydown: (press) => press.key === "Escape" && close() },
    summary,
    h("", choices.map(choice)),
  );
  return node;
}

/** The first tap of two can close a menu or the drawer, and leave the second to what lay below. */
function noteTap(press) {
  // A click that comes from a key has no place.
  if (!press.detail) return;
  const tap = { x: press.clientX, y: press.clientY, at: press.timeStamp };
  const isQuick = lastTap && tap.at - lastTap.at < DOUBLE_TAP_MS;
  // A menu's first choice lies close below what opened it.
  const reach = lastTap?.opened ? DRIFT_PIXELS : DOUBLE_TAP_PIXELS;
  if (isQuick && distance(tap, lastTap) < reach) doubled = press;
  lastTap = { ...tap, opened: press.target.matches(".menu > summary") };
}

function followScrolling() {
  for (const button of all()) {
    const state = states.get(meanings.get(button));
    if (state) state.place = placeOf(button);
  }
}

const changes = { subtree: true, childList: true, characterData: true };
const attributeFilter = ["class", "disabled", "hidden", "open", "style"];
new MutationObserver(survey).observe(document.body, { ...changes, attributeFilter });
new ResizeObserver(survey).observe(document.body);
addEventListener("click", noteTap, { capture: true });
addEventListener("scroll", followScrolling, { capture: true, passive: true });
