"""What each worker of a fleet last said of itself, in a small file in the home that they share.

These say whether a fleet is running, and `status` shows them. Temporal decides who does what.
"""

import json
import os
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from wakeful.config.home import Home

SILENT_SECONDS = 15
"""A worker that has not reported for this long is taken to be gone."""
_FORGOTTEN_AFTER = 3600


@dataclass(frozen=True)
class WorkerReport:
    name: str
    port: int
    at: float
    agents: int = 0
    listeners: int = 0
    store_trouble: str | None = None
    temporal_trouble: str | None = None

    def is_living(self, now: float) -> bool:
        return now - self.at < SILENT_SECONDS

    @property
    def trouble(self) -> str | None:
        return self.store_trouble or self.temporal_trouble


def name_for(port: int) -> str:
    """Returns the name of this machine's worker on that port."""
    return f"{socket.gethostname()}:{port}"


def _folder(home: Home) -> Path:
    return home.root / ".workers"


def read(home: Home) -> list[WorkerReport]:
    reports = []
    for path in sorted(_folder(home).glob("*.json")):
        # Its worker may be removing it.
        with suppress(OSError, ValueError, TypeError):
            reports.append(WorkerReport(**json.loads(path.read_bytes())))
    return reports


def living(home: Home, now: float) -> list[WorkerReport]:
    return [report for report in read(home) if report.is_living(now)]


def write(home: Home, report: WorkerReport) -> None:
    _folder(home).mkdir(mode=0o700, exist_ok=True)
    draft = _folder(home) / f"{report.name}.new"
    draft.write_text(json.dumps(asdict(report)))
    os.replace(draft, draft.with_suffix(".json"))


def remove(home: Home, name: str) -> None:
    (_folder(home) / f"{name}.json").unlink(missing_ok=True)


def remove_forgotten(home: Home, now: float) -> None:
    for report in read(home):
        if now - report.at > _FORGOTTEN_AFTER:
            remove(home, report.name)
