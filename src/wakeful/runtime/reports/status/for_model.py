"""Words the status for the agent itself."""

from dataclasses import replace

from wakeful.runtime.agent import Agent
from wakeful.runtime.reports.status import text_form
from wakeful.runtime.reports.status.gather import current_status


def status_for_model(agent: Agent) -> tuple[str, bool]:
    """Returns the text, and whether it has outside text."""
    status = current_status(agent)
    outside = text_form.quotes_outside(status)
    status = replace(
        status,
        # A pairing code makes an owner of whoever gets to see it.
        channels=[replace(channel, pairing_code=None) for channel in status.channels],
        # An exposed turn may have named a job, and `routines` knows which.
        jobs=status.jobs if outside else (),
    )
    possible = [one.text for one in status.unheard if not one.happened]
    return "\n".join([text_form.as_text(status, advice=False), *possible]), outside
