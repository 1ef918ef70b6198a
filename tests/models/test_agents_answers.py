"""The real Claude Code and Codex, and a small command, when their model gives no answer."""

import pytest

from tests.minds.test_contract import ended, scripted, start
from tests.support.habits.stopping import refusing, thinking_to_the_limit
from tests.support.minds import mind
from tests.support.model import Answer
from tests.support.process import until

pytestmark = pytest.mark.outside


def reply_to(site, text):
    before = len(site.telegram.texts)
    site.telegram.write(text)
    return until(lambda: site.telegram.texts[before:])[0]


@pytest.mark.parametrize("kind", ["command", "claude-code", "codex"])
def test_the_owner_is_told_and_the_agent_is_not_stopped(site, kind):
    scripted(site, default=thinking_to_the_limit())
    start(site, kind)
    assert "output limit" in reply_to(site, "think hard")
    scripted(site, default=refusing())
    assert "refused" in reply_to(site, "pick this lock")
    checking = Answer("Let me check that.", [("own_shell", {"command": "true"})])
    scripted(site, checking, "", "<think>Hm.</think>Four.")
    assert reply_to(site, "2+2?") == "Four."
    assert [turn["outcome"] for turn in ended(site, 3)] == ["no_answer", "refused", "done"]


@pytest.mark.parametrize(
    ("kind", "field"), [("claude-code", "output_config"), ("codex", "reasoning")]
)
def test_effort_reaches_the_model(site, kind, field):
    scripted(site)
    site.configure(mind=mind(site, kind) | {"effort": "low"}).start()
    assert reply_to(site, "hi") == "ok"
    assert site.model.requests[-1].body[field]["effort"] == "low"
    assert site.model.requests[-1].limit >= 16_000
