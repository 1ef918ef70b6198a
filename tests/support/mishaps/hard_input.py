"""Requests that are large, too large or too deep, and text that a rule cannot decide."""

import json
from contextlib import suppress

from tests.support.mishaps import Mishap
from wakeful.channels.webhooks.receive import read_items
from wakeful.config.rules import Rule
from wakeful.domain.errors import BadInput, StoreError
from wakeful.runtime.daemon.http_intake import Inflow
from wakeful.runtime.intake.accept import check_events

_UNDECIDABLE = Rule.model_validate({"match": {"text": r"^(a|aa)+\1$"}, "level": "log"})
_REFUSED = (b"[" * 5000, b'{"type": "%s"}' % (b"x" * 1_200_000))
_EVENTS = 230


class _CutOff(Inflow):
    """Loses its store after the first piece of a request."""

    pieces = 0

    def _paced(self):
        self.pieces += 1
        if self.pieces > 1:
            raise StoreError("the disk is full")
        return super()._paced()


class HardInput(Mishap):
    def __init__(self, run):
        super().__init__(run)
        self._unanswered = []
        self._floods = 0

    def happen(self):
        self.run.dice.choice([self._flood, self._bad_request, self._hard_text])()

    def _post(self, body, inflow=Inflow):
        """Returns whether the request was acknowledged."""
        stage = self.run.stage
        task = stage.loop.create_task(
            inflow(stage.host).accept(stage.agent, read_items(body), None)
        )
        while not task.done():
            self.run.wait(0.5)
        with suppress(StoreError):
            return not task.cancelled() and bool(task.result())
        return False

    def _flood(self):
        """Sends events with no ids, and like a client sends again what was not acknowledged."""
        # An answer that is lost after the last commit needs ids to be safe, so no crash may be due.
        if (self.run.fatal or 0) > self.run.counts["commits"]:
            return
        self._floods += 1
        events = [{"type": f"flood.{self._floods}", "level": "log"}] * _EVENTS
        bodies = [*self._unanswered, json.dumps(events).encode()]
        inflow = self.run.dice.choice([Inflow, _CutOff])
        self._unanswered = [body for body in bodies if not self._post(body, inflow)]

    def _bad_request(self):
        with suppress(BadInput):
            self.run.require(
                2, not self._post(self.run.dice.choice(_REFUSED)), "bad input was taken"
            )

    def _hard_text(self):
        agent = self.run.stage.agent
        ruled = agent.sibling(agent.name)
        ruled.roster = {agent.name: agent.settings.model_copy(update={"rules": (_UNDECIDABLE,)})}
        [(_, verdict)] = check_events(
            ruled, [{"type": "a", "text": "a" * 70 + "b", "level": "urgent"}]
        )
        self.run.require(2, verdict.queue == "urgent", "an undecided rule hid an urgent event")

    def check(self):
        for body in self._unanswered:
            self._post(body)
        stored = self.run.mishaps["retention"].ever_stored
        counts = [stored(f"flood.{n + 1}") for n in range(self._floods)]
        self.run.require(
            2, set(counts) <= {_EVENTS}, f"floods of {_EVENTS} were stored as {counts}"
        )


MISHAP = HardInput
