"""Reads and edits one agent's plan between passes: a short one at once, a long one in a thread."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from wakeful.domain.clock import Move
from wakeful.domain.errors import BadInput
from wakeful.domain.messages import Draft, Kind
from wakeful.runtime.agent import Agent
from wakeful.runtime.process import lock
from wakeful.runtime.process.workers import Workers
from wakeful.runtime.work.plan import folding, stale_saves
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace import files
from wakeful.workspace.places import PLANS
from wakeful.workspace.plan.outline import UNREAD, Plan
from wakeful.workspace.plan.slices import Slices
from wakeful.workspace.watched import Watched

log = logging.getLogger(__name__)

T = TypeVar("T")
WORKER = "The plan's files"


class FileWork:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.watched = Watched(agent.workspace.root, PLANS)
        self.plan = UNREAD
        self.settles_at: float | None = None
        self.edit_failed = False
        self._long = False
        self._saved: list[str] | None = None
        """The files that someone else has written, from a reading until it has been followed."""
        self._tidied_with: Sequence[str] | None = None
        """The branches that were pinned when this reading was folded."""

    def look(self, now: float) -> None:
        self.settles_at = self.watched.settles_at(now)
        # The routines need to know the plan's checks from the first pass on.
        if self.plan is UNREAD and not self._long:
            self._agent.plan = self._agent.plan or UNREAD
            self._read_if_short(now)

    # Reading

    def read(self, tx: Tx, workers: Workers) -> None:
        if self._long:
            workers.start_after(tx, WORKER, partial(self._read_long, tx.now))
        else:
            tx.after_commit(partial(self._read_if_short, tx.now))

    def _read_if_short(self, now: float) -> None:
        if plan := self._agent.plan_files.read_if_short(now):
            self._take(plan)
            self.watched.unread = self.settles_at is not None
        else:
            self._long = True

    async def _read_long(self, now: float) -> None:
        # A save during the reading sets this again.
        self.watched.unread = False
        try:
            self._take(await _in_slices(partial(self._agent.plan_files.read, now)))
        except BaseException:
            self.watched.unread = True
            raise

    def _take(self, plan: Plan) -> None:
        before, root = self.plan.sources, self._agent.workspace.root
        self._saved = [
            name
            for name, data in plan.sources.items()
            if before.get(name, data) != data
            and not files.is_as_we_left_it(str((root / name).resolve()))
        ]
        self.plan = self._agent.plan = plan
        self._long, self._tidied_with = plan.is_long, None
        self.watched.follow(plan.sources)

    def follow_reading(self, tx: Tx) -> bool:
        """Looks for the stamps that a new reading has lost. Returns whether there was one."""
        if self._saved is None:
            return False
        stale_saves.restore(tx, self.plan, self._saved)
        self._saved = None
        return True

    # Editing

    def edit_if_due(
        self, tx: Tx, workers: Workers, done: Mapping[str, float], *, may_fold: bool
    ) -> bool:
        """Starts the stamping or folding that the plan needs before it is scanned, if any."""
        plan, plan_files = self.plan, self._agent.plan_files
        pinned = tx.state.get(keys.PINNED_BRANCHES)
        edit: Callable[[], object]
        if self.edit_failed:
            # The work goes on meanwhile, and the next scan tries the edit again.
            return False
        if moves := tx.state.get(keys.STAMP_MOVES):
            edit = partial(plan_files.move_stamps, plan, partial(_moved, moves[0], tx.now))
            then = self._after_move
        elif done:
            stale_saves.remember(tx, plan, done)
            edit, then = partial(plan_files.stamp, plan, done), partial(self._after_stamps, done)
        elif may_fold and plan.branches and pinned != self._tidied_with:
            edit = partial(folding.tidy, self._agent, plan, pinned, tx.now)
            then = partial(self._after_folding, pinned)
        else:
            return False
        if self._long:
            workers.start_after(tx, WORKER, partial(self._edit_long, edit, then))
        else:
            tx.after_commit(lambda: then(self._edit(edit)))
        return True

    async def _edit_long(
        self, edit: Callable[[], object], then: Callable[[Exception | None], None]
    ) -> None:
        error = await _in_slices(partial(self._edit, edit))
        await self._agent.store.unlocked()
        then(error)

    def _edit(self, edit: Callable[[], object]) -> Exception | None:
        """Makes an edit, and returns what kept it from being made."""
        try:
            with lock.editing_plan(self._agent.workspace.root, patient=False):
                edit()
        except (BadInput, OSError) as error:
            log.warning("The plan stays as it is for now: %s", error)
            self.edit_failed = True
            self.watched.unread |= isinstance(error, files.Changed)
            return error
        return None

    def _after_move(self, error: Exception | None) -> None:
        if error:
            return
        with self._agent.store.write() as tx:
            tx.state.set(keys.STAMP_MOVES, tx.state.get(keys.STAMP_MOVES)[1:])
            stale_saves.forget_all(tx)
        # Which dates lie in the future depends on the clock too.
        self.watched.unread = True

    def _after_stamps(self, done: Mapping[str, float], error: Exception | None) -> None:
        """A stamp that cannot be written is kept, so its task does not run again."""
        with self._agent.store.write() as tx:
            if not error:
                for key in done:
                    tx.task_states.remove(key)
            elif isinstance(error, OSError) and not isinstance(error, BlockingIOError):
                text = (
                    f"I cannot record finished work in the plan ({error.strerror}), "
                    "so its tasks will not repeat."
                )
                once = f"stamp:{min(done.values())}"
                tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, once=once))

    def _after_folding(self, pinned: Sequence[str], error: Exception | None) -> None:
        if not error:
            self._tidied_with = pinned


def _moved(move: Move, now: float, stamp: float) -> float:
    """A date that would still lie in the future is the owner's, and stays."""
    return move(stamp) if move(stamp) <= now else stamp


async def _in_slices(work: Callable[[], T]) -> T:
    slices = Slices()
    try:
        return await asyncio.to_thread(slices.run, work)
    finally:
        # A shutdown waits for its threads.
        slices.abandoned = True
