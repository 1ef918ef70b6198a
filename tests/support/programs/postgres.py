"""A real PostgreSQL server on loopback, from the programs that `make tools` installs."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil

from tests.support.process import free_port, until

TOOLS = (Path(__file__).parents[3] / ".tools" / "fleet").resolve()
_TEMPLATE = "with_tables"


class PostgresServer:
    """Its user `wakeful` needs no password, and any other user does.

    Its databases sort as American English does, as most real ones do. Unless it is `durable`, it
    does not wait for the disk.
    """

    def __init__(self, *, durable=False):
        assert (TOOLS / "bin" / "postgres").exists(), "`make tools` installs PostgreSQL"
        self.port = free_port()
        self.process = None
        self.root = Path(tempfile.mkdtemp(prefix="wakeful-postgres-"))
        self.data = self.root / "data"
        self._durable = durable
        self._numbers = count(1)
        self._has_template = False
        self._store = None
        self._options = {"env": {}, "cwd": self.root}
        self._launcher = []
        self.bin = TOOLS / "bin"
        if os.geteuid() == 0:
            self._run_as_nobody()

    def _run_as_nobody(self):
        """PostgreSQL refuses to run as root."""
        nobody = pwd.getpwnam("nobody")
        if all(folder.stat().st_mode & 0o001 for folder in (TOOLS, *TOOLS.parents)):
            os.chown(self.root, nobody.pw_uid, nobody.pw_gid)
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        else:
            # The programs have their place built in, so a copy would not do. In a user namespace
            # the server is nobody, and can still enter root's private folders.
            ids = [f"--map-user={nobody.pw_uid}", f"--map-group={nobody.pw_gid}"]
            self._launcher = [shutil.which("unshare", path=os.defpath), *ids]

    def __enter__(self):
        try:
            options = ["--username=wakeful", "--encoding=UTF8", "--auth=trust", "--no-sync"]
            options += ["--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
            command = [*self._launcher, self.bin / "initdb", *options, self.data]
            made = subprocess.run(command, capture_output=True, text=True, **self._options)
            assert made.returncode == 0, made.stderr
            (self.data / "pg_hba.conf").write_text(
                "host all wakeful 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
            )
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self.root)

    def start(self):
        settings = {"listen_addresses": "127.0.0.1", "port": self.port}
        settings |= {"unix_socket_directories": "", "shared_buffers": "32MB"}
        if not self._durable:
            settings |= {"fsync": "off", "full_page_writes": "off"}
        command = [*self._launcher, self.bin / "postgres", "-D", self.data]
        command += [f"--{name}={value}" for name, value in settings.items()]
        with (self.root / "log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._options)
        until(self._answers)
        return self

    def _answers(self):
        import psycopg

        assert self.process.poll() is None, self.log
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")
        return False

    def stop(self, *, crash=False):
        """Ends the server and every connection. After a `crash` it recovers from its log."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.process.wait()
            self.process = None

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        return self.start()

    @contextmanager
    def frozen(self):
        """Stops the server's processes. Their sockets stay open, and nothing answers."""
        first = psutil.Process(self.process.pid)
        first.suspend()
        others = first.children()
        try:
            for process in others:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in (*others, first):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    @property
    def log(self):
        return (self.root / "log").read_text()

    def url(self, database="postgres", login="wakeful"):
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, url=None):
        """Runs a statement outside any transaction, and returns its rows."""
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def new_database(self, *, with_tables=False):
        """Returns the URL of a new database: an empty one, or a copy of a migrated one."""
        if with_tables and not self._has_template:
            from wakeful.store.databases.postgres import Postgres

            self.sql(f"CREATE DATABASE {_TEMPLATE}")
            Postgres.open(self.url(_TEMPLATE)).close()
            self._has_template = True
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE {_TEMPLATE if with_tables else 'template1'}")
        return self.url(name)

    def emptied_store(self):
        """Returns the URL of a store with no rows. It is the same each time, which is cheapest."""
        from wakeful.store.schema import metadata

        self._store = self._store or self.new_database(with_tables=True)
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        script = [f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"]
        script += [f"DELETE FROM {table.name}" for table in metadata.sorted_tables[::-1]]
        script += ["SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'"]
        self.sql(";".join(script), self._store)
        return self._store

    def drop(self, url):
        self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
