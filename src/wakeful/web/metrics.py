"""GET /metrics, in Prometheus's text format. It reads the present and today, never history."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import Queue
from wakeful.domain.events import EventState
from wakeful.domain.routines import RoutineKind
from wakeful.runtime.daemon.host import Host, RunningAgent
from wakeful.runtime.state import minds, situation, sleep
from wakeful.runtime.state.channel_health import health
from wakeful.store.transaction import Tx

MEDIA_TYPE = "text/plain; version=0.0.4"
_GAUGES = {
    "engine_up": "1 unless the agent's last step failed",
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


async def report(host: Host) -> str:
    samples = defaultdict(list)
    for member in list(host.agents.values()):
        agent = member.agent
        with agent.store.read() as tx:
            for name, labels, value in _samples(tx, member):
                pairs = ({"agent": agent.name} | labels).items()
                text = ",".join(f'{k}="{_escaped(agent.secrets.redact(v))}"' for k, v in pairs)
                samples[name].append(f"wakeful_{name}{{{text}}} {round(value, 9)}")
        # A scrape of many agents must not keep an owner waiting.
        await asyncio.sleep(0)
    lines = [
        "# HELP process_cpu_seconds_total Processor time that the daemon has used",
        "# TYPE process_cpu_seconds_total counter",
        f"process_cpu_seconds_total {time.process_time():.3f}",
    ]
    for name, meaning in _GAUGES.items():
        lines += [f"# HELP wakeful_{name} {meaning}", f"# TYPE wakeful_{name} gauge"]
        lines += samples[name]
    return "\n".join([*lines, ""])


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _samples(tx: Tx, member: RunningAgent) -> Iterator[Sample]:
    agent = member.agent
    yield "engine_up", {}, not member.engine.failing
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
    for queue in (queue for queue in Queue if queue is not Queue.LOG):
        yield "events_waiting", {"queue": queue}, waiting.get(queue, 0)
        for oldest in tx.inbox.waiting(queue, 1) if queue in waiting else ():
            yield "oldest_event_seconds", {"queue": queue}, round(tx.now - oldest.since, 1)
    yield "events_set_aside", {}, tx.inbox.set_aside_since(tx.now - 86400)
    yield "messages_undelivered", {}, tx.outbox.count_undelivered()
    yield "approvals_pending", {}, len(tx.approvals.in_state(ApprovalState.PENDING))
    money = situation.money(tx, agent.settings)
    yield "budget_usd", {}, money.limit
    today = tx.ledger.by_cause(money.day.start)
    # Always one series, so that a sum over an idle day is 0 and not absent.
    for cause in sorted({Queue.MESSAGE.value, *today}):
        yield "spent_today_usd", {"cause": cause}, today[cause].usd if cause in today else 0
        yield "requests_today", {"cause": cause}, today[cause].requests if cause in today else 0
    yield "tokens_today", {"direction": "in"}, sum(s.input_tokens for s in today.values())
    yield "tokens_today", {"direction": "out"}, sum(s.output_tokens for s in today.values())
