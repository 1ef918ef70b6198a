"""Connections to PostgreSQL that never wait for long, and that carry any text.

Their statements name parameters as the server does: $1, $2 and so on.
"""

import asyncio
import re
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader
from psycopg.conninfo import conninfo_to_dict

from wakeful.domain.errors import BadInput, StoreError, StoreLocked, StoreUnreachable

# A worker that blocks for 5 s misses its heartbeat, and is taken for dead.
PROMPT_SECONDS = 3.0
# Off the event loop, a search or a survey of a large store may take its time.
_PATIENT_SECONDS = 3600.0
LOCKED = "the store is locked by another program."

# What the URL says goes before these.
_CONNECTION_DEFAULTS = {
    "application_name": "wakeful",
    "connect_timeout": 2,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
_SESSION = {
    # Compiling a statement takes longer than any of these runs.
    "jit": "off",
    # A plan that was made while a table was small is kept, and a flood can fill it in a moment.
    "enable_seqscan": "off",
    "lock_timeout": "500ms",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
    # With these the server lets go of the locks of a machine that has vanished.
    "tcp_keepalives_idle": "5",
    "tcp_keepalives_interval": "2",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "10000",
}

# PostgreSQL's text cannot hold a NUL, and UTF-8 cannot hold half a surrogate pair. Each is stored
# as U+0001 and four hex digits, and so is U+0001 itself. A NUL then still sorts first.
_UNSTORABLE = re.compile("[\0\1\ud800-\udfff]")
_ESCAPED = re.compile("\1([0-9a-f]{4})")


class _TextDumper(Dumper):
    def dump(self, text: str) -> bytes:
        return _UNSTORABLE.sub(lambda found: f"\1{ord(found[0]):04x}", text).encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        if "\1" in text:
            return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)
        return text


class _SumLoader(Loader):
    """Reads a sum of integers, which the server gives as a decimal, as an ordinary number."""

    def load(self, data: Buffer) -> int | float:
        number = Decimal(str(data, "ascii"))
        return int(number) if number == int(number) else float(number)


_ADAPTERS = AdaptersMap(psycopg.adapters)
_ADAPTERS.register_dumper(str, _TextDumper)
_ADAPTERS.register_loader("text", _TextLoader)
_ADAPTERS.register_loader("numeric", _SumLoader)


def on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


class Driver(psycopg.Connection[Any]):
    """A connection that gives up on a silent server.

    No timeout of TCP or of the server helps when the server's process is frozen.
    """

    answer_seconds = PROMPT_SECONDS
    timed_out = False

    def expect_answers(self, *, at_once: bool) -> None:
        self.answer_seconds = PROMPT_SECONDS if at_once or on_event_loop() else _PATIENT_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.answer_seconds)
        except psycopg.errors._WaitTimeout:
            self.timed_out = True
            self.close()
            raise psycopg.OperationalError(f"no answer in {self.answer_seconds:g} s") from None

    def run_script(self, sql: str) -> Any:
        """Runs several statements in one round trip, and returns the last one's first value."""
        cursor = self.execute(sql.encode(), prepare=False).set_result(-1)
        return cursor.fetchall()[0][0] if cursor.description else None


class Server:
    """One database on one server. Nothing that it says or raises holds the password."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            given: dict[str, Any] = conninfo_to_dict(url)
        except (ValueError, psycopg.Error):
            parts, given = urlsplit(""), {}
        # A bare @ or / in a password would make the rest of it a host's or a database's name.
        stray = parts.netloc.count("@") > 1 or "@" in parts.path
        if parts.scheme not in ("postgresql", "postgres") or stray:
            raise BadInput(
                "the store's URL needs the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with any @, / or % in the password written as %40, %2F or %25"
            )
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._parameters: dict[str, Any] = (
            _CONNECTION_DEFAULTS | given | {"client_encoding": "UTF8"}
        )

    def connect(self) -> Driver:
        """Returns a connection that is in no transaction until one is begun with a statement."""
        try:
            driver = Driver.connect(
                autocommit=True,
                context=_ADAPTERS,
                cursor_factory=psycopg.RawCursor,
                **self._parameters,
            )
        except psycopg.Error as error:
            raise self._refusal(error) from None
        driver.server_cursor_factory = psycopg.RawServerCursor
        try:
            if (encoding := driver.info.parameter_status("server_encoding")) != "UTF8":
                raise StoreError(
                    f"the database {self.name} has the encoding {encoding}, not UTF8. Make one "
                    "with `createdb --encoding UTF8 --template template0`."
                )
            if driver.info.server_version < 140000:
                raise StoreError(f"{self.name} needs to be on PostgreSQL 14 or later.")
            driver.run_script(";".join(f"SET {name} = '{to}'" for name, to in _SESSION.items()))
        except BaseException as error:
            driver.close()
            if isinstance(error, psycopg.Error):
                raise self.explained(error) from None
            raise
        return driver

    async def connect_async(self) -> psycopg.AsyncConnection[Any]:
        """Returns a connection for the event loop to listen on."""
        return await psycopg.AsyncConnection.connect(autocommit=True, **self._parameters)

    def _refusal(self, error: psycopg.Error) -> StoreError:
        """Explains a failure to connect. The driver has only its words, and no code."""
        said = _first_line(error)
        if "password" in said or "authentication" in said or "pg_hba.conf" in said:
            advice = "Check the user and the password in the store's URL."
        elif re.search(r'database ".*" does not exist', said):
            advice = "There is no such database; make it with `createdb`."
        elif re.search(r'role ".*" does not exist', said):
            advice = "Check the user in the store's URL."
        else:
            return self._unreachable(said)
        return StoreError(f"PostgreSQL at {self.name} refuses the connection ({said}). {advice}")

    def _unreachable(self, said: str) -> StoreUnreachable:
        return StoreUnreachable(
            f"PostgreSQL at {self.name} is unreachable ({said}). Check that it is running."
        )

    def explained(self, error: BaseException | None) -> StoreError:
        """Returns the driver's error in words that name its cause."""
        code, said = getattr(error, "sqlstate", None) or "", _first_line(error)
        # The codes are those of https://www.postgresql.org/docs/current/errcodes-appendix.html.
        if code in ("55P03", "40P01"):
            return StoreLocked(LOCKED)
        if code.startswith(("08", "57P")) or (
            not code and isinstance(error, psycopg.OperationalError)
        ):
            return self._unreachable(said)
        advice = {
            "53100": "Its server's disk is full.",
            "25006": "Check that the URL names the primary server, and not a standby.",
            "25P03": "This process stood still for too long, and lost its locks.",
            "42501": "Make the URL's user the owner of the database.",
        }.get(code, "See the server's log.")
        return StoreError(f"the store at {self.name} cannot be used ({said}). {advice}")


def _first_line(error: BaseException | None) -> str:
    """Returns an error without its details, which can quote a row."""
    line = str(error).strip().partition("\n")[0]
    return " ".join(line.rpartition("failed: ")[2].removeprefix("FATAL:").split())
