"""Gets a usable final text from any kind of mind."""

from collections.abc import Callable
from dataclasses import replace

from wakeful.config.minds import MindSettings
from wakeful.domain.turns import Briefing
from wakeful.minds.answers.flaws import Flaw
from wakeful.minds.answers.reading import Reading, read, shown_in
from wakeful.minds.mind import Mind, Session


async def run(
    mind: Mind,
    settings: MindSettings,
    briefing: Briefing,
    session: Session,
    brief_again: Callable[[], Briefing],
) -> str:
    """Runs the mind, and runs it once more if its final text is unusable.

    The second briefing lists the calls of the first run, so that none is made twice.
    """
    text = await mind.run(briefing, session)
    if not settings.external and not settings.plugin:
        # The api mind reads each step in the same way, and asks again without starting over.
        return text
    reading = _read(text, briefing, session)
    if reading.flaw:
        briefing = brief_again()
        noted = replace(briefing, prompt=f"{briefing.prompt}\n\n{reading.flaw.note}")
        reading = _read(await mind.run(noted, session), briefing, session)
    if reading.flaw:
        raise reading.flaw.final()
    return reading.text


def _read(text: str, briefing: Briefing, session: Session) -> Reading:
    reading = read(text, session, shown_in(briefing))
    if session.finished:
        return Reading(reading.text or session.summary)
    # What the agent's own tools showed it is unknown here, so it could be quoting the call.
    return Reading(flaw=Flaw.CALL_AS_TEXT) if reading.calls else reading
