"""Works out what a turn did to a folder, and puts the earlier files back. It blocks."""

import math
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from secrets import token_hex
from unicodedata import normalize

from wakeful.policy.trust import Zone
from wakeful.snapshots import scan
from wakeful.snapshots.archive import Archive, Difference, unescaped
from wakeful.snapshots.keeping import changes_in, is_git_index, repository_of, take
from wakeful.snapshots.scan import CannotKeep, Version
from wakeful.store.undoable import Before, Undoable
from wakeful.workspace.files import folder_of, printed
from wakeful.workspace.places import Workspace

CHANGED_SINCE = "changed since"
_NOT_KEPT = "too large or unreadable, so there is no copy"
_UNSURE = "the turn was cut off, so the change may be yours"


@dataclass(frozen=True)
class Changed:
    """What a turn did to one path, over all its steps."""

    path: Path
    before: Version | None
    after: Version | None
    archive: Archive
    """It holds `before`."""
    later_archive: Archive
    """It holds `after`."""
    was_marked: bool
    doubt: str = ""
    """Why putting it back could lose what somebody else did."""

    @property
    def is_folder(self) -> bool:
        return all(stat.S_ISDIR(one.mode) for one in (self.before, self.after) if one)

    @property
    def repository(self) -> str | None:
        return repository_of(str(self.path))

    @property
    def is_git_object(self) -> bool:
        return bool(self.repository and "objects" in self.path.relative_to(self.repository).parts)


def changes_of(workspace: Workspace, rows: Sequence[Undoable]) -> list[Changed]:
    """Joins a turn's steps into one change for each path, with folders before what is in them."""
    found: dict[Path, Changed] = {}
    ended: dict[Path, float] = {}
    for row in rows:
        archive = Archive(workspace.home, row.subject)
        marks = _Marks(workspace, archive.folder, row.before)
        end = row.after["at_ns"] if row.after else math.inf
        for name, (before, after) in _differences(workspace, archive, row).items():
            path = archive.folder / name
            doubt = _UNSURE if after and not row.after else ""
            if not (first := found.get(path)):
                found[path] = Changed(path, before, after, archive, archive, marks.had(path), doubt)
            elif end < ended[path]:
                # A step within another, as when an external agent calls `write`.
                continue
            else:
                if row.before["at_ns"] > ended[path] and first.after != before:
                    doubt = CHANGED_SINCE
                doubt = doubt or first.doubt
                found[path] = replace(first, after=after, later_archive=archive, doubt=doubt)
            ended[path] = end
    return [found[path] for path in sorted(found) if found[path].before != found[path].after]


def _differences(workspace: Workspace, archive: Archive, row: Undoable) -> dict[str, Difference]:
    trees = [side["tree"] for side in (row.before, row.after) if side]
    if not archive.has(*trees):
        raise CannotKeep(f"the snapshot of turn {row.turn} is no longer kept")
    if not row.after:
        only = row.before["only"]
        trees.append(take(workspace, archive, only and list(map(unescaped, only))).tree)
    return changes_in(archive, row.before, trees[-1])


class _Marks:
    """The marks that a folder had when its snapshot was taken."""

    def __init__(self, workspace: Workspace, folder: Path, before: Before) -> None:
        self._workspace = workspace
        self._paths = {_folded(folder / unescaped(name)) for name in before["marked"]}
        self._trees = [_folded(folder / unescaped(name)) for name in before["marked_whole"]]

    def had(self, path: Path) -> bool:
        if (folded := _folded(path)) in self._paths:
            return True
        covered = any(map(folded.is_relative_to, self._trees))
        return covered and self._workspace.zone(path) is not Zone.STANDING


def _folded(path: Path) -> Path:
    """Spells a path as marks are compared: macOS takes several spellings for one file."""
    return Path(normalize("NFC", printed(str(path))).casefold())


@dataclass
class Restoration:
    """What undo will do, or has done."""

    wanted: list[Changed] = field(default_factory=list)
    refused: list[tuple[Changed, str]] = field(default_factory=list)
    trouble: str = ""
    """Why no file can be put back at all."""

    @property
    def is_whole(self) -> bool:
        return not (self.refused or self.trouble)


def plan(changes: Sequence[Changed]) -> Restoration:
    """Compares each change with the file as it is now, and decides whether to take it back."""
    result = Restoration()
    made = {str(one.path) for one in changes if one.path.name == ".git" and not one.before}
    for change in changes:
        # Later commits may be built on the objects that the turn added, and they do no harm.
        if not change.before and change.is_git_object and change.repository not in made:
            continue
        try:
            now = scan.present(change.path.parent, change.path.name)
        except OSError as error:
            result.refused.append((change, str(error.strerror)))
            continue
        if now == change.before:
            continue
        if reason := _objection(change, now):
            result.refused.append((change, reason))
        else:
            result.wanted.append(change)
    # Half of a repository's records would be worse than either whole.
    moved_on = {
        change.repository
        for change, _ in result.refused
        if change.repository and (change.repository in made or not is_git_index(str(change.path)))
    }
    result.refused += [(c, CHANGED_SINCE) for c in result.wanted if c.repository in moved_on]
    result.wanted = [change for change in result.wanted if change.repository not in moved_on]
    return result


def _objection(change: Changed, now: Version | None) -> str:
    if change.before and not change.before.kept:
        return _NOT_KEPT
    return change.doubt or ("" if now == change.after else CHANGED_SINCE)


def carry_out(planned: Restoration) -> Restoration:
    """Does what was planned. Running it again after a crash does the rest."""
    failed: dict[Path, str] = {}
    for change in reversed(planned.wanted):
        try:
            _clear(change)
        except OSError as error:
            failed[change.path] = error.strerror or CHANGED_SINCE
    returning = [one for one in planned.wanted if one.before and one.path not in failed]
    for subject in dict.fromkeys(one.archive.subject for one in returning):
        group = [one for one in returning if one.archive.subject == subject]
        contents = group[0].archive.contents([one.before for one in group if one.before])
        for change, data in zip(group, contents, strict=True):
            try:
                _put(change, data)
            except OSError as error:
                failed[change.path] = error.strerror or CHANGED_SINCE
    # Last, since a folder that was read-only could not have been filled.
    for change in reversed(returning):
        if change.before and stat.S_ISDIR(change.before.mode):
            with suppress(OSError):
                _set_folder_mode(change.path, change.before.mode)
    return Restoration(
        [one for one in planned.wanted if one.path not in failed],
        planned.refused + [(one, failed[one.path]) for one in planned.wanted if one.path in failed],
        planned.trouble,
    )


def _check_unchanged(change: Changed) -> None:
    """Looks once more just before a file goes, since a large undo takes a while."""
    if scan.present(change.path.parent, change.path.name) not in (None, change.after):
        raise FileExistsError


def _clear(change: Changed) -> None:
    """Removes what the turn made, unless the earlier version can simply replace it."""
    before, after = change.before, change.after
    if not after or (before and stat.S_ISDIR(before.mode) == stat.S_ISDIR(after.mode)):
        return
    _check_unchanged(change)
    with folder_of(change.path) as above:
        remove = os.rmdir if stat.S_ISDIR(after.mode) else os.unlink
        remove(change.path.name, dir_fd=above)


def _put(change: Changed, data: bytes) -> None:
    assert change.before
    mode, name, draft = change.before.mode, change.path.name, f".wakeful-{token_hex(8)}"
    with folder_of(change.path, create=True) as above:
        if stat.S_ISDIR(mode):
            with suppress(FileExistsError):
                os.mkdir(name, 0o700, dir_fd=above)
            return
        try:
            if stat.S_ISLNK(mode):
                os.symlink(os.fsdecode(data), draft, dir_fd=above)
            else:
                handle = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=above)
                with open(handle, "wb") as file:
                    file.write(data)
                    file.flush()
                    os.fchmod(handle, stat.S_IMODE(mode))
            _check_unchanged(change)
            os.replace(draft, name, src_dir_fd=above, dst_dir_fd=above)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=above)


def _set_folder_mode(path: Path, mode: int) -> None:
    with folder_of(path) as above:
        handle = os.open(path.name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=above)
    try:
        os.fchmod(handle, stat.S_IMODE(mode))
    finally:
        os.close(handle)
