"""What becomes of a message, a repeat and an unanswered alert, as tables. No store."""

from types import SimpleNamespace

import pytest

from wakeful.config.settings import Rung
from wakeful.domain.causes import Queue
from wakeful.domain.events import Incident
from wakeful.domain.messages import Delivery, Kind
from wakeful.domain.spans import Span
from wakeful.policy.attention import Attention, Sleep, fate_of_held
from wakeful.policy.escalation import Escalation, next_escalation
from wakeful.policy.incidents import LAPSE, News, judge
from wakeful.policy.retry import next_send

LADDER = [Rung.model_validate(one) for one in ("15m", {"after": "1h", "channel": "terminal"})]


@pytest.mark.parametrize(
    ("kind", "attention", "fate"),
    [
        (Kind.NOTIFY, Attention(), Delivery.WAITING),
        (Kind.NOTIFY, Attention(quiet=Span(0, 1)), Delivery.DIGESTED),
        (Kind.NOTICE, Attention(sleep=Sleep(0, None)), Delivery.DIGESTED),
        (Kind.APPROVAL, Attention(sleep=Sleep(0, None)), Delivery.HELD),
        (Kind.APPROVAL, Attention(), Delivery.WAITING),
    ],
)
def test_a_message_that_nobody_asked_for(kind, attention, fate):
    assert fate_of_held(kind, attention) is fate


@pytest.mark.parametrize(
    ("state", "doubts", "unknown", "stated", "retry_at"),
    [
        (Delivery.WAITING, 0, False, None, 1050),
        (Delivery.WAITING, 0, False, 7, 1007),
        (Delivery.WAITING, 0, True, None, 1050),
        (Delivery.WAITING, 1, False, None, 1050),
        (Delivery.WAITING, 1, True, None, None),
        (Delivery.SENDING, 3, True, None, 1050),
        (Delivery.SENDING, 4, True, None, None),
    ],
)
def test_a_send_that_failed(state, doubts, unknown, stated, retry_at):
    message = SimpleNamespace(at=900, state=state, doubts=doubts)
    assert next_send(message, 1000, unknown=unknown, stated=stated) == retry_at


@pytest.mark.parametrize(
    ("done", "step"),
    [
        (0, Escalation(True, None, 1000 + 45 * 60)),
        (1, Escalation(True, "terminal", None)),
        (2, Escalation(False)),
    ],
)
def test_an_alert_climbs_its_ladder(done, step):
    assert next_escalation(LADDER, done, 1000) == step


@pytest.mark.parametrize(
    ("facts", "snoozed", "news"),
    [
        ({}, [], News.REPEATS_IT),
        ({"at": LAPSE}, [], News.DIFFERS),
        ({"turn": 1}, [], News.DIFFERS),
        ({"queue": Queue.URGENT, "relay_at": 60}, [], News.DIFFERS),
        ({"resolved": True}, [], News.ENDS_IT),
        ({"resolved": True}, ["ci"], News.ENDS_IT_SILENTLY),
    ],
)
def test_news_of_an_open_incident(facts, snoozed, news):
    incident = Incident(key="k", title="", type=None, urgent=False, opened_at=0, last_at=0)
    usual = {"key": "k", "source": "ci", "type": "ci.x", "queue": Queue.NORMAL, "at": 1}
    usual |= {"resolved": False, "turn": None, "relay_at": None}
    assert judge(SimpleNamespace(**usual | facts), incident, snoozed) is news
