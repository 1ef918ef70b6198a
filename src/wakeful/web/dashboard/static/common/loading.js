// Keeps one part of the page in step with the address. The last click wins, and a wait shows.

import { onMove } from "./address.js";
import { explain, signedIn } from "./api.js";

/**
 * `ask` says what the address wants of `node`, `read` fetches that, and `draw` shows the answer.
 * An answer that did not come is drawn as `{ error }`. Returns a function that reads it afresh.
 */
export function follower(node, ask, read, draw) {
  const wanted = () => JSON.stringify(ask());
  let [shown, reading, again] = [null, null, false];

  async function load() {
    const [asked, stamp] = [ask(), wanted()];
    const own = (reading = { stamp });
    if (stamp === shown) node.removeAttribute("aria-busy");
    else node.setAttribute("aria-busy", "true");
    own.done = read(asked).catch((error) => ({ error: explain(error), status: error.status }));
    const found = await own.done;
    if (own !== reading) return;
    reading = null;
    node.removeAttribute("aria-busy");
    // What is on screen stays while the daemon cannot be reached, which the page says elsewhere.
    if (signedIn() && (stamp !== shown || !found.error || found.status === 400)) {
      const isNew = stamp !== shown;
      shown = stamp;
      draw(found, asked, isNew);
    }
    if (again) {
      again = false;
      load();
    }
  }

  onMove(() => signedIn() && wanted() !== (reading?.stamp ?? shown) && load());
  const refresh = () => (reading ? void (again = true) : load());
  /** Waits until what the address wants is drawn. */
  refresh.settled = async () => {
    while (reading && shown !== wanted()) await reading.done;
  };
  return refresh;
}
