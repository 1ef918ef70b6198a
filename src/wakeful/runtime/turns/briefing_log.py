"""Keeps what a turn was shown, without delaying its request or its reply."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from wakeful.domain.errors import StoreError
from wakeful.domain.turns import Briefing
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx
from wakeful.store.turns import KEPT_BRIEFINGS

log = logging.getLogger(__name__)

NONE_KEPT = f"No briefing is kept for this turn. The latest {KEPT_BRIEFINGS} are."
_AFTER_SECONDS = 1


def as_text(briefing: Briefing) -> str:
    past = []
    for said in briefing.history:
        past += [f"call: {call.tool}({call.arguments}) -> {call.result}" for call in said.calls]
        past.append(f"{said.role}: {said.text}")
    return "\n\n".join([briefing.system, *past, briefing.prompt])


class BriefingRecord:
    """Stores a turn's briefings while the model thinks, or with its outcome if that is sooner."""

    def __init__(self, agent: Agent, turn: int) -> None:
        self._agent = agent
        self._turn = turn
        self._unwritten: list[Briefing] = []
        self._timer: asyncio.TimerHandle | None = None

    def note(self, briefing: Briefing) -> None:
        self._unwritten.append(briefing)
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_AFTER_SECONDS, self.flush)

    @contextmanager
    def committing(self) -> Iterator[Tx]:
        """Opens a transaction that also writes what has been noted."""
        with self._agent.store.write() as tx:
            for briefing in self._unwritten:
                tx.briefings.add(self._turn, self._agent.secrets.redact(as_text(briefing)))
            yield tx
        self._unwritten.clear()

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        try:
            if self._unwritten:
                with self.committing():
                    pass
        except StoreError as error:
            log.warning("The briefing of turn %d is not kept: %s", self._turn, error)
