// Keeps the daemon's streams open, and notices when it has fallen silent. A frozen daemon or a
// stalled network gives no error, so only the time since its last word can tell.

import * as api from "../common/api.js";

const RETRY_MS = 3000;
// The daemon sends a pulse every two seconds. A proxy may hold those back, so the page asks first.
const ASK_AFTER_MS = 4000;
const LOST_AFTER_MS = 7000;
const REOPEN_AFTER_MS = 12000;
const rest = (ms) => new Promise((done) => setTimeout(done, ms));
let streams = null;

async function keepOpen(signal, read) {
  while (!signal.aborted) {
    await read().catch(() => {});
    // The next look finds out why it has ended: a lost daemon, or a key that has run out.
    if (!signal.aborted) api.changed();
    await rest(RETRY_MS);
  }
}

/** Follows the daemon while the page is in view and signed in. `lost` hears of each silence. */
export function follow(showPreview, lost) {
  streams?.abort();
  if (document.hidden || !api.signedIn()) return;
  const { signal } = (streams = new AbortController());
  const openedAt = Date.now();
  let pulseAt = openedAt;
  keepOpen(signal, () => api.listen(signal, () => (pulseAt = Date.now())));
  keepOpen(signal, () => api.watchPreviews(signal, showPreview));

  function watch() {
    const silence = api.silence();
    if (silence > LOST_AFTER_MS) lost({ checking: Date.now() - openedAt < LOST_AFTER_MS });
    if (silence > ASK_AFTER_MS) api.changed();
    if (Date.now() - pulseAt > REOPEN_AFTER_MS) follow(showPreview, lost);
  }
  const watching = setInterval(watch, 1000);
  signal.addEventListener("abort", () => clearInterval(watching));
  // A tab that comes back into view shows what it knew when it was left.
  watch();
}
