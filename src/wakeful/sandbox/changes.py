"""Records which files a sandboxed program has changed."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from secrets import token_hex

from wakeful.sandbox.view import MOST_MARKS, View
from wakeful.store.transaction import Store
from wakeful.store.turns import TurnOver
from wakeful.workspace.places import PROGRESS, RUNTIME_FILES

Snapshot = dict[str, tuple[int, int, int]]


def _snapshot(folder: Path) -> Snapshot:
    found = {}
    for above, folders, names in os.walk(folder):
        for name in [*folders, *names]:
            with suppress(OSError):
                stat = os.lstat(path := os.path.join(above, name))
                # A file's ctime cannot be set back. A folder's moves with what is in it.
                found[path] = (
                    stat.st_ino,
                    *((0, 0) if name in folders else (stat.st_ctime_ns, stat.st_size)),
                )
    return found


@asynccontextmanager
async def watching(store: Store, view: View, turn: int | None) -> AsyncIterator[None]:
    """Notes whether the turn changed a file, and if it is exposed, marks those that it changed.

    Until they are known each writable folder is marked whole, and after a crash it stays so.
    """
    tag = token_hex(4)
    before = {folder: await asyncio.to_thread(_snapshot, folder) for folder in view.writable}
    if view.exposed:
        with store.write() as tx:
            tx.marks.add(tx.marks.tree(folder, tag) for folder in view.writable)
    try:
        yield
    finally:
        for folder, old in before.items():
            new = await asyncio.to_thread(_snapshot, folder)
            _record(store, view, turn, (folder, tag), old, new)


def _record(
    store: Store, view: View, turn: int | None, tree: tuple[Path, str], old: Snapshot, new: Snapshot
) -> None:
    changed = [Path(path) for path in new if new[path] != old.get(path)]
    # It would point git at another folder's hooks and config.
    for path in changed:
        if path.parts[-2:] == (".git", "commondir") and str(path) not in old:
            path.unlink(missing_ok=True)
    bookkeeping = {view.workspace / name for name in (PROGRESS, *RUNTIME_FILES)}
    with store.write() as tx:
        if view.exposed and len(changed) <= MOST_MARKS:
            tx.marks.add(changed)
            tx.marks.clear(tx.marks.tree(*tree))
        if turn and {*changed, *map(Path, old.keys() - new.keys())} - bookkeeping:
            with suppress(TurnOver):
                tx.turns.change(turn, changed=True)
