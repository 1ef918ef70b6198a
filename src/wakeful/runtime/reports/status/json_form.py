"""Turns a status into the JSON of `status --json` and the dashboard. Its keys must stay."""

from dataclasses import asdict
from typing import Any

from wakeful.domain.text import iso
from wakeful.runtime.reports.status import workers
from wakeful.runtime.reports.status.advice import next_command
from wakeful.runtime.reports.status.facts import ChannelStatus, MindStatus, Status, Wake

Json = dict[str, Any]


def as_json(status: Status) -> Json:
    zone, attention, outbox = status.zone, status.attention, status.outbox
    wakes = status.wakes
    return {
        "agent": status.agent,
        "running": status.running,
        "workers": workers.as_json(status.workers or (), status.now),
        "model": status.model,
        "minds": [_mind(mind) for mind in status.minds],
        "model_problem": status.model_problem,
        "tools": status.has_tools,
        "paused": status.pause is not None,
        "paused_until": iso(status.pause.until if status.pause else None, zone),
        "sleep": _sleep(status),
        "quiet_until": iso(attention.quiet.end if attention.quiet else None, zone),
        "next_digest": iso(attention.next_digest, zone),
        "snoozed": {name: iso(until, zone) for name, until in status.snoozed.items()},
        "today_usd": status.used_usd,
        "settled_usd": round(status.money.spent - status.estimated_usd, 9),
        "estimated_usd": round(status.estimated_usd, 9),
        "reserved_usd": round(status.money.reserved, 9),
        "budget_usd": status.money.limit,
        "budget_spent": status.budget_spent,
        "turns": [
            {"id": turn.id, "cause": turn.cause, "seconds": _seconds_since(turn.started_at, status)}
            for turn in status.turns
        ],
        "background": [asdict(work) for work in status.background],
        "waiting": status.waiting,
        "waiting_reasons": status.waiting_reasons,
        "next_wake": iso(wakes.first.at if wakes.first else None, zone),
        "wake": _wake(wakes.first, status),
        "next_turn": _wake(wakes.turn, status),
        "next_check": _wake(wakes.check, status),
        "awaiting_silence": status.awaiting_silence is not None,
        "checks": [check.as_json(zone) for check in status.checks],
        "jobs": [job.as_json(zone) for job in status.jobs],
        "checklist": [
            {"line": line.text, "covered_by": line.covered_by, "next_run": iso(line.next_at, zone)}
            for line in status.checklist
        ],
        "autonomy": _autonomy(status),
        "plan": asdict(status.plan),
        "set_aside": status.set_aside,
        "approvals": status.approvals,
        "channels": {channel.name: _channel(channel, status) for channel in status.channels},
        "outbox": {
            "undelivered": outbox.undelivered,
            "oldest": iso(outbox.oldest_at, zone),
            "oldest_seconds_ago": _seconds_since(outbox.oldest_at, status),
            "for_terminal": outbox.for_terminal,
            "unconfirmed": outbox.unconfirmed,
        },
        "problems": status.problems,
        "skipped_events": status.skipped_events,
        "unheard": status.unanswered,
        "healthy": status.healthy,
        "next": next_command(status),
    }


def _seconds_since(at: float | None, status: Status) -> float | None:
    return None if at is None else round(status.now - at, 1)


def _wake(wake: Wake | None, status: Status) -> Json | None:
    if not wake:
        return None
    return {"at": iso(wake.at, status.zone), "cause": wake.purpose(named=True), "turn": wake.turn}


def _mind(mind: MindStatus) -> Json:
    return {
        "name": mind.name,
        "mind": mind.label,
        "causes": mind.causes,
        "metered": mind.metered,
        "limit": mind.limit,
        "background_turns_today": mind.background_turns_today,
        "outside": mind.external,
        "unconfined": mind.unconfined,
    }


def _sleep(status: Status) -> Json | None:
    if not (sleep := status.attention.sleep):
        return None
    return {
        "since": iso(sleep.since, status.zone),
        "until": iso(sleep.until, status.zone),
        "reason": sleep.reason,
        "held": status.held,
    }


def _autonomy(status: Status) -> Json:
    autonomy = status.autonomy
    return {
        "enabled": autonomy.enabled,
        "dormant": autonomy.dormant,
        "next_wake": iso(autonomy.next_at, status.zone),
        "cause": autonomy.cause,
        "fruitless_wakes": autonomy.fruitless,
        "drives": [drive._asdict() for drive in autonomy.drives],
    }


def _channel(channel: ChannelStatus, status: Status) -> Json:
    return {
        "title": channel.title,
        "healthy": channel.healthy,
        "address": channel.address,
        "last_poll": iso(channel.polled_at, status.zone),
        "last_poll_seconds_ago": _seconds_since(channel.polled_at, status),
        "error": channel.error,
        "owners": channel.owners,
        "pairing_code": channel.pairing_code,
    }
