// Keeps how far the page was scrolled across a reload. The browser cannot: it tries while the
// page is still empty.

import { signedIn } from "../common/api.js";

const STORED = "wakeful.scrolled";
let left = JSON.parse(sessionStorage.getItem(STORED));

/** Goes back to the place, once, when `drawn` says that the page has its whole height. */
export async function restoreScrolling(drawn) {
  if (!left) return;
  const { address, top } = left;
  left = null;
  await drawn();
  // The owner may have moved on meanwhile.
  if (address === location.href && !scrollY) scrollTo(0, top);
}

addEventListener("pagehide", () => {
  const place = left ?? { address: location.href, top: scrollY };
  if (signedIn()) sessionStorage.setItem(STORED, JSON.stringify(place));
});
