"""Actions that wait for the owner's approval."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NotRequired, TypedDict, final


@final
class FileAction(TypedDict):
    tool: str
    arguments: dict[str, Any]
    path: str
    """Where the path led when the action was asked for."""
    before: str
    """A hash of that file at the time."""
    diff: NotRequired[str]
    """What it would change in that file. It is missing if the file did not exist."""


@final
class OtherAction(TypedDict):
    tool: str
    """The `action_name` of the tool that runs it. It is stored, so it must never be renamed."""
    arguments: dict[str, Any]


Action = FileAction | OtherAction


def on_files(actions: list[Action]) -> list[FileAction]:
    return [action for action in actions if "path" in action]


OPENING = "folder"
"""The action that opens a folder of `dirs` to the work that asked."""


def opening(folder: Path, work: str | None = None) -> OtherAction:
    """Returns the action for a folder. `work` names work that is handed over, if it is for that."""
    arguments = {"folder": str(folder), "work": work} if work else {"folder": str(folder)}
    return OtherAction(tool=OPENING, arguments=arguments)


def opened_by(actions: list[Action]) -> list[Path]:
    folders = (Path(one["arguments"]["folder"]) for one in actions if one["tool"] == OPENING)
    return list(dict.fromkeys(folders))


class ApprovalState(StrEnum):
    DRAFT = "draft"
    """Its turn is still running, and may add actions."""
    PENDING = "pending"
    APPROVED = "approved"
    RUNNING = "running"
    DONE = "done"
    DENIED = "denied"


@dataclass(frozen=True, kw_only=True)
class Approval:
    id: int
    turn: int
    at: float
    conversation: str | None
    """Where it was asked; once answered, where the result goes."""
    actions: list[Action]
    state: ApprovalState
