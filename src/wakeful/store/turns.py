"""Turns and their transcripts."""

from collections.abc import Collection, Iterable
from hashlib import blake2b
from typing import Any

from sqlalchemy import Text, bindparam, cast, or_, select

from wakeful.domain.causes import Lane, Queue
from wakeful.domain.changes import Change
from wakeful.domain.events import RUNTIME
from wakeful.domain.links import outline, outlines_in
from wakeful.domain.text import links_in, strings_in
from wakeful.domain.turns import Call, Outcome, Turn
from wakeful.policy.admission import Start
from wakeful.store.restoring import journal
from wakeful.store.rows import Records, Rows, prepared
from wakeful.store.schema import briefings, calls, events, turns, written_links

KEPT_BRIEFINGS = 200
_LINKS_A_QUERY = 500
_EVENTS_A_LINK = 5
c = turns.c
_RUNNING = or_(*(c.running_in == lane for lane in Lane))
# With every cause named, SQLite takes the latest of each from an index, and sorts only those.
_ANY_CAUSE = or_(*(c.cause == cause for cause in Queue))
_ALL_RUNNING = prepared(turns, Turn).where(_RUNNING)
_BY_ID = prepared(turns, Turn).where(c.id == bindparam("id"))
_STARTS = prepared(turns, c.started_at).where(
    c.lane == Lane.BACKGROUND,
    c.started_at > bindparam("after"),
    c.outcome.is_distinct_from(Outcome.OUTAGE),
)
_LATEST_STARTS = (
    prepared(turns, c.started_at, c.model, c.cause, c.conversation)
    .where(_ANY_CAUSE)
    .order_by(c.id.desc())
    .limit(bindparam("most"))
)
_WORKED = (
    prepared(turns, Turn)
    .where(c.lane == Lane.BACKGROUND, c.changed)
    .where(c.started_at.between(bindparam("start"), bindparam("end")))
    .order_by(c.started_at)
)
_CALLS = prepared(calls, Call).where(calls.c.turn == bindparam("turn"))
_TOO_OLD = (
    prepared(briefings, briefings.c.id)
    .order_by(briefings.c.id.desc())
    .offset(bindparam("kept"))
    .limit(1)
)


class TurnOver(Exception):
    """The turn is no longer the running one, so it may commit nothing."""


class Turns(Records[Turn]):
    table = turns
    signals = Change.TURNS
    value = Turn

    def start(
        self,
        start: Start,
        model: str,
        earlier: Collection[int],
        *,
        asked: bool = False,
        exposed: bool = False,
    ) -> Turn:
        turn = self._create(
            lane=start.queue.lane,
            running_in=start.queue.lane,
            cause=start.queue,
            reason=start.reason,
            conversation=start.conversation,
            model=model,
            started_at=self._now,
            open_until=start.open_until,
            earlier=sorted(earlier),
            asked=asked,
            exposed=exposed,
        )
        counted = {name: getattr(turn, name) for name in journal.OF_A_TURN}
        journal.note(self._transaction, turns, agent=self._agent, **counted)
        return turn

    def get(self, turn_id: int) -> Turn | None:
        return next(iter(self._read(_BY_ID, id=turn_id)), None)

    def current(self, turn_id: int) -> Turn:
        turn = self.get(turn_id)
        if turn is None or turn.ended_at is not None:
            raise TurnOver
        return turn

    def change(self, turn_id: int, **values: Any) -> None:
        if not self._update_one(turn_id, _RUNNING, **values):
            raise TurnOver

    def end(self, turn: Turn) -> None:
        """Stores the turn's outcome, with its detail and summary."""
        ending = {"outcome": turn.outcome, "detail": turn.detail, "summary": turn.summary}
        self.change(turn.id, running_in=None, ended_at=self._now, **ending)

    def note_not_done(self, turn_id: int, why: str) -> None:
        """Records why the task of a turn that ended well is not done."""
        self._update(c.id == turn_id, c.outcome == Outcome.DONE, detail=why)

    def running(self) -> dict[Lane, Turn]:
        return {turn.lane: turn for turn in self._read(_ALL_RUNNING)}

    def running_for(self, cause: Queue) -> bool:
        return any(turn.cause is cause for turn in self.running().values())

    def latest(self, limit: int | None) -> list[Turn]:
        return self._find(_ANY_CAUSE, order=c.id.desc(), limit=limit)

    def latest_starts(self, model: str, among: int) -> list[tuple[float, Queue, str | None]]:
        """Returns the start, cause and conversation of a mind's latest turns, newest first."""
        rows = self._run(_LATEST_STARTS, most=among)
        return [(at, Queue(cause), where) for at, mind, cause, where in rows if mind == model]

    def causes_with(self, models: Collection[str], start: float) -> list[Queue]:
        """Returns the causes of these minds' background turns since then, except for outages."""
        statement = self._select(c.cause).where(
            c.lane == Lane.BACKGROUND,
            c.started_at >= start,
            c.model.in_(models),
            c.outcome.is_distinct_from(Outcome.OUTAGE),
        )
        return list(self._db.scalars(statement))

    def latest_for(self, cause: Queue, limit: int) -> list[Turn]:
        """Returns the latest turns with that cause, newest first."""
        return self._find(c.cause == cause, order=c.id.desc(), limit=limit)

    def any_changed(self, turn_ids: Collection[int]) -> bool:
        """Says whether any of the turns changed a file."""
        return any(turn and turn.changed for turn in map(self.get, turn_ids))

    def since(self, start: float, limit: int) -> list[Turn]:
        """Returns the turns that began since then, newest first."""
        return self._find(c.started_at >= start, order=c.id.desc(), limit=limit)

    def worked(self, start: float, end: float) -> list[Turn]:
        """Returns the background turns of that time that changed a file."""
        return self._read(_WORKED, start=start, end=end)

    def background_starts(self, after: float) -> list[float]:
        """Returns when the background turns since then began, oldest first.

        It leaves out tries during an outage, which did no work and have a backoff of their own.
        """
        return sorted(self._values_of(_STARTS, after=after))


class Calls(Records[Call]):
    table = calls
    signals = Change.TURNS
    value = Call

    def begin(self, turn: int, tool: str, arguments: str) -> int:
        return self._insert(turn=turn, at=self._now, tool=tool, arguments=arguments)

    def complete(self, call: int, result: str) -> None:
        self._update_one(call, result=result)

    def in_flight(self, turn: int) -> bool:
        return self._count(calls.c.turn == turn, calls.c.result.is_(None)) > 0

    def keep_replaced(self, call: int, text: str) -> None:
        self._update_one(call, replaced=text)

    def of_turns(self, turn_ids: Collection[int]) -> list[Call]:
        found = (call for turn in set(turn_ids) for call in self._read(_CALLS, turn=turn))
        return sorted(found, key=lambda call: call.id)


class WrittenLinks(Rows):
    """The links that exposed turns have written, so that a made-up one is known if it comes back.

    It can come back as a quoted reply, a mail or what a watch has read. Only fingerprints are kept,
    since such a link may hold private text.
    """

    table = written_links

    def note(self, text: str, from_input: Collection[str]) -> None:
        """Records the links in what an exposed turn has written."""
        self.vouch_for(link for link in links_in(text) if link in from_input)
        self._keep({_fingerprint("made up", one) for one in outlines_in(text)})

    def vouch_for(self, links: Iterable[str]) -> None:
        """Records that these exact links had another source, whoever repeats them later."""
        self._keep({_fingerprint("real", link) for link in links})

    def made_up(self, links: Iterable[str]) -> set[str]:
        """Returns those of the links that an exposed turn wrote without having been given them.

        A link that was cut short cannot be recognised, so it counts as made up.
        """
        outlines = {link: _fingerprint("made up", outline(link)) for link in links}
        written_at = self._times(set(outlines.values()))
        suspects = {link: written_at[one] for link, one in outlines.items() if one in written_at}
        real = self._times({_fingerprint("real", link) for link in suspects})
        return {link for link in outlines if "…" in link} | {
            link
            for link, at in suspects.items()
            if _fingerprint("real", link) not in real and not self._came_in_before(link, at)
        }

    def _came_in_before(self, link: str, at: float) -> bool:
        """Says whether an event had the link first. A digest, for one, only repeats such links."""
        e = events.c
        parts = (e.text, e.quoted, cast(e.data, Text))
        found = select(e.text, e.quoted, e.data).where(
            e.agent == self._agent,
            e.channel != RUNTIME,
            e.at <= at,
            or_(*(part.contains(link, autoescape=True) for part in parts)),
        )
        rows = self._db.execute(found.order_by(e.seq.desc()).limit(_EVENTS_A_LINK)).all()
        return any(link in links_in(text) for row in rows for text in strings_in(list(row)))

    def _keep(self, fingerprints: set[str]) -> None:
        for fingerprint in fingerprints - self._times(fingerprints).keys():
            self._add(fingerprint=fingerprint, at=self._now)

    def _times(self, fingerprints: Collection[str]) -> dict[str, float]:
        """Returns when each fingerprint was first recorded, if it has been."""
        w, wanted = written_links.c, list(fingerprints)
        found: dict[str, float] = {}
        for start in range(0, len(wanted), _LINKS_A_QUERY):
            some = w.fingerprint.in_(wanted[start : start + _LINKS_A_QUERY])
            found |= self._pairs(self._select(w.fingerprint, w.at).where(some))
        return found


def _fingerprint(kind: str, link: str) -> str:
    return blake2b(f"{kind}:{link}".encode(errors="replace"), digest_size=12).hexdigest()


class Briefings(Rows):
    """What the latest turns were shown. A turn has one for each round."""

    table = briefings

    def add(self, turn: int, text: str) -> None:
        self._insert(turn=turn, text=text)
        for too_old in self._values_of(_TOO_OLD, kept=KEPT_BRIEFINGS):
            self._delete(briefings.c.id <= too_old)

    def of_turn(self, turn: int) -> list[str]:
        found = self._select(briefings.c.text).where(briefings.c.turn == turn)
        return list(self._db.scalars(found.order_by(briefings.c.id)))
