"""Runs PostgreSQL, Temporal and three workers on this machine's loopback, for `make fleet`.

All their data is in one folder, so a second run goes on where the first stopped.
"""

import argparse
import fcntl
import os
import pwd
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import Any
from urllib.parse import urlsplit

import psycopg

from wakeful.config.home import Home
from wakeful.config.secrets import Secrets
from wakeful.config.settings_file import SettingsFile
from wakeful.domain.errors import WakefulError
from wakeful.runtime.process import worker_reports
from wakeful.workspace import files

CLONE = Path(__file__).resolve().parents[1]
TOOLS = (CLONE / ".tools" / "fleet").resolve()
WAKEFUL = Path(sys.executable).with_name("wakeful")
WORKERS = 3
# The environment wins over .env, and there DATABASE_URL may well name another database.
URL_VARIABLE = "LOCAL_FLEET_DATABASE_URL"
START_SECONDS = 120
STOP_SECONDS = 30
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Failure(Exception):
    pass


class Stopped(Exception):
    """The user has asked it to stop."""


class Programs:
    """The running programs. `stack` stops them, in the reverse of the order of their start."""

    def __init__(self, logs: Path, stack: ExitStack) -> None:
        self._logs = logs
        self._stack = stack
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._must_stop = False
        # A handler that raised could lose a program that is just starting, or cut the stop short.
        for number in ENDING_SIGNALS:
            signal.signal(number, self._note_signal)

    def _note_signal(self, *_: object) -> None:
        self._must_stop = True

    def start(
        self, name: str, command: Sequence[object], stop: int = signal.SIGTERM, **options: Any
    ) -> None:
        with (self._logs / f"{name}.log").open("ab") as log:
            # In a session of its own it gets no Ctrl-C, so the servers can outlast the workers.
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self._running[name] = process
        self._stack.callback(_stop, process, stop)

    def wait_for(self, what: str, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            self.watch(0.1)
            if time.monotonic() > deadline:
                raise Failure(f"{what} did not start in {START_SECONDS} s; see {self._logs}.")

    def watch(self, seconds: float) -> None:
        """Waits, and raises if a signal has come or a program has ended."""
        time.sleep(seconds)
        if self._must_stop:
            raise Stopped
        for name, process in self._running.items():
            if process.poll() is not None:
                log = self._logs / f"{name}.log"
                end = "\n".join(log.read_text(errors="replace").splitlines()[-5:])
                raise Failure(f"{name} ended with status {process.returncode}. From {log}:\n{end}")


def _stop(process: subprocess.Popen[bytes], number: int) -> None:
    process.send_signal(number)
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return int(listening.getsockname()[1])


# PostgreSQL


@dataclass(frozen=True)
class PostgresUser:
    """Who PostgreSQL runs as, which it refuses to do as root."""

    folder: Path
    launcher: Sequence[str] = ()
    ids: Mapping[str, Any] = field(default_factory=dict)

    def command(self, program: str, *arguments: object) -> list[str]:
        return [*self.launcher, str(TOOLS / "bin" / program), *map(str, arguments)]

    @property
    def options(self) -> dict[str, Any]:
        return {"env": {}, "cwd": self.folder, **self.ids}


def postgres_user(folder: Path, home: Home) -> PostgresUser:
    # An agent's commands must not read the data. The sandbox hides the home from them.
    inside = home.root / "postgres"
    if os.geteuid() != 0:
        return PostgresUser(inside)
    nobody = pwd.getpwnam("nobody")
    # The user nobody cannot enter the home, but then the data's owner keeps others out.
    beside = folder / "postgres"
    is_open = is_open_to_all(folder) and is_open_to_all(TOOLS)
    if beside.exists() or (is_open and not inside.exists()):
        ids = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        return PostgresUser(beside, ids=ids)
    # In a user namespace it is nobody too, and can still enter root's private folders.
    launcher = [shutil.which("unshare") or "unshare"]
    launcher += [f"--map-user={nobody.pw_uid}", f"--map-group={nobody.pw_gid}"]
    with suppress(OSError):
        if subprocess.run([*launcher, "true"], capture_output=True).returncode == 0:
            return PostgresUser(inside, launcher)
    raise Failure(
        "PostgreSQL cannot run as root, and this machine gives it no user namespace. Run this as "
        f"an ordinary user, or from a clone that all users can enter, such as /opt/{CLONE.name}."
    )


def is_open_to_all(folder: Path) -> bool:
    return all(one.stat().st_mode & 0o001 for one in (folder, *folder.parents))


def start_postgres(user: PostgresUser, home: Home, programs: Programs) -> None:
    user.folder.mkdir(mode=0o700, exist_ok=True)
    os.chown(user.folder, user.ids.get("user", -1), user.ids.get("group", -1))
    data, port = user.folder / "data", free_port()
    secrets = Secrets(home.env_file, {})
    password = urlsplit(secrets.get(URL_VARIABLE) or "").password
    if data.exists() and not password:
        raise Failure(f"{home.env_file} has lost {URL_VARIABLE}, with the database's password.")
    password = password or token_hex(24)
    server = f"postgresql://wakeful:{password}@127.0.0.1:{port}"
    secrets.save(URL_VARIABLE, f"{server}/wakeful")
    if not data.exists():
        make_cluster(user, data, password)
    options = [f"--port={port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories="]
    command = user.command("postgres", "-D", data, *options)
    # With SIGTERM it would wait for every client to leave.
    programs.start("postgres", command, signal.SIGINT, **user.options)
    programs.wait_for("PostgreSQL", lambda: has_database(server))


def make_cluster(user: PostgresUser, data: Path, password: str) -> None:
    # It gets its name only when it is whole, so a run that is cut off here can be repeated.
    draft = data.with_name("draft")
    shutil.rmtree(draft, ignore_errors=True)
    with tempfile.NamedTemporaryFile("w", dir=data.parent) as file:
        print(password, file=file, flush=True)
        os.chown(file.name, user.ids.get("user", -1), -1)
        options = ["--username=wakeful", f"--pwfile={file.name}", "--auth=scram-sha-256"]
        options += ["--encoding=UTF8", "--locale=C"]
        made = subprocess.run(
            user.command("initdb", *options, draft),
            capture_output=True,
            text=True,
            start_new_session=True,
            **user.options,
        )
    if made.returncode:
        raise Failure(f"The database could not be made:\n{made.stderr}")
    draft.rename(data)


def has_database(server: str) -> bool:
    """Makes the database if it is missing. Returns False while the server does not answer."""
    try:
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            found = connection.execute("SELECT 1 FROM pg_database WHERE datname = 'wakeful'")
            if not found.rowcount:
                connection.execute("CREATE DATABASE wakeful")
    except psycopg.OperationalError as error:
        if "password authentication failed" in str(error):
            raise Failure(f"The password in {URL_VARIABLE} is not the database's.") from None
        return False
    return True


# Temporal


def start_temporal(folder: Path, programs: Programs) -> str:
    """Starts Temporal's development server, and returns its address."""
    own, port = folder / "temporal", free_port()
    own.mkdir(mode=0o700, exist_ok=True)
    temporal, address, env = TOOLS / "bin" / "temporal", f"127.0.0.1:{port}", {"HOME": str(own)}
    options = ["--headless", "--ip=127.0.0.1", f"--port={port}", "--log-level=error"]
    options += [f"--db-filename={own / 'temporal.db'}", "--sqlite-pragma=journal_mode=WAL"]
    programs.start("temporal", [temporal, "server", "start-dev", *options], env=env)

    def answers() -> bool:
        ask = [str(temporal), "operator", "cluster", "health", f"--address={address}"]
        return subprocess.run(ask, env=env, capture_output=True).returncode == 0

    programs.wait_for("Temporal", answers)
    return address


# The workers


def point_home_at(home: Home, temporal: str) -> None:
    file = SettingsFile(home.settings_file)
    file.set(["store", "url_env"], URL_VARIABLE)
    file.set(["fleet", "temporal"], temporal)
    files.replace(file.path, file.as_bytes())


def start_workers(home: Home, first_port: int, programs: Programs) -> list[int]:
    """Starts the workers, and returns their ports once all of them take work."""
    began = time.time()
    # The variables of the user's own Wakeful must not reach this one. A model's key may.
    env = {name: value for name, value in os.environ.items() if not name.startswith("WAKEFUL_")}
    for number in range(WORKERS):
        port = first_port + number if first_port else 0
        command = [WAKEFUL, "worker", "--home", home.root, "--port", port]
        programs.start(f"worker-{number + 1}", command, env=env)

    def ports() -> list[int]:
        reports = worker_reports.read(home)
        return sorted(one.port for one in reports if one.at > began and not one.trouble)

    programs.wait_for("The workers", lambda: len(ports()) >= WORKERS)
    return ports()


def say_how_to_use(home: Home, ports: Sequence[int]) -> None:
    program = shlex.quote(str(WAKEFUL))
    print(f"The workers are at {', '.join(f'http://127.0.0.1:{port}' for port in ports)}.")
    print(f"Their logs are in {home.root / 'logs'}. In another terminal:\n")
    print(f"  export WAKEFUL_HOME={shlex.quote(str(home.root))}")
    print(f"  {program} init      # gives this home a model")
    print(f"  {program} chat      # talks to it")
    print(f"  {program} status    # lists the workers\n")
    print("Ctrl-C stops everything, and the next `make fleet` goes on from there.", flush=True)


def run(folder: Path, first_port: int) -> None:
    home = Home(folder / "home")
    if not folder.exists():
        folder.mkdir(parents=True)
        # The user that PostgreSQL runs as must be able to enter it. Its parts are private.
        folder.chmod(0o711)
    with ExitStack() as stack:
        lock = stack.enter_context((folder / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(f"A fleet is already running in {folder}.") from None
        home.create()
        (home.root / "logs").mkdir(mode=0o700, exist_ok=True)
        programs = Programs(home.root / "logs", stack)
        print(f"Starting PostgreSQL, Temporal and {WORKERS} workers in {folder}", flush=True)
        start_postgres(postgres_user(folder, home), home, programs)
        point_home_at(home, start_temporal(folder, programs))
        say_how_to_use(home, start_workers(home, first_port, programs))
        while True:
            programs.watch(0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folder", type=Path, default=CLONE / ".fleet", help="where all the data is kept"
    )
    parser.add_argument(
        "--port", type=int, default=7721, help="the first worker's port, or 0 for any free ones"
    )
    given = parser.parse_args()
    try:
        run(given.folder.expanduser().resolve(), given.port)
    except Stopped:
        # The terminal may be gone.
        with suppress(OSError):
            print("Stopped.")
    except (Failure, WakefulError, OSError) as error:
        sys.exit(f"{error}\nNothing that this run started is still running.")


if __name__ == "__main__":
    main()
