"""Gives the reasons behind an event, a turn or the present silence."""

import re

from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event, EventState
from wakeful.domain.messages import Delivery, Message
from wakeful.domain.reasons import DEMOTIONS, PROMOTIONS, Reason
from wakeful.domain.spans import DAY
from wakeful.domain.text import count, moment, one_line, span, usd
from wakeful.domain.turns import Outcome, Turn
from wakeful.runtime.agent import Agent
from wakeful.runtime.process import lock, worker_reports
from wakeful.runtime.reports import autonomy as autonomy_report
from wakeful.runtime.reports import forecast, learned, unheard
from wakeful.runtime.reports.status import problems, workers
from wakeful.runtime.reports.status.gather import channels_of
from wakeful.runtime.state.situation import observe_from_outside
from wakeful.store.ledger import Spending
from wakeful.store.transaction import Tx
from wakeful.workspace.audience import Audience

_MOST_HOLDS = 10


def why(tx: Tx, agent: Agent, subject: str | None, audience: Audience | None = None) -> str:
    """Explains the subject, or the silence. A number that names an event and a turn gives both.

    With an audience, it leaves out what is another owner's.
    """
    if not subject:
        return "\n".join(_silence(tx, agent, audience))
    event = tx.inbox.get(subject)
    number = re.fullmatch(r"t?(\d{1,15})", subject)
    turn = tx.turns.get(int(number[1])) if number else None
    if not event and not turn:
        raise BadInput(
            f"there is no event or turn {one_line(subject)!r}; "
            "`wakeful events` and `wakeful turns` list those that are kept"
        )
    lines = of_event(tx, agent, event, audience) if event else []
    return "\n".join(lines + (of_turn(tx, agent, turn, audience) if turn else []))


def _silence(tx: Tx, agent: Agent, audience: Audience | None) -> list[str]:
    situation = observe_from_outside(tx, agent)
    lines = forecast.waiting_lines(tx, agent, situation)
    if undelivered := tx.outbox.count_undelivered():
        lines.append(f"Not delivered yet: {count(undelivered, 'message')}; see `wakeful status`.")
    reasons = unheard.reasons(tx, agent)
    lines += problems.of_channels(tx, agent, channels_of(tx, agent), running=False)
    lines += [one.text for one in reasons if one.deaf_on]
    if not lines and not situation.running:
        lines.append(f"Idle: {Reason.IDLE.sentence}.")
    lines += [one.text for one in reasons if not one.deaf_on]
    autonomy = autonomy_report.overview(tx, agent, situation)
    lines += autonomy_report.as_lines(autonomy, agent.settings.zone)
    lines += autonomy_report.drive_lines(autonomy)
    if situation.pause:
        since = moment(situation.pause.since, agent.settings.zone, tx.now)
        lines.append(f"Paused since {since}. `wakeful resume` ends that.")
    if situation.attention.holds_messages:
        state = "Asleep" if situation.attention.sleep else "Quiet hours"
        lines.append(f"{state}: messages that nobody asked for wait for a digest.")
    if not lock.running(agent.home):
        lines.append(forecast.not_running(agent))
    lines += workers.problems(worker_reports.read(agent.home), tx.now)
    for turn in situation.running.values() or tx.turns.latest(1):
        lines += of_turn(tx, agent, turn, audience)
    return lines


def of_event(tx: Tx, agent: Agent, event: Event, audience: Audience | None = None) -> list[str]:
    def at(when: float) -> str:
        return moment(when, agent.settings.zone, tx.now)

    rule = f" (rule {event.rule})" if event.rule else ""
    lines = [
        f"Event {event.id} ({one_line(event.type)}) came from {event.channel} at {at(event.at)}.",
        f"Its level is {event.level}: {event.triage.sentence}{rule}.",
    ]
    if event.triage is Reason.JOB:
        due = f"It was due at {at(event.data['due'])}"
        if skipped := event.data["skipped"]:
            due += f", and {count(skipped, 'later time')} had passed too"
        lines.append(f"{due}.")
    if event.moved in (*PROMOTIONS, *DEMOTIONS):
        lines += learned.of_event(tx, event)
    elif event.moved:
        lines.append(f"It was moved to the digest: {event.moved.sentence}.")
    if event.mattered:
        lines.append("Wakeful counts it as important when it learns how to sort similar events.")
    if event.rung:
        lines.append(f"You were reminded of it {count(event.rung, 'time')}.")
    if event.repeats:
        lines.append("It came again, and the duplicate was dropped.")
    turn = tx.turns.get(event.turn) if event.turn else None
    waited_until = turn.started_at if turn and event.state.ended else event.ended_at or tx.now
    for held in tx.holds.between(event.queue, event.at, waited_until, _MOST_HOLDS):
        if (line := f"It waited: {held.reason.sentence}.") not in lines:
            lines.append(line)
    if event.reason is Reason.TURN_DONE and event.ended_at:
        lines.append(f"The agent finished with it at {at(event.ended_at)}.")
    elif event.reason and event.ended_at:
        state = event.state.replace("_", " ").capitalize()
        lines.append(f"{state} at {at(event.ended_at)}: {event.reason.sentence}.")
    elif event.state is EventState.WAITING:
        lines.append(f"It is waiting. {forecast.of_queue(tx, agent, event.queue)}")
    if event.relay_at:
        lines.append("You have not been told yet. Unless a turn tells you, it is relayed to you.")
    lines += [_message(message, audience) for message in tx.outbox.of_event(event.seq)]
    return lines + (of_turn(tx, agent, turn, audience) if turn else [])


def of_turn(tx: Tx, agent: Agent, turn: Turn, audience: Audience | None = None) -> list[str]:
    started = moment(turn.started_at, agent.settings.zone, tx.now)
    lines = [f"Turn {turn.id} started at {started}: {turn.reason.sentence}."]
    if turn.is_lost:
        lost = "What it did, cost and sent is no longer on record; its cost still counts."
        return [*lines, f"{turn.detail} {lost}"]
    if turn.cause.traits.scheduled and (not audience or audience.sees_turn(turn)):
        lines += [one_line(e.text.partition("\n")[0], 300) for e in tx.inbox.of_turn(turn.id, 1)]
    if turn.exposed:
        lines.append("It read outside text (not written by you), which limits what it may change.")
    if turn.ended_at is None:
        if (spending := tx.ledger.of_turn(turn.id)).usd:
            lines.append(f"So far: {count(spending.requests, 'request')} and {_cost(spending)}.")
        return [*lines, "It is running." if agent.has_engine else f"It {forecast.CUT_OFF}."]
    if turn.started_at < tx.now - agent.settings.retention.days * DAY:
        return [*lines, f"Outcome: {_result(turn)}. More of a turn this old is no longer kept."]
    spending = tx.ledger.of_turn(turn.id)
    lines.append(
        f"Outcome after {span(turn.ended_at - turn.started_at)}, "
        f"{count(spending.requests, 'request')} and {_cost(spending)}: "
        f"{_result(turn)}{turn.detail and f' ({turn.detail})'}."
    )
    messages = [_message(message, audience) for message in tx.outbox.of_turns([turn.id])]
    silent = "It sent nothing" + (
        "." if turn.conversation else ": the agent did not choose to notify you."
    )
    return lines + (messages or [silent])


def _result(turn: Turn) -> str:
    return turn.state.replace("_", " ") if turn.outcome is Outcome.DONE else turn.state


def _cost(spending: Spending) -> str:
    """Words an amount, and names the parts of it that no provider has confirmed."""
    parts = {"estimated": spending.estimated_usd, "reserved": spending.reserved_usd}
    unsure = " and ".join(f"{usd(amount)} {name}" for name, amount in parts.items() if amount)
    return f"{usd(spending.usd)} ({unsure})" if unsure else usd(spending.usd)


def _message(message: Message, audience: Audience | None) -> str:
    state = "unconfirmed" if message.unconfirmed else message.state.value
    error = f" ({message.error})" if message.error and message.state is not Delivery.SENT else ""
    line = f"Its {message.kind.replace('_', '-')} is {state}{error}"
    if audience and not audience.sees_message(message):
        return f"{line}."
    return f"{line}: {one_line(message.text, 120)}"
