"""Keeps the links that count as a running turn's input."""

import json
from collections.abc import Iterable
from contextlib import suppress

from wakeful.domain.events import MOST_MESSAGES, RUNTIME
from wakeful.domain.text import links_in, strings_in
from wakeful.domain.turns import Briefing, Turn
from wakeful.store.transaction import Store, Tx


class InputLinks:
    def __init__(self, store: Store, turn: int) -> None:
        self.known: frozenset[str] = frozenset()
        self._store = store
        self._turn = turn

    def add_briefing(self, briefing: Briefing) -> None:
        # Only the owner, or a turn with the owner's approval, writes the standing files.
        self.known |= briefing.links & links_in(briefing.system)
        self.add(briefing.links)

    def add(self, links: Iterable[str]) -> None:
        """Adds links that the turn was shown, except those that an exposed turn once made up."""
        if not (new := frozenset(links) - self.known):
            return
        with self._store.read() as tx:
            made_up = tx.written_links.made_up(new)
            adopted = made_up and made_up & self._owners_links(tx)
        if adopted:
            with self._store.write() as tx:
                tx.written_links.vouch_for(adopted)
        self.known |= (new - made_up) | adopted

    def _owners_links(self, tx: Tx) -> frozenset[str]:
        """Returns the links in the message, job, task or rule that the turn runs for."""
        turn = tx.turns.current(self._turn)
        events = [e for e in tx.inbox.of_turn(turn.id, MOST_MESSAGES) if not e.outside]
        # The job or the task of an exposed turn may be in another exposed turn's words.
        words = [e.text for e in events if e.channel != RUNTIME or not turn.exposed]
        return links_in("\n".join([*words, turn.task]))

    def note_written(self, tx: Tx, turn: Turn, text: str) -> None:
        if turn.exposed:
            tx.written_links.note(text, self.known)

    def note_arguments(self, tx: Tx, turn: Turn, arguments: str) -> None:
        # No tool runs on arguments that are not JSON.
        with suppress(ValueError, RecursionError):
            self.note_written(tx, turn, "\n".join(strings_in(json.loads(arguments))))
