"""The ACP client, against an agent that stops, fails and misbehaves as real ones do."""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.minds.test_contract import scripted
from tests.support import habits
from tests.support.minds import PACKAGES, TOOLS, mind, script
from tests.support.model import PNG, Answer
from tests.support.virtual import HOUR, MINUTE

PEER = Path(habits.__file__).with_name("acp_peer.py")
SCHEMA = PACKAGES / "@agentclientprotocol/sdk/schema/v1/schema.json"
CANCEL = {"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": "s"}}


def update(kind, /, session="s", **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": kind} | fields}
    return {"method": "session/update", "params": params}


def says(text, **fields):
    return update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def stops(reason="end_turn"):
    return {"result": {"stopReason": reason}}


def asks(title="Read a file", kind="read", options=("allow_once", "reject_once")):
    call = {"toolCallId": title, "title": title, "kind": kind}
    choices = [{"optionId": one, "name": one, "kind": one} for one in options]
    params = {"sessionId": "s", "toolCall": call, "options": choices}
    return {"id": title, "method": "session/request_permission", "params": params}


def with_modes(*ids):
    modes = {"currentModeId": ids[0], "availableModes": [{"id": one, "name": one} for one in ids]}
    return {"session/new": [{"result": {"sessionId": "s", "modes": modes}}]}


def with_option(*ids):
    group = {"group": "all", "name": "All", "options": [{"value": v, "name": v} for v in ids]}
    option = {"id": "care", "name": "Care", "category": "mode", "type": "select"}
    options = [option | {"currentValue": ids[0], "options": [group]}]
    return {"session/new": [{"result": {"sessionId": "s", "configOptions": options}}]}


def start(world, *prompt, others=None, mind=None, **tables):
    (path := world.home.parent / "agent" / "script.json").parent.mkdir()
    path.write_text(json.dumps({"session/prompt": prompt} | (others or {})))
    command = {"command": [sys.executable, "-IS", str(PEER), str(path)]}
    return world.start(mind=script("", "acp") | command | (mind or {}), **tables)


def received(world):
    log = world.workspace / "wiki/agent.log"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def methods(world):
    return [message["method"] for message in received(world) if "method" in message]


def outcomes(world):
    return [message["result"]["outcome"] for message in received(world) if "result" in message]


@pytest.mark.parametrize(
    ("offer", "chosen"),
    [
        (with_modes("code", "architect", "ask"), {"modeId": "ask"}),
        (with_modes("auto", "approve", "chat"), {"modeId": "approve"}),
        (with_modes("ask", "plan", "agent"), {"modeId": "agent"}),
        (with_option("code", "ask"), {"configId": "care", "value": "ask"}),
    ],
)
def test_the_agent_is_put_in_the_mode_in_which_it_asks(world, offer, chosen):
    assert start(world, says("hello"), stops(), others=offer).tell("hi") == ["hello"]
    assert received(world)[2]["params"] == {"sessionId": "s"} | chosen


@pytest.mark.slow
def test_an_agent_that_leaves_that_mode_is_put_back_unless_it_only_plans(world):
    changes = [update("current_mode_update", currentModeId=mode) for mode in ("plan", "code")]
    start(world, *changes, "wait", says("hello"), stops(), others=with_modes("code", "ask"))
    assert world.tell("hi") == ["hello"]
    assert methods(world)[2:] == ["session/set_mode", "session/prompt", "session/set_mode"]


def test_another_version_of_the_protocol_is_named_and_gets_no_prompt(world):
    start(world, others={"initialize": [{"result": {"protocolVersion": 2}}]})
    assert "speaks version 2 of ACP" in world.tell("hi", wait=8)[0]
    assert set(methods(world)) == {"initialize"} and world.events()[0].state != "handled"


@pytest.mark.parametrize(
    ("words", "reason", "told"),
    [
        ("The first half", "max_tokens", "The first half\n\n(Cut short by the output limit.)"),
        ("", "max_tokens", "output limit"),
        ("Let me look", "max_turn_requests", "its own limit on requests"),
        ("", "refusal", "refused"),
        ("That is against my rules.", "refusal", "against my rules"),
        ("Let me look", "cancelled", "cancelled its work"),
        ("Let me look", "paused", "a reason that the protocol does not define"),
    ],
)
def test_each_stop_reason_is_named(world, words, reason, told):
    [message] = start(world, says(words), stops(reason)).tell("hi")
    assert told in message and "session/cancel" not in methods(world)


@pytest.mark.slow
def test_a_refusal_in_the_background_is_not_taken_for_work_done(world):
    start(world, stops("refusal"), jobs={"tick": {"every": "1h", "prompt": "Tick"}})
    world.run(HOUR + MINUTE)
    [notice] = world.telegram.texts
    assert "refused" in notice and world.turns()[0].outcome == "refused"


def test_the_answer_is_only_what_the_agent_says_to_its_client(world):
    link = {"type": "resource_link", "uri": "file:///report.md", "name": "Report"}
    start(
        world,
        update("agent_thought_chunk", content={"type": "text", "text": "Hmm"}),
        {"id": 3, "method": "fs/read_text_file", "params": {"sessionId": "s", "path": "/a"}},
        "wait",
        {"id": 77, "result": {}},
        update("something_new"),
        says("It is ", messageId="a"),
        says("for the agent", session="subagent"),
        says("done.", messageId="a"),
        update("agent_message_chunk", content=link, messageId="b"),
        stops(),
    )
    world.tell("hi")
    assert world.turns()[0].summary == "It is done.\n\n[A link: file:///report.md, Report]"
    assert received(world)[-1]["error"]["code"] == -32601


def test_words_that_only_announce_a_call_are_not_the_answer(world):
    done = update("tool_call", toolCallId="c", title="Read", kind="read", status="completed")
    [told] = start(world, says("Let me check that"), done, stops()).tell("hi")
    assert "without an answer" in told


def test_always_is_chosen_only_for_wakefuls_tools_or_to_refuse(world):
    always = ("allow_always", "reject_always")
    ours, own = asks("mcp__wakeful__notes_get-page", "other", always), asks(options=always)
    start(world, ours, "wait", own, "wait", says("hello"), stops()).tell("hi")
    assert [outcome["optionId"] for outcome in outcomes(world)] == list(always)


def fails(code, message, data=None, **more):
    return [{"error": {"code": code, "message": message, "data": data}} | more]


LOGIN = {"id": "cli", "name": "Log in", "description": "Run agent login"}


@pytest.mark.parametrize(
    ("others", "told"),
    [
        (
            {
                "initialize": [{"result": {"protocolVersion": 1, "authMethods": [LOGIN]}}],
                "session/new": fails(-32000, "Authentication required", "The token expired"),
            },
            "Authentication required: The token expired; log in with it (Run agent login)",
        ),
        (
            {"session/prompt": fails(-32603, "Internal error", {"errorKind": "billing_error"})},
            "check the account's credit",
        ),
        ({"session/new": fails(-32700, "Parse error", id=None)}, "does not take session/new"),
    ],
)
@pytest.mark.slow
def test_an_error_that_needs_the_owner_says_how_and_the_message_waits(world, others, told):
    [notice] = start(world, others=others).tell("hi", wait=8)
    assert told in notice and world.events()[0].state != "handled"


def test_an_internal_error_is_told_with_its_data(world):
    start(world, *fails(-32603, "Internal error", {"details": "model x is retired"}))
    world.tell("hi", wait=3)
    assert "model x is retired" in world.turns()[0].detail


@pytest.mark.slow
def test_a_used_up_quota_is_waited_out(world):
    resets = (datetime.now(UTC) + timedelta(hours=5)).isoformat()
    start(world, *fails(-32003, "Quota exceeded", {"resetsAt": resets}))
    [notice] = world.tell("hi", wait=4 * HOUR)
    assert "Quota exceeded" in notice and len(world.turns()) == 1


# A request for permission can cross the cancellation on its way.
CROSSING = {"session/cancel": [asks(), "wait", says("too late"), stops("cancelled")]}


def assert_cancelled(world, outcome):
    world.until(lambda: outcomes(world))
    world.until(lambda: world.turns()[0].outcome == outcome)
    assert CANCEL in received(world) and outcomes(world)[0] == {"outcome": "cancelled"}
    assert "too late" not in " ".join(world.telegram.texts)


def test_stop_cancels_the_prompt(world):
    start(world, others=CROSSING).telegram.write("hi")
    world.until(lambda: "session/prompt" in methods(world))
    world.telegram.write("/stop")
    assert_cancelled(world, "stopped")


def test_yielding_cancels_the_prompt(world):
    start(world, others=CROSSING, idle={"after": "0s"}).write("PLAN.md", "- [ ] Task", wait=0.01)
    world.until(lambda: "session/prompt" in methods(world))
    world.telegram.write("hi")
    assert_cancelled(world, "yielded")


@pytest.mark.slow
def test_the_step_cap_cancels_the_prompt(world):
    calls = [update("tool_call", toolCallId=f"c{n}", title="wakeful_read") for n in range(45)]
    start(world, *calls, others=CROSSING).telegram.write("hi")
    assert_cancelled(world, "step_cap")


@pytest.mark.slow
def test_the_time_limit_cancels_the_prompt_and_ends_an_agent_that_ignores_that(world):
    deaf = {"session/cancel": [asks(), "wait"]}
    start(world, others=deaf, mind={"max_time": "3s"}).telegram.write("hi")
    assert_cancelled(world, "step_cap")
    assert "time limit of 3s" in world.turns()[0].detail


@pytest.mark.outside
def test_the_real_adapter_reports_a_refusal(site):
    refuses = Answer(rewrite=lambda body, _: body | {"stop_reason": "refusal"})
    scripted(site, default=refuses)
    site.configure(mind=mind(site, "acp"))
    assert "refused" in site.run("say", "go").stdout


@pytest.mark.outside
@pytest.mark.parametrize("offer", [with_modes("code", "ask"), with_option("code", "ask")])
def test_all_that_the_client_sends_fits_the_published_schema(world, monkeypatch, offer):
    if not SCHEMA.exists():
        pytest.skip("`make tools` installs the schema")
    definitions = json.loads(SCHEMA.read_text())["$defs"]
    sees = {"protocolVersion": 1, "agentCapabilities": {"promptCapabilities": {"image": True}}}
    unoffered = {"id": 1, "method": "terminal/create", "params": {}}
    others = CROSSING | offer | {"initialize": [{"result": sees}]}
    # Only an agent that is confined is shown a picture.
    monkeypatch.setenv("PATH", f"{TOOLS}/bin:/usr/bin:/bin")
    confined = {"unconfined": False, "hosts": ["model.example"]}
    start(world, asks(), "wait", unoffered, "wait", others=others, mind=confined)
    world.telegram.attach("photo", PNG, caption="What is it?")
    world.until(lambda: any("error" in message for message in received(world)))
    world.tell("/stop")

    def check(name, value):
        Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": definitions}).validate(value)
        # The schema lets unknown fields pass, and so would miss a misspelt one.
        variants = [definitions[name], *definitions[name].get("anyOf", [])]
        assert value.keys() <= {key for one in variants for key in one["properties"]}

    by_method = {
        one["x-method"]: name
        for name, one in definitions.items()
        if one.get("x-side") == "agent" and not name.endswith("Response")
    }
    for message in received(world):
        assert message["jsonrpc"] == "2.0"
        if "method" in message:
            name = by_method[message["method"]]
            assert ("id" in message) == name.endswith("Request")
            check(name, message["params"])
        elif "result" in message:
            check("RequestPermissionResponse", message["result"])
        else:
            check("Error", message["error"])
    assert len(methods(world)) == 5 and len(outcomes(world)) == 2
    assert [block["type"] for block in received(world)[3]["params"]["prompt"]] == ["text", "image"]
