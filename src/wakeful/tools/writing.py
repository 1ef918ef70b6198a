"""The tools that change files, and the one place where trust decides whether they may."""

from pathlib import Path

from pydantic import BaseModel

from wakeful.domain.approvals import Action, ApprovalState
from wakeful.domain.errors import BadInput
from wakeful.policy.trust import Verdict, may_write, own_words
from wakeful.store.transaction import Store, Tx
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import files
from wakeful.workspace.cause import MOST_MESSAGES
from wakeful.workspace.places import PROGRESS, Workspace

GRANTS = "grants"
"""The state that lists the files which exposed turns may write."""
_MOST_ACTIONS = 10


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
    before = _contents(path)
    with scope.store.write() as tx:
        granted = workspace.name(path) in (tx.state.get(GRANTS) or [])
        exposed = turn.exposed and not _remembers(tx, scope, change, path)
        verdict = may_write(workspace.zone(path), turn.lane, exposed=exposed, granted=granted)
        if verdict is Verdict.REFUSE:
            raise BadInput("only the runtime writes that file")
        if verdict is Verdict.ASK:
            return _ask(tx, scope, change, path)
        after = change.applied_to(before)
        if after == before and path.exists():
            return Result("The file already reads so.")
        # The mark commits before the bytes land, so that a crash cannot leave them unmarked.
        if exposed:
            tx.marks.add([path, *(folder for folder in path.parents if not folder.exists())])
        tx.calls.keep_replaced(scope.call, files.as_text(before))
        did = "progress_saved" if path == workspace.own(PROGRESS) else "changed"
        tx.turns.change(turn.id, **{did: True})
    _store(scope.store, path, after, cleans=isinstance(change, Write) and not turn.exposed)
    return Result("Saved.")


def _remembers(tx: Tx, scope: Scope, change: Write | Edit, path: Path) -> bool:
    """Appending what the owner has just said to MEMORY.md brings in no outside text."""
    if not isinstance(change, Edit) or change.old or path != scope.workspace.own("MEMORY.md"):
        return False
    events = tx.inbox.of_turn(scope.turn.id, MOST_MESSAGES)
    return own_words(change.new, [event.text for event in events if not event.outside])


def _store(store: Store, path: Path, data: bytes, *, cleans: bool) -> None:
    files.replace(path, data)
    if cleans:
        with store.write() as tx:
            tx.marks.clear(path)


def _ask(tx: Tx, scope: Scope, change: Write | Edit, path: Path) -> Result:
    tool = "write" if isinstance(change, Write) else "edit"
    arguments = change.model_dump() | {"path": scope.workspace.name(path)}
    action = Action(tool=tool, arguments=arguments, path=str(path), before=files.digest(path))
    asked = tx.approvals.in_state(ApprovalState.DRAFT, ApprovalState.PENDING)
    draft = next((approval for approval in asked if approval.turn == scope.turn.id), None)
    if same := next((approval for approval in asked if action in approval.actions), None):
        number = same.id
    else:
        actions = [*(draft.actions if draft else []), action]
        if len(actions) > _MOST_ACTIONS:
            raise BadInput(f"one turn can ask for at most {_MOST_ACTIONS} actions")
        # The owner should not be asked for something that could never be done.
        _outcome(scope.workspace, actions)
        if draft:
            tx.approvals.change(draft, actions=actions)
        number = draft.id if draft else tx.approvals.draft(scope.turn, action)
    return Result(
        f"Not done yet: this turn has seen outside text, so it needs approval {number}. The owner "
        "is asked when the turn ends, and the runtime then does it. Do not repeat it."
    )


def _outcome(workspace: Workspace, actions: list[Action]) -> dict[Path, bytes]:
    """What each file would hold after the actions."""
    outcome: dict[Path, bytes] = {}
    for action in actions:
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
    whole = {Path(action["path"]) for action in actions if action["tool"] == "write"}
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
