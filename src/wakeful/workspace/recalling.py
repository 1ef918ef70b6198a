"""Keeps the index in step with the notes, and words what it finds."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo

from wakeful.domain.errors import BadInput
from wakeful.policy.recall import Passage
from wakeful.store.passages import FILE, Source
from wakeful.store.transaction import Store, Tx
from wakeful.workspace import files
from wakeful.workspace.files import Signature
from wakeful.workspace.places import Workspace
from wakeful.workspace.secret_files import has_secret_name, is_secret

_HEAD_BYTES = 200_000
# About a tenth of a second's work, so that a large wiki does not hold up a reply.
_BYTES_AT_A_TIME = 200_000
_MOST_STUBS = 2


def note_files(workspace: Workspace) -> Iterator[str]:
    for top in ("memory", "wiki"):
        for folder, folders, names in os.walk(workspace.root / top):
            folders[:] = [name for name in folders if not name.startswith(".")]
            above = folder.removeprefix(f"{workspace.root}/")
            notes = (f"{above}/{n}" for n in names if n[0] != "." and (above + n).isprintable())
            yield from (name for name in notes if not has_secret_name(name))


def stale_files(tx: Tx, workspace: Workspace) -> dict[str, Signature | None]:
    """Returns the files that differ from the index, with None for those that are gone."""
    known, root = tx.passages.signatures(), str(workspace.root)
    present = {name: files.signature(f"{root}/{name}") for name in note_files(workspace)}
    return {
        name: signature
        for name in known.keys() | present.keys()
        if str(signature := present.get(name)) != known.get(name, str(None))
    }


def index(store: Store, workspace: Workspace, stale: Mapping[str, Signature | None]) -> None:
    """Drops the stale files from the index, and adds some of them again, the newest first."""
    changed = [(signature, name) for name, signature in stale.items() if signature]
    sources, room = [], _BYTES_AT_A_TIME
    for signature, name in sorted(changed, reverse=True):
        if room <= 0:
            break
        text = ""
        with suppress(BadInput, OSError):
            if not is_secret(path := workspace.own(name)):
                text = files.read_text(path, _HEAD_BYTES)
        sources.append(Source(name, FILE, text, signature[0], signature=str(signature)))
        room -= len(text) + 1000
    with store.write() as tx:
        for name in stale.keys() & tx.passages.signatures().keys():
            tx.passages.drop_file(name)
        tx.passages.add(*sources)


def is_outside(tx: Tx, workspace: Workspace, passage: Passage) -> bool:
    """Says whether a passage is outside text.

    A file's mark is looked up now, since it can come and go while the file stays.
    """
    return passage.outside or (
        passage.kind == FILE and bool(tx.marks.among([workspace.own(passage.place)]))
    )


def source(passage: Passage, zone: tzinfo) -> str:
    who = {"owner": "the owner", "agent": "you"}.get(passage.kind, passage.place)
    return f"{datetime.fromtimestamp(passage.at, zone):%Y-%m-%d}, {who}"


def lines(tx: Tx, workspace: Workspace, found: Sequence[Passage], zone: tzinfo) -> list[str]:
    """Returns a briefing's lines for the passages that were found.

    Outside text is only pointed to, so that a match exposes no turn. Its file's name is left out
    too.
    """
    stubs = [one for one in found if is_outside(tx, workspace, one)]
    shown = [f"- {source(one, zone)}: {one.text}" for one in found if one not in stubs]
    return shown + [
        f'- {source(one, zone)[:10]}: a match with outside text; history(open="p{one.id}") shows it'
        for one in stubs[:_MOST_STUBS]
    ]
