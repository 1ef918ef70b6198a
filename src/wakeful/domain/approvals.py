"""Actions that wait for the owner's approval."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypedDict, final


@final
class FileAction(TypedDict):
    tool: str
    arguments: dict[str, Any]
    path: str
    """Where the path led when the action was asked for."""
    before: str
    """A hash of that file at the time."""


@final
class OtherAction(TypedDict):
    tool: str
    """The `action_name` of the tool that runs it. It is stored, so it must never be renamed."""
    arguments: dict[str, Any]


Action = FileAction | OtherAction


def on_files(actions: list[Action]) -> list[FileAction]:
    return [action for action in actions if "path" in action]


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
