"""A job with a prompt has fallen due. The scheduler makes its event, as it runs every routine."""

from dataclasses import replace

from wakeful.config.minds import MindSettings
from wakeful.config.routines import JobSettings
from wakeful.domain.events import JobData
from wakeful.domain.text import links_in, moment
from wakeful.domain.turns import Turn
from wakeful.policy.schedule import LATE, late_mark
from wakeful.runtime.causes.cause import Cause, Ending
from wakeful.runtime.state import sleep
from wakeful.runtime.work import fruitless
from wakeful.store.transaction import Tx
from wakeful.tools import allowance
from wakeful.workspace.cause import Part, own_event


class Job(Cause):
    def _data(self, tx: Tx, turn: Turn) -> JobData:
        data: JobData = self.event_of(tx, turn).data
        return data

    def granted_by(self, tx: Tx, turn: Turn) -> JobSettings | None:
        event = self.event_of(tx, turn)
        job = self.agent.settings.jobs.get(event.data["name"])
        return job if job and self.agent.secrets.redact(job.prompt or "") == event.text else None

    def explain(self, tx: Tx, turn: Turn, mind: MindSettings, room: int) -> Part:
        event, job = self.event_of(tx, turn), self._data(tx, turn)
        if mind.refuses_outside_text:
            event = replace(event, quoted="")
        late = ""
        if tx.now - job["due"] > LATE:
            late = f" It is late: it was due {moment(job['due'], self.agent.settings.zone)}."
        opening = f"The job {job['name']} is due.{late} Do it now:"
        part = own_event(event, room // 3, opening, quoting="Its check printed")
        # No model wrote what a check printed, so its links count as input.
        links = part.links | links_in(event.quoted)
        if (origin := job.get("origin")) and origin["exposed"]:
            part, links = replace(part, exposed=True), links_in(event.quoted) | {*origin["links"]}
        return replace(part, links=links, answer_is_sent=not job["silent"])

    def bypasses_hold(self, tx: Tx, turn: Turn) -> bool:
        """Says whether the job's messages bypass a hold.

        A job that reports is held by sleep, but not by quiet hours. Neither holds a run that the
        owner has just asked for.
        """
        job = self._data(tx, turn)
        return "by_hand" in job or not (job["silent"] or sleep.asleep(tx))

    def sends_final_text(self, tx: Tx, turn: Turn) -> bool:
        return not self._data(tx, turn)["silent"]

    def send_final_text(self, tx: Tx, ending: Ending) -> None:
        turn, job = ending.turn, self._data(tx, ending.turn)
        if not ending.text or ending.text in ending.sent:
            return
        if len(ending.sent) >= allowance.MOST_MESSAGES[turn.lane]:
            return
        late = late_mark(job["due"], self.agent.settings.zone, turn.started_at)
        super().send_final_text(tx, replace(ending, text=f"{late}\n\n{ending.text}".strip()))

    def after_turn(self, tx: Tx, ending: Ending) -> None:
        super().after_turn(tx, ending)
        fruitless.count_run(tx, self.agent.settings, ending.turn)


CAUSE = Job
