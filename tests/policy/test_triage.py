"""Triage as tables: an event and the settings go in, and a verdict comes out. No store."""

import pytest

from wakeful.config.load import parse_agents
from wakeful.domain.events import Arrival, Level
from wakeful.policy.triage import ACTION, of_check, says_resolved, triage

SETTINGS = parse_agents(
    """
    timezone = "UTC"
    rules = [
        { match = { type = "deploy.failed", text = "staging" }, level = "digest" },
        { match = { source = "pager" }, level = "urgent", escalate = true },
        { match = { key = "noise:*" }, level = "log" },
        { match = { type = "door.*" }, level = "normal", during_sleep = true },
    ]
    """
)["main"]


def event(type, **fields):
    return Arrival(channel="emit", type=type, **fields)


@pytest.mark.parametrize(
    ("arrival", "stated", "ceiling", "verdict"),
    [
        (event("thing"), None, "urgent", ("normal", "default_level", None)),
        (event("thing"), "digest", "urgent", ("digest", "sender_level", None)),
        (event("thing"), "urgent", "normal", ("normal", "capped", None)),
        (event("deploy.failed"), "log", "urgent", ("urgent", "built_in", 2)),
        (event("deploy.failed"), None, "digest", ("digest", "capped", None)),
        (event("deploy.failed", resolved=True), None, "urgent", ("normal", "default_level", None)),
        (event("vip.mail", resolved=True), None, "urgent", ("urgent", "built_in", 1)),
        (event("system/health.disk"), None, "urgent", ("urgent", "built_in", 3)),
        (event("deploy.failed", text="on staging"), "urgent", "urgent", ("digest", "rule", 1)),
        (event("pager.call"), "log", "digest", ("urgent", "rule", 2)),
        (event("pager.call", key="noise:1"), None, "urgent", ("urgent", "rule", 2)),
        (event("thing", key="noise:1"), "urgent", "urgent", ("log", "rule", 3)),
    ],
)
def test_the_owners_rules_come_first_then_built_in_ones_then_the_sender(
    arrival, stated, ceiling, verdict
):
    found = triage(arrival, stated and Level(stated), SETTINGS, Level(ceiling))
    assert (found.queue, found.reason, found.rule) == verdict


@pytest.mark.parametrize(
    ("arrival", "escalate_after", "during_sleep"),
    [
        (event("pager.call"), 900, False),
        (event("pager.call", resolved=True), None, False),
        (event("deploy.failed"), None, False),
        (event("door.open"), None, True),
    ],
)
def test_what_a_rule_adds_to_the_level(arrival, escalate_after, during_sleep):
    found = triage(arrival, None, SETTINGS)
    assert (found.escalate_after, found.during_sleep) == (escalate_after, during_sleep)


@pytest.mark.parametrize(
    ("text", "level", "needs_a_look"),
    [
        ("The invoice is overdue", "digest", True),
        ("Finished with 0 errors", "digest", False),
        ("Can you come?", "normal", True),
        ("Is this the end of email?", "digest", False),
        ("A download", "normal", False),
    ],
)
def test_what_a_digest_lists_before_its_counts(text, level, needs_a_look):
    found = triage(event("thing", text=text), Level(level), SETTINGS)
    assert (found.weight >= ACTION) is needs_a_look


@pytest.mark.parametrize(
    ("arrival", "level", "verdict"),
    [
        (event("check.failed"), None, ("normal", "check")),
        (event("check.failed"), "urgent", ("urgent", "check")),
        (event("check.failed", key="noise:x"), "urgent", ("log", "rule")),
        (event("system/health.disk"), None, ("urgent", "built_in")),
        (event("system/health.disk"), "digest", ("digest", "check")),
        (event("check.recovered", resolved=True), "urgent", ("digest", "check")),
        (event("check.recovered", resolved=True), "log", ("log", "check")),
    ],
)
def test_a_checks_level_gives_way_only_to_the_owners_rules(arrival, level, verdict):
    level = level and Level(level)
    found = of_check(triage(arrival, level, SETTINGS), arrival, level)
    assert (found.queue, found.reason) == verdict


@pytest.mark.parametrize(
    ("type", "data", "resolved"),
    [
        ("ci.passed", None, True),
        ("ci.failed", {"status": "resolved"}, True),
        ("ci.failed", {"resolved": "no"}, False),
        ("ci.unresolved", None, False),
    ],
)
def test_what_says_that_trouble_is_over(type, data, resolved):
    assert says_resolved(type, data) is resolved
