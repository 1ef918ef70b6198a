"""Turns a status into the lines that `status` and `/status` show."""

from collections.abc import Iterator
from datetime import datetime

from wakeful.config.channels import APPRISE
from wakeful.config.minds import DEFAULT
from wakeful.domain.text import count, moment, one_line, soon, span, usd
from wakeful.runtime.reports import autonomy as autonomy_report
from wakeful.runtime.reports.status import workers
from wakeful.runtime.reports.status.advice import next_command
from wakeful.runtime.reports.status.facts import MindStatus, Status

_MOST_LISTED = 5


def as_text(status: Status, *, named: bool = False, advice: bool = True) -> str:
    """Words the status. `named` adds what the wakes are called, which no model may be shown.

    `advice` adds the owner's next command.
    """
    lines = [
        *_health(status),
        *workers.as_lines(status.workers or (), status.now),
        *_minds(status),
        *_holds(status),
        _spending(status),
        *_work(status),
        *_wakes(status, named=named),
        *_routines(status),
        *_plan(status),
        *autonomy_report.as_lines(status.autonomy, status.zone),
        *_channels(status),
        *_for_the_owner(status),
    ]
    if advice:
        lines.append(f"Next: {next_command(status)}")
    return "\n".join(lines)


def quotes_outside(status: Status) -> bool:
    """Says whether the text has an error, a check's result or other words from outside."""
    sleep = status.attention.sleep
    return bool(
        status.problems
        or status.skipped_events
        or status.unanswered
        or status.snoozed
        or status.plan.problems
        or (sleep and sleep.reason)
        or any(check.ok is False for check in status.checks)
        or any(work.outside for work in status.background)
        or any(job.error for job in status.jobs)
    )


def _clock(at: float, status: Status) -> str:
    return soon(at, status.zone, status.now)


def _dated(at: float, status: Status) -> str:
    then, now = (datetime.fromtimestamp(one, status.zone) for one in (at, status.now))
    return then.strftime("%a %d %b %H:%M" if then.year == now.year else "%a %d %b %Y %H:%M")


def _health(status: Status) -> Iterator[str]:
    if status.healthy and status.deaf_on:
        yield f"Wakeful is running, but no owner has reached it on {' or '.join(status.deaf_on)}."
    elif status.running:
        yield f"Wakeful is running, {'healthy' if status.healthy else 'unhealthy'}."
    else:
        yield "Wakeful is not running."
    for problem in status.problems:
        yield f"Problem: {problem}"
    yield from status.skipped_events
    yield from status.unanswered


def _minds(status: Status) -> Iterator[str]:
    if not status.model_problem:
        tools = "" if status.has_tools else " (cannot call tools)"
        yield f"Model: {status.model}{tools}"
    elif not any(status.model_problem in reason for reason in status.waiting_reasons):
        yield status.model_problem
    for mind in status.minds:
        if mind.external or mind.name != DEFAULT:
            yield _mind(mind)


def _mind(mind: MindStatus) -> str:
    line = f"Mind {mind.name} ({mind.label})"
    if mind.causes:
        line += f" for {', '.join(mind.causes)}"
    line += f": {mind.limit}"
    if not mind.metered:
        line += f" ({mind.background_turns_today} used)"
    if mind.external:
        line += f"; it {mind.confinement}"
    return f"{line}."


def _holds(status: Status) -> Iterator[str]:
    if pause := status.pause:
        yield f"Paused until {_clock(pause.until, status) if pause.until else 'you resume'}."
    if sleep := status.attention.sleep:
        since = _clock(sleep.since, status)
        reason = f" ({sleep.reason})" if sleep.reason else ""
        until = _clock(sleep.until, status) if sleep.until else "you wake"
        yield f"Asleep since {since}{reason}, until {until}. Held: {count(status.held, 'item')}."
    if quiet := status.attention.quiet:
        yield f"Quiet hours until {_clock(quiet.end, status)}."
    for name, at in status.snoozed.items():
        yield f"Snoozed until {_clock(at, status)}: {name}"


def _spending(status: Status) -> str:
    money = status.money
    line = f"Spent today: {usd(money.spent)} of {usd(money.limit)}"
    if status.estimated_usd:
        line += f", of which {usd(status.estimated_usd)} is an estimate"
    if money.reserved:
        line += f"; {usd(money.reserved)} more is reserved for open requests"
    return line


def _wakes(status: Status, *, named: bool) -> Iterator[str]:
    first, turn = status.wakes.first, status.wakes.turn
    lines = [("Next wake", first), ("Next turn", turn if turn is not first else None)]
    for label, wake in lines:
        if wake:
            when = moment(wake.at, status.zone, status.now) if wake.at > status.now else "now"
            cost = "It calls the model." if wake.turn else "It needs no model."
            yield f"{label}: {when}, for {wake.purpose(named=named)}. {cost}"


def _work(status: Status) -> Iterator[str]:
    for turn in status.turns:
        yield f"Turn {turn.id} ({turn.cause}) has run for {span(status.now - turn.started_at)}."
    for work in status.background:
        yield work.line
    yield from status.waiting_reasons
    if wake := status.awaiting_silence:
        until = moment(wake.at, status.zone, status.now)
        yield f"It waits for your silence: work that is due starts at {until}, unless you write."
    elif not status.turns and not status.waiting_reasons:
        yield "Idle: no message or event is waiting."


def _routines(status: Status) -> Iterator[str]:
    past = [check for check in status.checks if check.past_limit]
    failing = [c for c in status.checks if c.ok is False and c.next_at and not c.past_limit]
    for check in failing[:_MOST_LISTED]:
        yield f"Check {check.name} fails: {one_line(check.result or '')}"
    for check in past[:_MOST_LISTED]:
        yield f"Check {check.name} is past its limit: {one_line(check.result or '')}"
    if status.checks:
        line = f"Checks: {len(status.checks)}, {len(failing) or 'none'} failing"
        yield f"{line}, {len(past)} past a limit" if past else line
    failed = [job for job in status.jobs if job.error]
    for job in failed[:_MOST_LISTED]:
        yield f"Job {job.name} failed: {job.error}"
    if coming := {job.name: job.next_at for job in status.jobs if job.next_at}:
        first = min(coming, key=lambda name: coming[name])
        yield f"Jobs: {len(coming)}; the next is {first}, {_dated(coming[first], status)}"
    for item in status.checklist:
        state = f"next run {_dated(item.next_at, status)}" if item.next_at else "no run is set"
        yield f"Checklist: {one_line(item.text)} ({state})"


def _plan(status: Status) -> Iterator[str]:
    plan = status.plan
    if plan.tasks:
        parts = [count(plan.tasks, "task"), f"{plan.due:,} due"]
        for number, state in (
            (status.tasks_lacking_work, "with nothing to work on yet"),
            (plan.failing, "failing"),
            (plan.blocked, "blocked"),
        ):
            if number:
                parts.append(f"{number:,} {state}")
        yield f"Plan for while you are away: {', '.join(parts)}. `wakeful plan` lists them."
    if plan.pending:
        yield f"Unfinished work: {', '.join(plan.pending)}"
    for problem in plan.problems[:_MOST_LISTED]:
        yield f"Skipped in the plan: {problem}"


def _channels(status: Status) -> Iterator[str]:
    for channel in status.channels:
        if channel.name != APPRISE:
            if channel.polled_at:
                yield f"{channel.title}: last reached {span(status.now - channel.polled_at)} ago"
            else:
                yield f"{channel.title}: not reached yet"
        if code := channel.pairing_code:
            yield f"To pair, send the code {code} to {channel.address or 'your bot'}."


def _for_the_owner(status: Status) -> Iterator[str]:
    outbox = status.outbox
    if outbox.oldest_at is not None:
        number, ago = count(outbox.undelivered, "message"), span(status.now - outbox.oldest_at)
        where = " `wakeful chat` shows those for the terminal." if outbox.for_terminal else ""
        yield f"Undelivered: {number}, the oldest from {ago} ago.{where}"
    if status.approvals:
        yield f"Waiting for your approval: {count(status.approvals, 'request')}"
    if status.set_aside:
        yield (
            f"Set aside in the last day: {count(status.set_aside, 'event')} that failed or "
            "that you stopped. `wakeful events --retry` tries again."
        )
