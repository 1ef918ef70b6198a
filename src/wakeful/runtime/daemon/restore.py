"""Puts a backup in place of the present state, so that nothing is spent or done a second time."""

import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from wakeful.config.agents import MAIN
from wakeful.config.home import Home
from wakeful.config.routines import JobSettings
from wakeful.config.settings import Settings
from wakeful.config.store import StoreSettings
from wakeful.domain.errors import BadInput, StoreError, WakefulError
from wakeful.domain.plan import Checkbox, Task, TaskState
from wakeful.domain.routines import RoutineKind
from wakeful.policy.plan import due_at
from wakeful.policy.schedule import next_due
from wakeful.runtime.agent import workspace_of
from wakeful.runtime.daemon import backup
from wakeful.runtime.daemon.backup import AGENTS, SETTINGS, STORE
from wakeful.runtime.intake import attachments
from wakeful.runtime.process import lock
from wakeful.store.databases import copying, moved, opening
from wakeful.store.databases.copying import Side
from wakeful.store.databases.sqlite import Sqlite
from wakeful.store.pruning import Pruning
from wakeful.store.restoring import journal
from wakeful.store.restoring.carrying import Since
from wakeful.store.restoring.open_work import Doubts, OpenWork
from wakeful.store.transaction import Clock, Tx
from wakeful.workspace.plan.editing import PlanFiles

if TYPE_CHECKING:
    from wakeful.store.databases.postgres import Postgres


@dataclass(frozen=True)
class Restored:
    aside: Path | None
    """Where the state that it replaced was put."""
    left_out: Sequence[str]
    """What the backup was too small for, and so stays as it was."""
    doubts: Doubts
    witnessed: bool
    """Whether a store or a journal told of what has happened since the backup."""


def restore(home: Home, source: Path, clock: Clock = time.time) -> Restored:
    """Restores a backup into the database that the settings name. Present settings stay."""
    home.create()
    with (
        lock.sole_engine(home, patient=False),
        backup.alone(home),
        tempfile.TemporaryDirectory(dir=home.root, prefix=".wakeful-") as scratch,
    ):
        fresh = Home(Path(scratch))
        left_out = backup.unpack(source, fresh.root).left_out
        where = _store_settings(home, fresh)
        if url := opening.url_of(home, where):
            with closing(opening.postgres().open(url)) as database, database.claim():
                restored = _into_postgres(database, fresh, home, left_out, clock)
                _put_files_in_place(fresh, home, restored)
        else:
            restored = _into_file(fresh, home, left_out, clock)
            _put_files_in_place(fresh, home, restored)
        opening.note_in_use(home, where)
    return restored


def _store_settings(home: Home, fresh: Home) -> StoreSettings:
    """Returns where the store belongs. With unreadable settings, that is where it last was."""
    try:
        return (home if home.settings_file.exists() else fresh).roster()[MAIN].store
    except (WakefulError, OSError):
        return opening.in_use(home)


def _new_aside(home: Home) -> Path:
    return Path(tempfile.mkdtemp(dir=home.backups, prefix=f"replaced-{backup.timestamp()}-"))


def _into_file(fresh: Home, home: Home, left_out: Sequence[str], clock: Clock) -> Restored:
    # Settings that have lost `[store]` must not take the home off its database unnoticed.
    moved.refuse_if_moved(moved.note_of(home.store_file))
    with ExitStack() as stack:
        present = _open_present(home, stack)
        doubts, witnessed = _bring_up_to_date(fresh, home, present, left_out, clock)
    aside = None
    if replaced := [p for p in [*home.root.glob(f"{STORE}*"), home.root / AGENTS] if p.exists()]:
        aside = _new_aside(home)
        for path in replaced:
            shutil.move(path, aside / path.name)
    fresh.store_file.rename(home.store_file)
    return Restored(aside, left_out, doubts, witnessed)


def _into_postgres(
    database: "Postgres", fresh: Home, home: Home, left_out: Sequence[str], clock: Clock
) -> Restored:
    """Replaces the rows in one transaction, which keeps out whoever would add one meanwhile."""
    from wakeful.store.databases.postgres import bulk

    agents, aside = home.root / AGENTS, _new_aside(home)
    is_committing = False
    try:
        with database.exclusively() as connection:
            if not home.settings_file.exists() and bulk.has_rows(connection):
                raise BadInput(
                    f"the backup's settings name {database.name}, which holds a store that may "
                    "be another home's. To replace it, first unzip the backup's wakeful.toml "
                    "into this home."
                )
            doubts, witnessed = _bring_up_to_date(fresh, home, connection, left_out, clock)
            copying.save(present := Side(database, connection), aside / STORE)
            bulk.empty(connection)
            with backup.opened(fresh) as store, store.read() as tx:
                copying.copy(source := Side(store.database, tx.transaction.connection), present)
                copying.summarise(present, same_as=source)
            bulk.finish(connection, journal.last_ids(home.root))
            is_committing = True
            # The present files must be gone before their marks are.
            if agents.exists():
                shutil.move(agents, aside / AGENTS)
    except StoreError as error:
        if not is_committing:
            raise
        raise StoreError(
            f"the restore may not have committed: {error} Run it again. The workspaces and the "
            f"store as they were are in {aside}"
        ) from None
    finally:
        if not is_committing:
            shutil.rmtree(aside)
    return Restored(aside, left_out, doubts, witnessed)


def _put_files_in_place(fresh: Home, home: Home, restored: Restored) -> None:
    """It follows the store, since files without their marks would pass for the owner's."""
    for name in (AGENTS, SETTINGS):
        if (fresh.root / name).exists() and not (home.root / name).exists():
            (fresh.root / name).rename(home.root / name)
    aside = restored.aside
    for name in restored.left_out:
        if aside and (aside / name).exists() and _is_free(home.root / name, home):
            (home.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(aside / name, home.root / name)


def _is_free(path: Path, home: Home) -> bool:
    """Says whether nothing is at a path, and no link from the backup leads it out of the home."""
    return path.resolve().is_relative_to(home.root.resolve()) and not path.exists()


def _bring_up_to_date(
    fresh: Home, home: Home, present: Connection | None, left_out: Sequence[str], clock: Clock
) -> tuple[Doubts, bool]:
    roster, now, notes = _roster(home, fresh), clock(), journal.read(home.root)
    finished = {name: _done_since(fresh, home, name, roster[name], now) for name in roster}
    received = [f"{AGENTS}/{name}/{attachments.FOLDER}" for name in roster]
    in_use = Pruning(present, now).files_in_use() if present else set()
    with backup.opened(fresh, clock) as store, store.write() as tx:
        since = Since(tx.transaction.connection, present, notes, now)
        witnessed = since.continues or notes.since is not None
        doubts = OpenWork(since).settle()
        since.carry([*left_out, *received])
        for job in doubts.jobs:
            _skip(tx.of(job.agent), job.name, roster.get(job.agent))
        for agent, states in finished.items():
            for state in states:
                tx.of(agent).task_states.put(state)
    for name in (f"{AGENTS}/{agent}/{path}" for agent in roster for path in in_use):
        if (home.root / name).is_file() and _is_free(fresh.root / name, fresh):
            (fresh.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(home.root / name, fresh.root / name, follow_symlinks=False)
    return doubts, witnessed


def _open_present(home: Home, stack: ExitStack) -> Connection | None:
    if not home.store_file.exists():
        return None
    try:
        database = stack.enter_context(closing(Sqlite.open(home.store_file, thorough=True)))
    except StoreError:
        return None
    return stack.enter_context(database.transaction(writes=False))


def _roster(home: Home, fresh: Home) -> dict[str, Settings]:
    """Returns the settings that will hold. A restore must work even if they cannot be read."""
    for one in (home, fresh):
        with suppress(WakefulError, OSError):
            if one.settings_file.exists():
                return one.roster()
    return {}


def _done_since(
    fresh: Home, home: Home, agent: str, settings: Settings, now: float
) -> list[TaskState]:
    """Returns the tasks that the present plan shows as done later than the backup's does."""

    def tasks(of: Home) -> dict[str, Task]:
        with suppress(BadInput, OSError):
            plan = PlanFiles(workspace_of(of, agent, settings), settings).read(now)
            return {task.key: task for task in plan.tasks}
        return {}

    before, done = tasks(fresh), []
    for key, task in tasks(home).items():
        if not (old := before.get(key)) or due_at(old) is None:
            continue
        if (task.last or 0) > (old.last or 0) or (
            task.checkbox is Checkbox.DONE and not task.every
        ):
            done.append(TaskState(key=key, title=task.title, done_at=task.last or now))
    return done


def _skip(tx: Tx, name: str, settings: Settings | None) -> None:
    """Moves a job on to its next time, since it may have run."""
    if not (routine := tx.routines.get(RoutineKind.JOB, name)):
        return
    job, zone = JobSettings.model_validate(routine.spec), (settings or Settings()).zone
    next_at, _ = next_due(job, zone, routine.next_at or tx.now, tx.now)
    if next_at or routine.configured:
        tx.routines.change(routine, next_at=next_at)
    else:
        tx.routines.remove(routine)
