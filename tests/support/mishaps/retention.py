"""A retention pass with the smallest limits runs beside the other faults.

The run's own checks then show that it costs no answer and lets no more be spent.
"""

from contextlib import suppress

from tests.support.mishaps import Mishap
from wakeful.config.settings import RetentionSettings
from wakeful.domain.errors import StoreError
from wakeful.runtime.daemon import retention

SMALL = RetentionSettings(days=2, conversation_days=2, file_days=2, rows=100, max_mb=1)
# It sees each removal as the store makes it, so a crash or a rollback hides none.
WITNESS = (
    "CREATE TABLE removed (id, state, seq, type)",
    "CREATE TRIGGER note_removed_event AFTER DELETE ON events "
    "BEGIN INSERT INTO removed VALUES (old.id, old.state, old.seq, old.type); END",
)


class Retention(Mishap):
    def __init__(self, run):
        super().__init__(run)
        self.passes = []
        agent = run.stage.agent
        agent.roster = {agent.name: agent.settings.model_copy(update={"retention": SMALL})}
        for statement in WITNESS:
            self._execute(statement)

    def _execute(self, statement):
        with self.run.looking() as tx:
            return self.run.stage.database.execute(tx.transaction.connection, statement)[0]

    def happen(self):
        for level in ("log", "log", "log", "digest"):
            self.run.emit(level=level, text="filler " * 50_000)
        self.passes.append(self.run.stage.loop.create_task(self._prune()))

    async def _prune(self):
        with suppress(StoreError):
            await retention.prune(self.run.stage.host)

    def ever_stored(self, type):
        """Counts a type's events. A removed one that comes again is logged, and counts once."""
        ids = "SELECT id FROM {} WHERE type = '{}'"
        both = " UNION ".join(ids.format(table, type) for table in ("events", "removed"))
        return len(self._execute(both))

    def removed_events(self):
        """Returns the `seq` of each removed event by its id. None may have been open."""
        removed = self._execute("SELECT id, state, seq FROM removed")
        self.run.counts["removed"] = len(removed)
        for id, state, _ in removed:
            self.run.require(2, state not in ("waiting", "taken", "set_aside"), f"{id} was {state}")
        return {id: seq for id, _, seq in reversed(removed)}


MISHAP = Retention
