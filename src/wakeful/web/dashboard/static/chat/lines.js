// The lines of the conversation that this page has loaded, kept in step with the daemon's.

import { get } from "../common/api.js";

const KEYS_AT_ONCE = 30;
// After a long absence, the page starts afresh rather than load more pages than this.
const PAGES_TO_CATCH_UP = 5;
const known = new Map();
let [older, lastCursor] = [null, null];
let queue = Promise.resolve();

/** Returns the lines, oldest first. One has no `tree` until its whole text has come. */
export const lines = () =>
  [...known.values()].sort((a, b) => a.order - b.order || a.view.localeCompare(b.view) || a.id - b.id);
export const hasOlder = () => older !== null;

/** Runs one change at a time, so that no page is loaded twice. */
const inTurn = (work) => (queue = queue.catch(() => {}).then(work));

function keep(listed) {
  for (const line of listed) {
    const before = known.get(line.key);
    known.set(line.key, { tree: before?.version === line.version ? before.tree : null, ...line });
  }
}

async function complete(stale = []) {
  const lacking = lines().filter((line) => !line.tree);
  const keys = [...new Set([...stale, ...lacking].map((line) => line.key))];
  while (keys.length) {
    const asked = keys.splice(-KEYS_AT_ONCE);
    const { lines: found, later } = await get("lines", { keys: asked.join(" ") });
    for (const key of asked) if (!later.includes(key)) known.delete(key);
    keep(found);
    keys.push(...later);
  }
}

/** Returns the latest lines, back to one that is known, so that no gap is left between them. */
async function latest({ chat, chat_older: cursor }) {
  if (cursor && cursor === lastCursor) return chat;
  let listed = chat;
  const reaches = () => listed.some((line) => known.has(line.key));
  for (let n = 0; n < PAGES_TO_CATCH_UP && known.size && cursor && !reaches(); n++) {
    const page = await get("chat", { before: cursor });
    [listed, cursor] = [[...page.lines, ...listed], page.older];
  }
  if (!reaches()) {
    known.clear();
    older = cursor;
  }
  return listed;
}

/** Says whether a line that is no longer among the latest has changed, as far as `now` tells. */
function isStale({ question, unseen, id }, now) {
  if (unseen && (!now.unread || id < now.first_unread)) return true;
  if (question?.state === "pending") return !now.pending.some((one) => one.id === question.id);
  return ["approved", "running"].includes(question?.state);
}

export const follow = (now) =>
  inTurn(async () => {
    const listed = await latest(now);
    lastCursor = now.chat_older;
    keep(listed);
    const keys = new Set(listed.map((line) => line.key));
    const others = lines().filter((line) => !keys.has(line.key));
    // One that is missing from among the latest has gone by another route, or has been erased.
    await complete(others.filter((line) => line.order > listed[0]?.order || isStale(line, now)));
  });

export const loadOlder = () =>
  inTurn(async () => {
    if (!hasOlder()) return;
    const page = await get("chat", { before: older });
    keep(page.lines);
    older = page.older;
    await complete();
  });

export function markSeen(ids) {
  for (const id of ids) {
    const line = known.get(`message-${id}`);
    if (line) line.unseen = false;
  }
}
