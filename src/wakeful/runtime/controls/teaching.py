"""`more` and `less`: the owner tells the learner about an event or a line of the last digest."""

import re

from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event
from wakeful.domain.text import one_line
from wakeful.policy.learner.judging import is_from_outside, may_move
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import learning
from wakeful.store import keys
from wakeful.store.transaction import Tx

_MOST_EVENTS = 10
_RULE = "To change it, ask me for a rule, or use `wakeful rules add`."


def more(tx: Tx, agent: Agent, typed: str) -> str:
    events = _teach(tx, agent, typed, more=True)
    if all(map(may_move, events)):
        return f"Events like {_named(events)} will get a turn without the usual wait."
    return f"Events like {_named(events)} will be listed higher in digests. {_stays(events)}"


def less(tx: Tx, agent: Agent, typed: str) -> str:
    events = _teach(tx, agent, typed, more=False)
    if all(map(may_move, events)):
        return f"Events like {_named(events)} will wait for the digest."
    return f"Events like {_named(events)} will be listed lower in digests. {_stays(events)}"


def reset(tx: Tx) -> str:
    tx.beliefs.drop()
    tx.wishes.drop()
    return "I have forgotten what I learned about which events matter."


def _teach(tx: Tx, agent: Agent, typed: str, *, more: bool) -> list[Event]:
    if not agent.settings.triage.learn:
        raise BadInput("the learner is off; take `learn = false` out of [triage] in wakeful.toml")
    events = _meant(tx, typed.strip())
    if not (events := [event for event in events if is_from_outside(event)][:_MOST_EVENTS]):
        raise BadInput("that is your message or my own work; I only learn from events such as mail")
    for event in events:
        learning.take_wish(tx, event, more=more)
    # Those that wait already are judged again.
    tx.state.clear(keys.JUDGED)
    return events


def _meant(tx: Tx, typed: str) -> list[Event]:
    """Returns the events for an id, for numbers of the last digest's lines, or for a button."""
    if not typed:
        if told := tx.outcomes.last_that_mattered():
            return told
        raise BadInput("give an event's id, or the number of a line in the last digest")
    # A button's number is never read as an id, which an event's sender could have chosen.
    event = None if re.fullmatch(r"(@\d{1,15}\b[,.\s]*)+", typed[:200]) else tx.inbox.get(typed)
    if not re.fullmatch(r"(@?\d{1,15}\b[,.\s]*)+", typed[:200]):
        if not event:
            raise BadInput(f"there is no event {one_line(typed)!r} in what is kept")
        return [event]
    lines = [*tx.state.get(keys.DIGEST_LINES), *tx.state.get(keys.DIGEST_REST)]
    # A number can be both an event's id and a line's. The more recent is meant.
    if event and is_from_outside(event) and event.at > tx.state.get(keys.DIGESTED_AT):
        return [event]
    seqs: list[int] = []
    for of_button, number in re.findall(r"(@?)(\d+)", typed[:200]):
        if of_button:
            seqs.append(int(number))
        elif 0 < int(number) <= len(lines):
            seqs += lines[int(number) - 1]
        elif event:
            return [event]
        else:
            raise BadInput(f"the last digest has no line {number}, and no event has that id")
    if not (found := [event for event in map(tx.inbox.by_seq, seqs) if event]):
        raise BadInput("that event is no longer kept")
    return found


def _named(events: list[Event]) -> str:
    others = f" and {len(events) - 1} more" if len(events) > 1 else ""
    return f'"{learning.title_of(events[0])}"{others}'


def _stays(events: list[Event]) -> str:
    event = next(event for event in events if not may_move(event))
    return f"Their level stays {event.level}, which I cannot change by learning. {_RULE}"
