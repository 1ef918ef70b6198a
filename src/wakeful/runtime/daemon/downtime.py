"""Records when the daemon did not run: after a stop, a kill or a suspend.

A killed daemon cannot say when it ended, so a running one touches a file now and then. An idle
daemon thus still writes nothing to the store.
"""

import os
from contextlib import suppress

from wakeful.domain.errors import StoreError
from wakeful.domain.spans import Span
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import periods

_TOUCH_SECONDS = 30
# The daemon looks every few seconds. After a longer gap it was suspended or frozen.
_LONGEST_GAP = 15


class Downtime:
    def __init__(self, agent: Agent) -> None:
        """Begins with the time since the last daemon's last sign of life."""
        self._agent = agent
        self._file = agent.home.root / ".alive"
        self._looked_at = agent.store.clock()
        self._touched_at = 0.0
        self._unrecorded: list[Span] = []
        with suppress(OSError):
            if (ended_at := self._file.stat().st_mtime) < self._looked_at:
                self._unrecorded.append(Span(ended_at, self._looked_at))

    def look(self) -> None:
        now = self._agent.store.clock()
        if now - self._looked_at > _LONGEST_GAP:
            self._unrecorded.append(Span(self._looked_at, now))
        self._looked_at = now
        if self._unrecorded:
            # If the store cannot be written, the next look tries again.
            with suppress(StoreError), self._agent.store.write() as tx:
                for span in self._unrecorded:
                    periods.note_down(tx, span)
                tx.after_commit(self._unrecorded.clear)
                tx.after_commit(self.touch)
        elif abs(now - self._touched_at) >= _TOUCH_SECONDS:
            self.touch()

    def touch(self) -> None:
        """Leaves a sign of life. A daemon that stops does this last."""
        now = self._touched_at = self._agent.store.clock()
        with suppress(OSError):
            self._file.touch(0o600)
            os.utime(self._file, (now, now))
