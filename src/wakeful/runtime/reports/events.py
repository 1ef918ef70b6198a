"""Answers `/events`: the latest events, one in full, or those that have some words."""

import re

from wakeful.domain.causes import Queue
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event, EventState
from wakeful.domain.text import clip, moment, one_line
from wakeful.runtime.agent import Agent
from wakeful.store.search import terms
from wakeful.store.search.finding import Wanted
from wakeful.store.timeline import PageCursor
from wakeful.store.transaction import Tx
from wakeful.workspace.audience import Audience
from wakeful.workspace.wording import event_body

NO_EVENTS = "No events."
NO_MATCH = "There is no event with that id or those words."
_MOST_LISTED, _MOST_FOUND = 30, 15
_MOST_SET_ASIDE = 10
_MOST_SHOWN_BYTES = 20_000
_CONTINUED = re.compile(r"(?:(.*)\s)?before:([0-9]{1,15})", re.DOTALL)


def gist(event: Event, words: str, limit: int) -> str:
    """Returns one line of what an event says, from where it has the words."""
    texts = [event.text, event.quoted]
    if words:
        texts += [" ".join(terms.lines_in(event.data)), event.key or "", event.link or ""]
    return terms.excerpt(texts, words, limit)


def place_of(tx: Tx, seq: int | None) -> PageCursor | None:
    """Returns the place in a list after which it goes on, given the number that it ended with."""
    if seq is None:
        return None
    if not (event := tx.inbox.by_seq(seq)):
        raise BadInput("that list cannot go on, as the event that it ended with is no longer kept")
    return PageCursor(event.at, event.seq)


def as_text(tx: Tx, agent: Agent, typed: str, audience: Audience) -> str:
    if typed and (event := tx.inbox.get(typed)) and audience.sees_event(event):
        head = f"{event.type}, {moment(event.at, agent.settings.zone, tx.now)}"
        return clip(f"{head}\n{event_body(event)}", _MOST_SHOWN_BYTES)
    words, before = typed, None
    if continued := _CONTINUED.fullmatch(typed):
        words, before = (continued[1] or "").strip(), place_of(tx, int(continued[2]))

    def visible(event: Event) -> bool:
        # A search would otherwise find itself.
        is_listed = event.queue is not Queue.COMMAND if words else event.conversation is None
        return is_listed and audience.sees_event(event)

    def line(event: Event) -> str:
        when = f"({moment(event.at, agent.settings.zone, tx.now)}) " if words else ""
        state = "(set aside) " if event.state is EventState.SET_ASIDE else ""
        return f"{event.id} {when}{state}{one_line(event.type, 40)}: {gist(event, words, 80)}"

    most = _MOST_FOUND if words else _MOST_LISTED
    found = tx.search.events(Wanted(words), most + 1, before, visible)
    aside = []
    if not typed:
        wanted = Wanted(states=[EventState.SET_ASIDE])
        aside = tx.search.events(wanted, _MOST_SET_ASIDE + 1, None, audience.sees_event)
    shown = {one.seq: one for one in [*found[:most], *aside[:_MOST_SET_ASIDE]]}
    lines = [line(shown[seq]) for seq in sorted(shown)]
    if any(one.seq not in shown for one in aside):
        lines.append("More are set aside; `wakeful events --state set_aside` lists them.")
    if found[most:]:
        command = filter(None, ("/events", words, f"before:{found[most - 1].seq}"))
        lines.append(f"There are older ones: {' '.join(command)}")
    return "\n".join(lines) or (NO_MATCH if words else NO_EVENTS)
