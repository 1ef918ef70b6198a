"""Writes the file that systemd or launchd needs, and makes the calls that put it in force."""

import os
import plistlib
import re
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from hashlib import sha256
from pathlib import Path

from wakeful.cli.setup import wsl
from wakeful.config.home import Home
from wakeful.domain.decoding import decoded
from wakeful.domain.errors import BadInput, WakefulError
from wakeful.domain.text import one_line
from wakeful.runtime.process import lock

_CALL_SECONDS = 660
_START_SECONDS = 600
_LAUNCH_SECONDS = 10
_STOP_SECONDS = 30
_LOOK_SECONDS = 0.2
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
TimeoutStartSec={start}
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

    def __init__(self, home: Home, starter: str = "run") -> None:
        self.home = home
        usual = home == Home.find("~/.wakeful")
        self.name = "wakeful" if usual else f"wakeful-{sha256(bytes(home.root)).hexdigest()[:8]}"
        # -P keeps the folder that it starts in off Python's path.
        self._command = [sys.executable, "-P", "-m", "wakeful", starter, "--home", str(home.root)]
        folders = [*os.environ.get("PATH", os.defpath).split(":"), os.path.dirname(sys.executable)]
        self._path = ":".join(dict.fromkeys(filter(os.path.isabs, folders)))
        if not "".join([*self._command, self._path]).isprintable():
            raise BadInput("a service cannot have a control character in its home or PATH")

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def check(self) -> None:
        """Raises unless this user can have services."""

    @abstractmethod
    def active(self) -> bool:
        """Says whether the service has a process now."""

    @abstractmethod
    def enable(self, *, start: bool) -> None:
        """Puts the file in force. With `start`, it raises unless the daemon has come up."""

    @abstractmethod
    def remove(self) -> None: ...

    def _call(self, *arguments: str, needed: bool = True) -> str | None:
        """Returns what the call printed, or None if it failed and was not `needed`."""
        if not (program := shutil.which(self.program, path=os.environ.get("PATH", ""))):
            raise WakefulError(f"there is no {self.program} here")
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
            said = one_line(decoded(done.stderr), 300)
            raise WakefulError(f"`{what}` failed: {said}")
        return None if done.returncode else decoded(done.stdout)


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
    def journal(self) -> str:
        """Returns the command that shows systemd's own record of the service."""
        return f"journalctl --user-unit {self.name}"

    def text(self) -> str:
        python, *rest = self._command
        if set(python) & set("\"'\\"):
            raise BadInput(f"systemd runs no program with a quote or \\ in its path: {python}")
        command = " ".join(map(_quoted, [f":{python}", *rest]))
        path = _quoted(f"PATH={self._path}")
        return _UNIT.format(command=command, path=path, start=_START_SECONDS, stop=_STOP_SECONDS)

    def check(self) -> None:
        try:
            self._call("--user", "show", "--property=Version")
        except WakefulError as error:
            if wsl.is_here():
                raise WakefulError(f"{error}; {wsl.SYSTEMD}") from None
            raise

    def active(self) -> bool:
        return self._call("--user", "is-active", self.file.name, needed=False) is not None

    def enable(self, *, start: bool) -> None:
        self._call("--user", "daemon-reload")
        self._call("--user", "enable", self.file.name)
        if start:
            # With Type=notify this returns once the daemon is ready, and fails if it never is.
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
        return str(self.home.log_file)

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    @property
    def _job(self) -> str:
        return f"{self._domain}/{self.name}"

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

    def _described(self) -> str | None:
        """Returns what launchd says of the job, or None if it is not loaded."""
        return self._call("print", self._job, needed=False)

    def active(self) -> bool:
        # A job stays loaded between two tries, when it has no process.
        return bool(re.search(r"^\s*pid = \d", self._described() or "", re.MULTILINE))

    def enable(self, *, start: bool) -> None:
        # A job that was once disabled stays so, whatever its file says.
        self._call("enable", self._job)
        if start:
            self._unload()
            logged = len(self._logged())
            self._call("bootstrap", self._domain, str(self.file))
            if not self._comes_up():
                said = one_line("".join(self._logged()[logged:][-1:]), 300) or "its log is silent"
                raise WakefulError(f"launchd took the service, but Wakeful did not start: {said}")

    def _logged(self) -> list[str]:
        try:
            return Path(self.log).read_text(errors="replace").splitlines()
        except OSError:
            return []

    def _comes_up(self) -> bool:
        """Waits for the daemon, since `bootstrap` succeeds even if the program then fails."""
        began, had_process = time.monotonic(), False
        while not lock.running(self.home):
            waited = time.monotonic() - began
            if self.active():
                had_process = True
            elif had_process or waited > _LAUNCH_SECONDS:
                return False
            if waited > _START_SECONDS:
                return False
            time.sleep(_LOOK_SECONDS)
        return True

    def remove(self) -> None:
        self._unload()
        self.file.unlink()

    def _unload(self) -> None:
        """Stops the job and waits for it, since `bootout` can return while it is still stopping."""
        self._call("bootout", self._job, needed=False)
        deadline = time.monotonic() + _STOP_SECONDS + 5
        while self._described() is not None:
            if time.monotonic() > deadline:
                raise WakefulError(f"launchd did not stop {self.name}")
            time.sleep(_LOOK_SECONDS)


MANAGERS: dict[str, type[Systemd | Launchd]] = {"systemd": Systemd, "launchd": Launchd}
USUAL = "launchd" if sys.platform == "darwin" else "systemd"
