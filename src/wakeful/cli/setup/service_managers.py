"""Writes the file that systemd or launchd needs, and makes the calls that put it in force."""

import os
import plistlib
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from hashlib import sha256
from pathlib import Path

from wakeful.config.home import Home
from wakeful.domain.errors import BadInput, WakefulError
from wakeful.domain.text import one_line

_CALL_SECONDS = 660
_STOP_SECONDS = 30
_UNIT = """\
[Unit]
Description=Wakeful
# It tries again for as long as it takes, as when the disk was full.
StartLimitIntervalSec=0

[Service]
Type=notify
# After the colon, a dollar sign is only that.
ExecStart={command}
Environment={path}
WatchdogSec=180
# A large store takes a while to check.
TimeoutStartSec=600
TimeoutStopSec={stop}
Restart=on-failure
RestartSec=30
# Wrong settings stay wrong until somebody fixes them.
RestartPreventExitStatus=2
# A script in comms/ may have taken messages off their server, so it is left to finish.
KillMode=process
# A core dump would hold the secrets.
LimitCORE=0

[Install]
WantedBy=default.target
"""


class Manager(ABC):
    program: str
    advice: str

    def __init__(self, home: Home) -> None:
        self.home = home
        usual = home == Home.find("~/.wakeful")
        self.name = "wakeful" if usual else f"wakeful-{sha256(bytes(home.root)).hexdigest()[:8]}"
        # -P keeps the folder that it starts in off Python's path.
        self._command = [sys.executable, "-P", "-m", "wakeful", "run", "--home", str(home.root)]
        folders = [*os.environ.get("PATH", os.defpath).split(":"), os.path.dirname(sys.executable)]
        self._path = ":".join(dict.fromkeys(filter(os.path.isabs, folders)))
        if not "".join([*self._command, self._path]).isprintable():
            raise BadInput("a service cannot have a control character in its home or PATH")

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @property
    @abstractmethod
    def log(self) -> str:
        """Returns how to read the service's log."""

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def check(self) -> None:
        """Raises unless this user can have services."""

    @abstractmethod
    def active(self) -> bool: ...

    @abstractmethod
    def enable(self, *, start: bool) -> None: ...

    @abstractmethod
    def remove(self) -> None: ...

    def _call(self, *arguments: str, needed: bool = True) -> bool:
        if not (program := shutil.which(self.program, path=os.environ.get("PATH", ""))):
            raise WakefulError(f"there is no {self.program} here; see docs/operations.md")
        what = " ".join([self.program, *arguments])
        try:
            done = subprocess.run(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_CALL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise WakefulError(f"`{what}` did not answer") from None
        if done.returncode and needed:
            said = one_line(done.stderr.decode(errors="replace"), 300)
            raise WakefulError(f"`{what}` failed: {said}")
        return not done.returncode


def _quoted(word: str) -> str:
    """Quotes a word as systemd.syntax(7) says. A percent sign would begin a specifier."""
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


class Systemd(Manager):
    program = "systemctl"
    advice = "To run it from boot and after you log out: loginctl enable-linger"

    @property
    def file(self) -> Path:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return config / "systemd" / "user" / f"{self.name}.service"

    @property
    def log(self) -> str:
        return f"journalctl --user-unit {self.name}"

    def text(self) -> str:
        python, *rest = self._command
        if set(python) & set("\"'\\"):
            raise BadInput(f"systemd runs no program with a quote or \\ in its path: {python}")
        command = " ".join(map(_quoted, [f":{python}", *rest]))
        return _UNIT.format(command=command, path=_quoted(f"PATH={self._path}"), stop=_STOP_SECONDS)

    def check(self) -> None:
        self._call("--user", "show", "--property=Version")

    def active(self) -> bool:
        return self._call("--user", "is-active", self.file.name, needed=False)

    def enable(self, *, start: bool) -> None:
        self._call("--user", "daemon-reload")
        self._call("--user", "enable", self.file.name)
        if start:
            self._call("--user", "restart", self.file.name)

    def remove(self) -> None:
        self._call("--user", "disable", "--now", self.file.name)
        self.file.unlink()
        self._call("--user", "daemon-reload")


class Launchd(Manager):
    program = "launchctl"
    advice = "It runs while you are logged in and the Mac is awake."

    @property
    def file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"

    @property
    def log(self) -> str:
        return str(self.home.root / "wakeful.log")

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    def text(self) -> str:
        job = {
            "Label": self.name,
            "ProgramArguments": [*self._command, "--log-file", self.log],
            "EnvironmentVariables": {"PATH": self._path},
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            # launchd cannot tell wrong settings from a crash, so every restart is slow.
            "ThrottleInterval": 60,
            "ExitTimeOut": _STOP_SECONDS,
            # For what Python says before Wakeful opens the log itself.
            "StandardErrorPath": self.log,
        }
        return plistlib.dumps(job).decode()

    def check(self) -> None:
        self._call("print", self._domain)

    def active(self) -> bool:
        return self._call("print", f"{self._domain}/{self.name}", needed=False)

    def enable(self, *, start: bool) -> None:
        if start:
            self._unload()
            self._call("bootstrap", self._domain, str(self.file))

    def remove(self) -> None:
        self._unload()
        self.file.unlink()

    def _unload(self) -> None:
        """Stops the job and waits for it, since `bootout` can return while it is still stopping."""
        self._call("bootout", f"{self._domain}/{self.name}", needed=False)
        deadline = time.monotonic() + _STOP_SECONDS + 5
        while self.active():
            if time.monotonic() > deadline:
                raise WakefulError(f"launchd did not stop {self.name}")
            time.sleep(0.2)


MANAGERS: dict[str, type[Systemd | Launchd]] = {"systemd": Systemd, "launchd": Launchd}
USUAL = "launchd" if sys.platform == "darwin" else "systemd"
