"""Actions that wait for the owner's word."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, TypedDict


class FileAction(TypedDict):
    tool: Literal["write", "edit"]
    arguments: dict[str, Any]
    path: str
    """Where the path led when the action was asked for."""
    before: str
    """A digest of that file at the time."""


class OtherAction(TypedDict):
    tool: Literal["schedule", "watch", "cancel", "shell", "mcp", "mail"]
    arguments: dict[str, Any]


Action = FileAction | OtherAction


def on_files(actions: list[Action]) -> list[FileAction]:
    return [a for a in actions if a["tool"] == "write" or a["tool"] == "edit"]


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
