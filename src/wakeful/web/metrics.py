"""Answers GET /metrics for Prometheus. It reads the present and today, never history."""

import asyncio
import time
from collections.abc import Iterator

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import CAUSES, Lane, Queue
from wakeful.domain.events import EventState, Level
from wakeful.domain.routines import RoutineKind
from wakeful.domain.spans import DAY
from wakeful.runtime.agent import Agent
from wakeful.runtime.daemon.host import Host
from wakeful.runtime.state import minds, situation, sleep
from wakeful.runtime.state.channel_health import health
from wakeful.store.transaction import Tx

MEDIA_TYPE = "text/plain; version=0.0.4"
_GAUGES = {
    "engine_up": "1 unless the agent's last pass failed",
    "model_up": "0 while a mind's provider is failing",
    "channel_up": "1 if the channel has been read lately, without an error",
    "check_ok": "The last result of a check",
    "paused": "1 while model requests are paused",
    "asleep": "1 during a sleep",
    "turns_running": "Turns that are running",
    "events_waiting": "Events in the inbox, by queue",
    "oldest_event_seconds": "The longest wait in a queue",
    "events_set_aside": "Events that were set aside in the last day",
    "messages_undelivered": "Messages in the outbox that are due to go out",
    "approvals_pending": "Approvals that wait for the owner",
    "budget_usd": "Today's budget, with top-ups",
    "spent_today_usd": "Spent or reserved since midnight, by cause",
    "requests_today": "Model requests since midnight, by cause",
    "tokens_today": "Tokens since midnight, in and out",
}
Sample = tuple[str, dict[str, str], float]


class _Scrape(Collector):
    """Collects one scrape's samples for Prometheus's library to write out."""

    def __init__(self) -> None:
        self._gauges = {
            name: GaugeMetricFamily(f"wakeful_{name}", meaning) for name, meaning in _GAUGES.items()
        }

    def add(self, agent: Agent, *, failing: bool) -> None:
        with agent.store.read() as tx:
            for name, labels, value in _samples(tx, agent, failing):
                labels = {"agent": agent.name} | labels
                redacted = {label: agent.secrets.redact(text) for label, text in labels.items()}
                gauge = self._gauges[name]
                gauge.add_sample(gauge.name, redacted, round(value, 9))

    def collect(self) -> Iterator[Metric]:
        meaning = "Processor time that the daemon has used"
        yield CounterMetricFamily("process_cpu_seconds", meaning, round(time.process_time(), 3))
        yield from self._gauges.values()


async def report(host: Host) -> bytes:
    scrape = _Scrape()
    for agent in filter(None, map(host.find, list(host.main.roster))):
        running = host.agents.get(agent.name)
        scrape.add(agent, failing=bool(running and running.engine.failing))
        # A scrape of many agents must not keep an owner waiting.
        await asyncio.sleep(0)
    return generate_latest(scrape)


def _samples(tx: Tx, agent: Agent, failing: bool) -> Iterator[Sample]:
    yield "engine_up", {}, not failing
    for name, mind in agent.settings.all_minds.items():
        if mind.label:
            outage = minds.outage(tx, mind.label)
            yield "model_up", {"mind": name}, not outage
    for account in agent.accounts():
        state = health(tx, account.id)
        fresh = tx.now < (state.due_at or 0)
        yield "channel_up", {"channel": account.name}, fresh and not state.error
    for routine in tx.routines.all():
        if routine.kind is RoutineKind.CHECK and routine.memo.get("ok") is not None:
            yield "check_ok", {"check": routine.name}, routine.memo["ok"]
    yield "paused", {}, situation.pause(tx) is not None
    yield "asleep", {}, sleep.asleep(tx)
    yield "turns_running", {}, len(tx.turns.running())
    waiting = tx.inbox.counts(EventState.WAITING)
    for queue in (queue for queue in Queue if queue is not Level.LOG.queue):
        yield "events_waiting", {"queue": queue}, waiting.get(queue, 0)
        if queue in waiting:
            [oldest] = tx.inbox.waiting(queue, 1)
            yield "oldest_event_seconds", {"queue": queue}, round(tx.now - oldest.since, 1)
    yield "events_set_aside", {}, tx.inbox.set_aside_since(tx.now - DAY)
    yield "messages_undelivered", {}, tx.outbox.count_undelivered()
    yield "approvals_pending", {}, len(tx.approvals.in_state(ApprovalState.PENDING))
    money = situation.money(tx, agent.settings)
    yield "budget_usd", {}, money.limit
    today = tx.ledger.by_cause(money.day.start)
    # The conversation always has a series, so that a sum over an idle day is 0 and not absent.
    always = {queue.value for queue in CAUSES if queue.lane is Lane.CONVERSATION}
    for cause in sorted(always | today.keys()):
        yield "spent_today_usd", {"cause": cause}, today[cause].usd if cause in today else 0
        yield "requests_today", {"cause": cause}, today[cause].requests if cause in today else 0
    yield "tokens_today", {"direction": "in"}, sum(s.input_tokens for s in today.values())
    yield "tokens_today", {"direction": "out"}, sum(s.output_tokens for s in today.values())
