"""Decides what a model's text is: an answer, tool calls, or nothing usable.

The text of every kind of mind passes through `read`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from wakeful.domain.text import without_surrogates
from wakeful.domain.turns import AnswerIs, Briefing
from wakeful.minds.answers.flaws import Flaw
from wakeful.minds.answers.reasoning import without_reasoning
from wakeful.minds.answers.text_calls import TextCall, calls_in
from wakeful.minds.mind import Session

CUT_SHORT = "(Cut short by the output limit.)"
_ONE_CODE_BLOCK = re.compile(r"```\w*\n(?P<code>.*)```", re.S)


@dataclass(frozen=True)
class Reading:
    text: str = ""
    calls: Sequence[TextCall] = ()
    flaw: Flaw | None = None


def shown_in(briefing: Briefing) -> list[str]:
    """Returns the parts of a briefing that a model might quote."""
    return [*(said.text for said in briefing.history), briefing.prompt]


def read(
    raw: str, session: Session, shown: Sequence[str], *, reasoned: bool = False, cut: bool = False
) -> Reading:
    """Reads a response that has no tool call of the provider's own kind.

    `reasoned` says that it had reasoning apart from its text, and `cut` that it reached the limit.
    """
    raw = without_surrogates(raw).strip()
    text = without_reasoning(raw)
    if written := calls_in(text, session.tools, shown):
        if cut:
            return Reading(flaw=Flaw.CUT_CALL)
        if not written.calls or not session.tools:
            return Reading(flaw=Flaw.CALL_AS_TEXT)
        return Reading(written.before, written.calls)
    if cut:
        # Where only calls count, the model may have been about to make one.
        if not text or session.answer_is() is AnswerIs.UNREAD:
            return Reading(flaw=Flaw.CUT)
        return Reading(f"{text}\n\n{CUT_SHORT}")
    if not text:
        return Reading(flaw=_flaw_of_silence(session.answer_is(), reasoned=reasoned or bool(raw)))
    # A code block shows a call to its reader. With no reader, the model meant to make it.
    block = _ONE_CODE_BLOCK.fullmatch(text)
    only_a_call = block and calls_in(block["code"].strip(), session.tools, ())
    if only_a_call and session.answer_is() is AnswerIs.UNREAD:
        return Reading(flaw=Flaw.CALL_AS_TEXT)
    return Reading(text)


def _flaw_of_silence(answer: AnswerIs, *, reasoned: bool) -> Flaw | None:
    if answer is AnswerIs.OPTIONAL:
        return None
    # A model can put its call or its answer inside its reasoning, so this is no chosen silence.
    if reasoned:
        return Flaw.ONLY_REASONING
    return Flaw.EMPTY if answer is AnswerIs.OWED else None
