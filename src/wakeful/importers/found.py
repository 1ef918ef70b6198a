"""Describes what a reader finds in another system's home, in terms that name none of them."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path


@dataclass(frozen=True)
class File:
    data: bytes
    modified: float | None = None
    executable: bool = False


@dataclass(frozen=True)
class Secret:
    """Holds a secret's value, or else the variable in which the other system expected it."""

    value: str = field(default="", repr=False)
    variable: str = ""


@dataclass(frozen=True)
class Model:
    provider: str
    name: str
    url: str = ""
    key: Secret = Secret()


@dataclass(frozen=True)
class Bot:
    token: Secret
    allowed: tuple[str, ...]
    url: str = ""


@dataclass(frozen=True)
class Job:
    id: str
    name: str
    prompt: str
    cron: str = ""
    zone: str = ""
    """`cron` is read in this zone. If it is empty, the machine's applies."""
    every_seconds: float = 0
    at: datetime | None = None
    skills: tuple[str, ...] = ()
    silent: bool = False
    enabled: bool = True
    obstacle: str = ""
    """This says why the job cannot be carried over."""
    extras: tuple[str, ...] = ()
    """These options of the job have no counterpart here."""


@dataclass
class Found:
    peer: str
    root: Path
    workspace: Path
    files: dict[str, File] = field(default_factory=dict)
    """Each key is the file's place in Wakeful's workspace."""
    skills: dict[str, dict[str, File]] = field(default_factory=dict)
    jobs: list[Job] = field(default_factory=list)
    model: Model | None = None
    bot: Bot | None = None
    zone: str = ""
    secrets: set[str] = field(default_factory=set)
    left: list[tuple[str, str]] = field(default_factory=list)
    """Each pair says what stays behind, and why."""


@dataclass
class Report:
    brought: list[str] = field(default_factory=list)
    same: list[str] = field(default_factory=list)
    left: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
