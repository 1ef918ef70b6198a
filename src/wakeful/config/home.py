"""Says where things are in a Wakeful home."""

import os
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

# A command that the daemon does needs the home's paths, and must not wait for pydantic to load.
if TYPE_CHECKING:
    from wakeful.config.secrets import Secrets
    from wakeful.config.settings import Settings

_NOT_A_SCRIPT = re.compile(r"^[.#]|(~|\.(example|bak|orig|md|txt|json))$")


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def find(cls, given: str | None) -> "Home":
        path = given or os.environ.get("WAKEFUL_HOME") or "~/.wakeful"
        return cls(Path(os.path.expanduser(path)).resolve())

    @property
    def settings_file(self) -> Path:
        return self.root / "wakeful.toml"

    @property
    def env_file(self) -> Path:
        return self.root / ".env"

    @property
    def store_file(self) -> Path:
        return self.root / "state.db"

    @property
    def log_file(self) -> Path:
        return self.root / "wakeful.log"

    @property
    def store_note(self) -> Path:
        """Returns the file that says which PostgreSQL database the daemon has opened."""
        return self.root / ".store"

    @property
    def wake_file(self) -> Path:
        return self.root / ".wake-now"

    @property
    def backups(self) -> Path:
        return self.root / "backups"

    @property
    def comms(self) -> Path:
        return self.root / "comms"

    def scripts(self) -> dict[Path, float]:
        """Returns the owner's adapters, with when each was saved.

        Backups and examples do not count.
        """
        found = {}
        with suppress(OSError):
            for name in sorted(os.listdir(self.comms)):
                path = self.comms / name
                wanted = not _NOT_A_SCRIPT.search(name) and name.isprintable()
                if wanted and os.access(path, os.X_OK) and path.is_file():
                    found[path] = path.stat().st_mtime
        return found

    def workspace(self, agent: str) -> Path:
        return self.root / "agents" / agent

    def create(self) -> None:
        """Makes the home if it is missing, and closes it to other users if it is open."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        store = self.root.glob(f"{self.store_file.name}*")
        backups = self.backups.glob("wakeful-*.zip")
        for path in (self.root, self.env_file, *store, self.backups, *backups):
            _make_private(path)

    def roster(self) -> "dict[str, Settings]":
        """Returns each agent's settings, as they are saved."""
        from wakeful.config.load import parse_agents, read_text

        return parse_agents(read_text(self.settings_file), str(self.settings_file))

    def secrets(self, roster: "Mapping[str, Settings]") -> "Secrets":
        """Returns the secrets of all agents together, so that none reaches another's prompt."""
        from wakeful.config.secrets import Secrets

        named = {name for settings in roster.values() for name in settings.secret_names}
        return Secrets(self.env_file, os.environ, named)


def _make_private(path: Path) -> None:
    # A file may be missing, or mounted read-only. What a link leads to is not Wakeful's to change.
    with suppress(OSError):
        mode = path.lstat().st_mode
        if mode & 0o077 and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~0o077)
