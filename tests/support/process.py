"""The installed command as real processes, against stand-ins on loopback."""

import asyncio
import json
import os
import pty
import re
import select
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx2
import uvicorn
from dotenv import dotenv_values
from starlette.applications import Starlette

from tests.support.model import Model
from tests.support.settings import write_home
from tests.support.telegram import Telegram

WAKEFUL = str(Path(sys.executable).with_name("wakeful"))


def until(condition, seconds=60):
    """Waits for a condition. The limit only ends a hang; it asserts no speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


class Site:
    """A fresh home, an empty environment, and the two stand-ins on one port."""

    def __init__(self, root, **always):
        self._always = always
        self.root = Path(root)
        self.home = self.root / "home"
        self.workspace = self.home / "agents" / "main"
        self.env = {"HOME": str(self.root), "WAKEFUL_HOME": str(self.home), "LANG": "C.UTF-8"}
        self.model, self.telegram = Model(), Telegram()
        self.program = WAKEFUL
        self.daemon = None
        self._started = []
        listening = socket.create_server(("127.0.0.1", 0))
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        app = self.app = Starlette(routes=self.model.routes + self.telegram.routes)
        config = uvicorn.Config(app, log_level="critical", lifespan="off", timeout_keep_alive=120)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._serve, args=[listening], daemon=True)
        self._thread.start()

    def _serve(self, listening):
        asyncio.run(self._server.serve([listening]))

    def configure(self, **tables):
        # These run at any time of day, which must not hold a message or send a digest.
        timeless = {"quiet": {"hours": "off"}, "digest": {"times": []}}
        write_home(self.home, self.url, **(timeless | self._always | tables))
        return self

    def run(self, *arguments, code=0, input="", timeout=120):
        done = subprocess.run(
            [self.program, *arguments],
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def spawn(self, *arguments, **options):
        options = {"stdin": subprocess.DEVNULL} | options
        process = subprocess.Popen([self.program, *arguments], env=self.env, **options)
        self._started.append(process)
        return process

    @property
    def log(self):
        return (self.root / "log").read_text()

    def start(self):
        with (self.root / "log").open("w") as log:
            self.daemon = self.spawn("run", stdout=log, stderr=log)
        until(lambda: "Ctrl-C" in self.log or self.daemon.poll() is not None)
        assert self.daemon.poll() is None, self.log
        self.api = re.search(r"http://\S+", self.log)[0]
        assert self.post([]).status_code == 202
        return self

    def kill(self):
        self.daemon.kill()
        self.daemon.wait()

    def post(self, body=None, token=None, path="events", headers=None, **options):
        if token is None:
            token = (dotenv_values(self.home / ".env") | self.env)["WAKEFUL_TOKEN"]
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        url = f"{self.api}/v1/{path}"
        return httpx2.post(url, json=body, headers=headers, timeout=60, trust_env=False, **options)

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
        self._server.should_exit = self._server.force_exit = True
        self._server.config.timeout_graceful_shutdown = 0
        self._thread.join()


class Screen:
    def __init__(self, site, *command):
        self.shown = bytearray()
        self._ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = site.spawn(*command, start_new_session=True, **streams)

    def type(self, text):
        os.write(self._ours, text.encode())

    def expect(self, words):
        def shows():
            while select.select([self._ours], [], [], 0)[0]:
                self.shown += os.read(self._ours, 65536)
            return words.encode() in self.shown

        until(shows)
