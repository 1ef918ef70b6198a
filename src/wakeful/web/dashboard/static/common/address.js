// The place that the page shows, kept after the # of its address: #day=2026-06-10&open=turn&id=4.
// A browser never sends that part, so it is in no proxy's log. The agent is before it, in ?agent=.

const moves = new EventTarget();
const parse = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

/** Returns the named parts of the address. A part that is not there is undefined. */
export const place = () => parse(location.hash);

/** Calls `listener` after each move, whether by `go`, by Back or by an edit of the address. */
export const onMove = (listener) => moves.addEventListener("move", listener);
const moved = () => moves.dispatchEvent(new Event("move"));

function addressOf(parts) {
  const hash = String(new URLSearchParams(Object.entries(parts).filter(([, value]) => value)));
  return location.pathname + location.search + (hash && `#${hash}`);
}

/**
 * Changes some parts of the address, and keeps the others. An empty value removes a part.
 * With `replace`, Back skips the place that is left. `state` is added to `history.state`.
 */
export function go(change, { replace = false, state = {} } = {}) {
  const address = addressOf({ ...place(), ...change });
  if (address === addressOf(place())) return;
  history[replace ? "replaceState" : "pushState"]({ ...history.state, ...state }, "", address);
  moved();
}

let beforeLink = {};

/** Takes a sign-in link's code out of the address. The place from before the link comes back. */
export function takeCode() {
  const { code, ...rest } = place();
  if (code !== undefined) history.replaceState(null, "", addressOf({ ...beforeLink, ...rest }));
  return code;
}

addEventListener("hashchange", ({ oldURL }) => {
  const { code, ...left } = parse(new URL(oldURL).hash);
  beforeLink = left;
});
addEventListener("popstate", () => place().code === undefined && moved());
