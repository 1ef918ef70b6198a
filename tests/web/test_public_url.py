"""The dashboard at its `public_url`, behind a real TLS proxy."""

import json

import httpx2
import pytest

from tests.support.model import Answer
from tests.support.process import free_port
from tests.support.programs.caddy import tls_proxy

pytestmark = pytest.mark.outside

NAME = "agent.example"


@pytest.fixture
def phone(site):
    """A client that connects to the proxy on loopback, under the public name."""
    port = free_port()
    origin = f"https://{NAME}:{port}"
    site.configure(telegram=False, server={"public_url": origin}).start()

    def name_the_server(request):
        request.extensions["sni_hostname"] = NAME

    with (
        tls_proxy(site.root / "caddy", NAME, port, site.api.rpartition(":")[2]) as trust,
        httpx2.Client(
            base_url=f"https://127.0.0.1:{port}",
            headers={"Host": f"{NAME}:{port}", "Origin": origin},
            verify=trust,
            trust_env=False,
            timeout=60,
            event_hooks={"request": [name_the_server]},
        ) as client,
    ):
        yield client


def sign_in(site, phone):
    address, _, code = site.run("dashboard", "--public").stdout.strip().partition("/#code=")
    assert address == phone.headers["Origin"]
    with_code = {"Authorization": f"Bearer {code}"}
    key = phone.post("/dashboard/sign-in", headers=with_code).json()["key"]
    assert phone.post("/dashboard/sign-in", headers=with_code).status_code == 401
    phone.headers["Authorization"] = f"Bearer {key}"


def test_the_owner_signs_in_acts_and_gets_both_streams_unbuffered(site, phone):
    assert "default-src 'none'" in phone.get("/").headers["content-security-policy"]
    assert phone.get("/dashboard/now").status_code == 401
    sign_in(site, phone)
    # This reply takes minutes, so a proxy that waited for its end would show nothing.
    site.model.script = [Answer("Hello yourself. " * 500, pace=0.2)]
    with (
        phone.stream("GET", "/dashboard/changes") as changes,
        phone.stream("GET", "/dashboard/previews") as previews,
    ):
        beats, frames = changes.iter_lines(), previews.iter_lines()
        assert "data:" in beats and ":" in beats
        assert phone.post("/dashboard/act", json={"do": "say", "text": "hi"}).is_success
        assert "data:" in beats
        preview = next(line for line in frames if line.startswith("data:{"))
        turn = json.loads(preview.removeprefix("data:"))["turn"]
        assert [one["id"] for one in phone.get("/dashboard/now").json()["turns"]] == [turn]
        assert phone.post("/dashboard/act", json={"do": "stop"}).is_success
        assert "data:null" in frames

        assert phone.post("/dashboard/act", json={"do": "pause"}).is_success
        assert site.json("status")["paused"]
        assert phone.post("/dashboard/sign-out").is_success
        # This would never return if the stream outlived its key.
        list(beats)
    assert phone.get("/dashboard/now").status_code == 401


def test_a_wrong_host_or_origin_is_refused_even_with_a_key(site, phone):
    sign_in(site, phone)
    host = phone.headers["Host"]
    for wrong in (
        {"Host": "other.example"},
        {"Host": "other.example", "Origin": "https://other.example"},
        {"Origin": "https://other.example"},
        {"Origin": f"http://{host}"},
        {"Origin": f"https://{NAME}"},
        {"Origin": "null"},
    ):
        answers = [phone.get(path, headers=wrong) for path in ("/", "/dashboard/changes")]
        answers.append(phone.post("/dashboard/act", json={"do": "pause"}, headers=wrong))
        for answer in answers:
            assert answer.status_code == 403 and "public_url" in answer.json()["error"], wrong
    assert not phone.get("/dashboard/now").json()["paused"]
