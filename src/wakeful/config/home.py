"""Where things are in a Wakeful home."""

import os
from dataclasses import dataclass
from pathlib import Path

from wakeful.config.load import parse_settings, read_text
from wakeful.config.secrets import Secrets
from wakeful.config.settings import Settings

MAIN = "main"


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
    def wake_file(self) -> Path:
        return self.root / ".wake-now"

    @property
    def backups(self) -> Path:
        return self.root / "backups"

    def workspace(self, agent: str) -> Path:
        return self.root / "agents" / agent

    def create(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)

    def settings(self) -> Settings:
        return parse_settings(read_text(self.settings_file), str(self.settings_file))

    def secrets(self, settings: Settings) -> Secrets:
        return Secrets(self.env_file, os.environ, settings.secret_names)
