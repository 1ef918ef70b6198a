"""Tests webhooks: who may send, and what their payloads become."""

import hmac
import json
from base64 import b64encode
from urllib.parse import urlencode

import httpx2
import pytest

from tests.support.process import until
from tests.support.virtual import MINUTE
from wakeful.channels.webhooks import auth
from wakeful.web.api import application

SECRET = "whsec_" + b64encode(b"a made-up secret").decode()
HOOKS = {
    "webhooks": {
        "github": {"kind": "github", "secret_env": "HOOK"},
        "prom": {"kind": "alertmanager", "secret_env": "HOOK"},
        "shop": {"kind": "json", "secret_env": "HOOK"},
        "pager": {"kind": "json", "secret_env": "HOOK", "max_level": "urgent"},
        "unset": {"kind": "json", "secret_env": "UNSET"},
    }
}
BEARER = {"Authorization": f"Bearer {SECRET}"}
REPOSITORY = {"repository": {"full_name": "acme/shop"}, "sender": {"login": "ann"}}
PULL = {"pull_request": {"number": 7, "title": "Fix totals", "html_url": "https://gh.example/7"}}


def test_githubs_published_vector():
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    headers = {"x-hub-signature-256": f"sha256={digest}"}
    assert auth.github(headers, b"Hello, World!", "It's a Secret to Everybody")
    assert not auth.github(headers, b"Hello, World?", "It's a Secret to Everybody")


def test_the_standard_webhooks_published_vector():
    secret, body, at = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", b'{"test": 2432232314}', 1614265330
    headers = {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": str(at),
        "webhook-signature": "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    assert auth.standard(headers, body, secret, at + 299)
    assert not auth.standard(headers, body, secret, at + 301)
    assert not auth.standard(headers, body, secret, at - 301)
    assert not auth.standard(headers | {"webhook-id": "other"}, body, secret, at)
    assert not auth.standard(headers, body + b" ", secret, at)


@pytest.fixture
def post(world, monkeypatch):
    monkeypatch.setenv("HOOK", SECRET)
    bot = {"owners": [4242], "api_url": "http://127.0.0.1:1"}
    rules = [{"match": {"source": "shop", "type": "fraud"}, "level": "urgent"}]
    world.start(channels=HOOKS | {"telegram": bot}, mind=None, rules=rules)
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(application(world.host)))

    def post(name, body, headers=BEARER):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        request = client.post(f"http://x/v1/webhooks/{name}", content=body, headers=headers)
        status = world.loop.run_until_complete(request).status_code
        world.run(1)
        return status

    return post


def from_github(kind, payload, delivery, form=False):
    body = json.dumps(REPOSITORY | payload)
    body = (urlencode({"payload": body}) if form else body).encode()
    signature = hmac.new(SECRET.encode(), body, "sha256").hexdigest()
    signed = {"X-Hub-Signature-256": f"sha256={signature}"}
    return "github", body, signed | {"X-GitHub-Event": kind, "X-GitHub-Delivery": delivery}


def deployment(state):
    status = {"state": state, "environment": "production"}
    return {"deployment_status": status, "deployment": {"ref": "main"}}


def test_nothing_is_stored_without_the_hooks_own_proof(world, post):
    name, body, headers = from_github("ping", {}, "1")
    events_token = {"Authorization": f"Bearer {world.agent.secrets.get('WAKEFUL_TOKEN')}"}
    assert post(name, body + b" ", headers) == post(name, body) == 401
    assert post("shop", {}, {}) == post("shop", {}, events_token) == post("prom", {}, {}) == 401
    assert (post("other", {}), post("unset", {}, {"Authorization": "Bearer "})) == (404, 503)
    assert post("shop", b"{") == post("prom", {"alerts": 1}) == 400
    assert post("shop", {"blob": "x" * 1_000_001}) == 413
    assert world.events() == []


def test_a_failed_deployment_is_urgent_once_and_its_success_resolves_it(world, post):
    world.tell("/sleep")
    for delivery, state in zip(
        "11234", ["failure"] * 2 + ["pending", "error", "success"], strict=True
    ):
        assert post(*from_github("deployment_status", deployment(state), delivery)) == 202
    failed, resolved = world.telegram.texts[1:]
    assert (
        failed == "Urgent event deploy.failed\nacme/shop: deployment of main to production: failure"
    )
    assert resolved.startswith("Resolved after")


def test_githubs_events_are_readable_and_a_label_does_not_replace_a_review_request(world, post):
    run = {"name": "CI", "head_branch": "main", "conclusion": "failure"}
    post(*from_github("ping", {}, "0"))
    post(*from_github("pull_request", PULL | {"action": "review_requested"}, "1", form=True))
    post(*from_github("pull_request", PULL | {"action": "labeled"}, "2"))
    post(*from_github("pull_request", PULL | {"action": "closed"}, "3"))
    post(*from_github("workflow_run", {"workflow_run": run}, "4"))
    assert [(e.type, e.level, e.state) for e in world.events()] == [
        ("github.ping", "log", "logged"),
        ("github.pull_request.review_requested", "normal", "waiting"),
        ("github.pull_request.labeled", "digest", "merged"),
        ("github.pull_request.closed", "digest", "waiting"),
        ("ci.failed", "normal", "waiting"),
    ]
    assert world.events()[1].text == (
        "acme/shop#7 Fix totals (pull_request review_requested by ann)\nhttps://gh.example/7"
    )


def test_each_alert_is_an_event_and_only_a_critical_firing_one_is_urgent(world, post):
    def alert(name, severity, status="firing"):
        labels = {"alertname": name, "severity": severity}
        return {"status": status, "labels": labels, "fingerprint": name, "startsAt": "T1"}

    group = {"version": "4", "alerts": [alert("Down", "critical"), alert("Slow", "warning")]}
    assert post("prom", group) == post("prom", group) == 202
    assert [event.level for event in world.events()] == ["urgent", "normal"]
    world.restart(down=7 * 60 * MINUTE)
    post("prom", {"alerts": [alert("Down", "critical", "resolved")]})
    world.agent.changes.fire()
    world.run(1)
    assert "Down firing" in world.telegram.texts[0]
    assert world.telegram.texts[-1].startswith("Resolved after 7h")


@pytest.mark.parametrize(
    ("hook", "body", "level"),
    [
        ("shop", {"level": "urgent"}, "normal"),
        ("shop", {"type": "vip/me"}, "normal"),
        ("shop", {"level": "digest"}, "digest"),
        ("shop", {"type": "fraud"}, "urgent"),
        ("pager", {"level": "urgent"}, "urgent"),
        ("shop", "any JSON at all", "normal"),
        ("shop", {"type": "a\nb", "level": [], "id": {}, "key": "k" * 900}, "normal"),
    ],
)
def test_a_sender_cannot_raise_its_level_past_its_channels(world, post, hook, body, level):
    assert post(hook, body) == 202
    [event] = world.events()
    assert (event.level, event.source, event.outside, event.escalate_at) == (
        level,
        hook,
        True,
        None,
    )


def test_a_signed_delivery_is_stored_once_and_updates_to_one_id_are_not_dropped(world, post):
    body, stamp = b'{"type": "order.paid"}', str(int(world.now()))
    signature = hmac.digest(b"a made-up secret", f"m1.{stamp}.".encode() + body, "sha256")
    signature = f"v1,{b64encode(signature).decode()}"
    headers = {"webhook-id": "m1", "webhook-timestamp": stamp, "webhook-signature": signature}
    assert post("shop", body, headers) == post("shop", body, headers) == 202
    for state in ("open", "open", "closed"):
        post("shop", {"id": 7, "state": state})
    assert [event.data.get("state") for event in world.events()] == [None, "open", "closed"]


def test_one_webhook_cannot_resolve_anothers_incident(world, post):
    post("pager", {"type": "down", "key": "db", "level": "urgent"})
    post("shop", {"type": "db.resolved", "key": "pager:db"})
    assert len(world.telegram.texts) == 1


def test_a_webhook_that_was_answered_survives_kill_9(site):
    site.env["HOOK"] = SECRET
    site.configure(channels=HOOKS, mind=None).start()
    assert "unset has no secret" in site.log
    _, body, headers = from_github("deployment_status", deployment("failure"), "1")
    assert site.post(path="webhooks/github", token="", content=body, headers=headers).is_success
    site.kill()
    site.start()
    until(lambda: "Urgent event deploy.failed" in "".join(site.telegram.texts))
