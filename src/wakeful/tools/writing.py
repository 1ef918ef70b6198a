"""The tools that change files, and the one place where trust decides whether they may."""

from functools import partial
from pathlib import Path

from pydantic import BaseModel

from wakeful.domain.approvals import Action, FileAction, on_files
from wakeful.domain.causes import Queue
from wakeful.domain.errors import BadInput
from wakeful.policy.trust import Verdict, may_write
from wakeful.store import keys
from wakeful.store.transaction import Store, Tx
from wakeful.tools.approvals import ask
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import checklist, files
from wakeful.workspace.places import CHECKLIST, PLANS, PROGRESS, Workspace

# A turn that changed the file which caused it could stamp its own task, or cause itself again.
_CAUSED_BY = {Queue.PLAN: PLANS, Queue.AUTONOMY: PLANS, Queue.CHECKLIST: (CHECKLIST,)}


class Write(BaseModel):
    path: str
    content: str

    def applied_to(self, _: bytes) -> bytes:
        return self.content.encode()


class Edit(BaseModel):
    path: str
    old: str
    new: str

    def applied_to(self, data: bytes) -> bytes:
        """Works on bytes, so that a BOM, line endings and all else stay as they were."""
        old, new = self.old.encode(), self.new.encode()
        ending = b"\r\n" if b"\r\n" in data else b"\n"
        if old not in data:
            old = old.replace(b"\n", ending)
        new = new.replace(b"\r\n", b"\n").replace(b"\n", ending)
        if not old:
            return data + (ending if data and not data.endswith(b"\n") else b"") + new
        if data.count(old) != 1:
            raise BadInput(f"`old` must occur exactly once, and occurs {data.count(old)} times")
        return data.replace(old, new)


_CHANGES: dict[str, type[Write | Edit]] = {"write": Write, "edit": Edit}


def _contents(path: Path) -> bytes:
    return files.read_bytes(path) if path.exists() else b""


async def _change(scope: Scope, change: Write | Edit) -> Result:
    workspace, turn = scope.workspace, scope.turn
    path = workspace.locate(change.path)
    if any(workspace.is_own(path, name) for name in _CAUSED_BY.get(turn.cause, ())):
        raise BadInput("this turn cannot change that file; the runtime keeps its books")
    before = _contents(path)
    with scope.store.write() as tx:
        granted = workspace.name(path) in tx.state.get(keys.GRANTS)
        opened = Workspace(workspace.root, workspace.home, scope.grant.dirs).dirs
        # Git would run what is written under .git the next time that the owner uses it.
        in_git = ".git" in (part.casefold() for part in path.parts)
        granted |= any(map(path.is_relative_to, opened)) and not in_git
        verdict = may_write(workspace.zone(path), turn.lane, exposed=turn.exposed, granted=granted)
        if verdict is Verdict.REFUSE:
            raise BadInput("only the runtime writes that file")
        if verdict is Verdict.ASK:
            return _ask(tx, scope, change, path)
        after = change.applied_to(before)
        if turn.cause.traits.scheduled and workspace.is_own(path, CHECKLIST):
            old, new = (set(checklist.open_in(files.as_text(data))) for data in (before, after))
            if new - old:
                raise BadInput("this turn cannot add to the checklist, whose lines become jobs")
        if after == before and path.exists():
            return Result("The file already reads so.")
        # The mark commits before the bytes land, so that a crash cannot leave them unmarked.
        if turn.exposed:
            tx.marks.add([path, *(folder for folder in path.parents if not folder.exists())])
        tx.calls.keep_replaced(scope.call, files.as_text(before))
        did = "progress_saved" if path == workspace.own(PROGRESS) else "changed"
        tx.turns.change(turn.id, **{did: True})
    _store(scope.store, path, after, cleans=isinstance(change, Write) and not turn.exposed)
    return Result("Saved.")


def _store(store: Store, path: Path, data: bytes, *, cleans: bool) -> None:
    files.replace(path, data)
    if cleans:
        with store.write() as tx:
            tx.marks.clear(path)


def _ask(tx: Tx, scope: Scope, change: Write | Edit, path: Path) -> Result:
    action = FileAction(
        tool="write" if isinstance(change, Write) else "edit",
        arguments=change.model_dump() | {"path": scope.workspace.name(path)},
        path=str(path),
        before=files.digest(path),
    )
    return ask(tx, scope, action, partial(_outcome, scope.workspace))


def _outcome(workspace: Workspace, actions: list[Action]) -> dict[Path, bytes]:
    """What each file would hold after the actions."""
    outcome: dict[Path, bytes] = {}
    for action in on_files(actions):
        change = _CHANGES[action["tool"]].model_validate(action["arguments"])
        path = workspace.locate(change.path)
        if str(path) != action["path"]:
            raise BadInput(f"{change.path} now leads somewhere else")
        if isinstance(change, Write) and files.digest(path) != action["before"]:
            raise BadInput(f"{change.path} has changed since, and that change would be lost")
        outcome[path] = change.applied_to(outcome[path] if path in outcome else _contents(path))
    return outcome


def run_approved(store: Store, workspace: Workspace, actions: list[Action]) -> None:
    """If any of the actions no longer fits its file, none is done."""
    whole = {Path(action["path"]) for action in on_files(actions) if action["tool"] == "write"}
    for path, data in _outcome(workspace, actions).items():
        _store(store, path, data, cleans=path in whole)


WRITE = Tool("write", "Create or replace a file.", Write, _change, effects=True)
EDIT = Tool(
    "edit",
    "Replace the one occurrence of `old` in a file. An empty `old` appends.",
    Edit,
    _change,
    effects=True,
)
