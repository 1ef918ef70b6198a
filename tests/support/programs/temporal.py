"""A real Temporal server on loopback, from the program that `make tools` installs."""

import asyncio
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.process import free_port, until
from tests.support.programs.postgres import TOOLS


class TemporalServer:
    def __init__(self):
        assert (TOOLS / "bin" / "temporal").exists(), "`make tools` installs Temporal"
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.root = Path(tempfile.mkdtemp(prefix="wakeful-temporal-"))
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.root)

    def _command(self, *arguments):
        return {"args": [TOOLS / "bin" / "temporal", *arguments], "env": {"HOME": str(self.root)}}

    def start(self):
        options = ["--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        options += ["--db-filename", self.root / "temporal.db", "--log-level", "error"]
        options += ["--sqlite-pragma", "journal_mode=WAL"]
        with (self.root / "log").open("a") as log:
            command = self._command("server", "start-dev", *options)
            self.process = subprocess.Popen(**command, stdout=log, stderr=log)
        until(self._answers)
        return self

    def _answers(self):
        assert self.process.poll() is None, (self.root / "log").read_text()
        command = self._command("operator", "cluster", "health", "--address", self.address)
        return subprocess.run(**command, capture_output=True).returncode == 0

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def forget_everything(self):
        """Starts again with no workflow, as after the loss of its database."""
        self.stop()
        for path in self.root.glob("temporal.db*"):
            path.unlink()
        self.start()

    def ask(self, question):
        """Returns what an async function of a client returns."""
        from temporalio.client import Client

        async def asked():
            return await question(await Client.connect(self.address))

        return asyncio.run(asked())

    def histories(self, fleet):
        """Returns the history of every run of a fleet's workflows."""

        async def all_of(client):
            runs = client.list_workflows(f"TaskQueue = '{fleet}'")
            return [history async for history in runs.map_histories()]

        return self.ask(all_of)
