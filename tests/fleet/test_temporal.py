"""What Temporal is given: its histories, its TLS and its key."""

import asyncio
import socket
import ssl
import threading
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

import pytest
import trustme

from tests.support.process import until

RECORDED = Path(__file__).with_name("history.json")


@pytest.mark.outside
def test_histories_stay_short_and_the_deadline_is_carried_over(temporal):
    from temporalio import activity
    from temporalio.worker import Worker

    from wakeful.runtime.fleet import workflow

    async def run(client):
        done, last = asyncio.Queue(), 35

        @activity.defn(name=workflow.ACTIVITY)
        async def do(duty: str) -> float | None:
            done.put_nowait(duty)
            # Only the deadline, and no signal, leads to each of the wakes after the first.
            return activity.info().started_time.timestamp() + 0.05 if done.qsize() < last else None

        async with Worker(
            client, task_queue="short", workflows=[workflow.DutyWorkflow], activities=[do]
        ):
            options = {"id": "short/main", "task_queue": "short", "start_signal": workflow.SIGNAL}
            await client.start_workflow(workflow.NAME, args=["main", None], **options)
            async with asyncio.timeout(120):
                while done.qsize() < last:
                    await asyncio.sleep(0.1)

    temporal.ask(run)
    histories = until(lambda: len(found := temporal.histories("short")) > 1 and found)
    assert max(len(history.events) for history in histories) < 330


@pytest.mark.slow
def test_the_workflow_replays_a_history_that_an_earlier_version_made():
    from temporalio.client import WorkflowHistory
    from temporalio.worker import Replayer

    from wakeful.runtime.fleet.workflow import DutyWorkflow

    history = WorkflowHistory.from_json("wakeful/main", RECORDED.read_text())
    assert len(history.events) > 20
    replayed = asyncio.run(Replayer(workflows=[DutyWorkflow]).replay_workflow(history))
    assert replayed.replay_failure is None


class Gateway:
    """Takes TLS from clients with a certificate, as Temporal's frontend can, and passes it on."""

    def __init__(self, authority, port):
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.context.verify_mode = ssl.CERT_REQUIRED
        self.context.set_alpn_protocols(["h2"])
        authority.issue_cert("127.0.0.1").configure_cert(self.context)
        authority.configure_trust(self.context)
        self.listening = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listening.getsockname()[1]}"
        self.headers = set()
        self._port = port
        threading.Thread(target=asyncio.run, args=[self._serve()], daemon=True).start()

    async def _serve(self):
        server = await asyncio.start_server(self._attend, sock=self.listening, ssl=self.context)
        await server.serve_forever()

    async def _attend(self, reader, writer):
        theirs, to_them = await asyncio.open_connection("127.0.0.1", self._port)
        back = asyncio.create_task(self._copy(theirs, writer))
        with suppress(OSError, asyncio.IncompleteReadError):
            await self._copy_frames(reader, to_them)
        back.cancel()
        to_them.close()

    async def _copy(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def _copy_frames(self, reader, writer):
        from hpack import Decoder

        decoder = Decoder()
        writer.write(await reader.readexactly(24))
        while True:
            head = await reader.readexactly(9)
            body = await reader.readexactly(int.from_bytes(head[:3]))
            if head[3] == 1:
                self.headers.update(decoder.decode(body))
            writer.write(head + body)


@pytest.mark.outside
def test_a_worker_uses_tls_a_certificate_and_a_key(fleet):
    authority, site = trustme.CA(), fleet.site
    gateway = Gateway(authority, fleet.temporal.port)
    settings = {"temporal": gateway.address, "api_key_env": "TEMPORAL_KEY"}
    fleet.configure(fleet=settings)
    assert "TEMPORAL_KEY; add that to .env" in site.run("worker", code=2).stderr

    site.env["TEMPORAL_KEY"] = "made-up-temporal-key"
    distrustful = site.spawn("worker", stdout=DEVNULL, stderr=DEVNULL)
    until(lambda: "certificate" in " ".join(site.json("status")["problems"]).lower())
    distrustful.terminate()
    assert distrustful.wait(60) == 0
    assert not gateway.headers

    own = authority.issue_cert("worker")
    authority.cert_pem.write_to_path(site.home / "ca.pem")
    own.cert_chain_pems[0].write_to_path(site.home / "worker.pem")
    own.private_key_pem.write_to_path(site.home / "worker.key")
    files = {"ca_file": "ca.pem", "cert_file": "worker.pem", "key_file": "worker.key"}
    fleet.configure(fleet=settings | files).add()
    fleet.tell("sealed")
    assert ("authorization", "Bearer made-up-temporal-key") in gateway.headers


@pytest.mark.outside
def test_a_namespace_that_is_missing_is_named_in_the_status(fleet):
    site = fleet.configure(fleet={"namespace": "nowhere"}).site
    site.spawn("worker", stdout=DEVNULL, stderr=DEVNULL)
    until(lambda: "nowhere is not found" in " ".join(site.json("status")["problems"]))
