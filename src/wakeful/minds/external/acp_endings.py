"""Works out what an ACP agent's stop reason or error means for the turn."""

import time
from contextlib import suppress
from datetime import datetime

from wakeful.domain.blocks import error_text
from wakeful.domain.text import one_line
from wakeful.minds.answers.flaws import refusal
from wakeful.minds.answers.reading import read
from wakeful.minds.answers.reasoning import without_reasoning
from wakeful.minds.external.driver import Json, needs_owner
from wakeful.minds.mind import Billing, MindError, NoUsableAnswer, OverLimit, Session, Trouble

_AUTH_REQUIRED, _QUOTA_EXCEEDED, _INVALID_PARAMS = -32000, -32003, -32602
_NOT_UNDERSTOOD = (-32700, -32600, -32601, _INVALID_PARAMS)


def final_text(text: str, stop_reason: object, session: Session) -> str:
    """Returns the answer, or raises if the agent stopped without one."""
    if stop_reason in (None, "end_turn") or session.finished:
        return text
    if stop_reason == "refusal":
        raise refusal(without_reasoning(text))
    if stop_reason == "max_tokens":
        reading = read(text, session, (), cut=True)
        if reading.flaw:
            raise reading.flaw.final()
        return reading.text
    if stop_reason == "max_turn_requests":
        raise OverLimit("the agent reached its own limit on requests")
    if stop_reason == "cancelled":
        raise NoUsableAnswer("the agent cancelled its work")
    raise NoUsableAnswer("the agent stopped for a reason that the protocol does not define")


def failure(error: Json, method: str, logins: list[Json]) -> MindError:
    """`method` is the request that failed, and `logins` are the agent's `authMethods`."""
    code, data = error.get("code"), error.get("data")
    text = f"the agent says: {one_line(error_text(error.get('message'), data), 400)}"
    details = data if isinstance(data, dict) else {}
    # Claude Code's adapter tells its internal errors apart by this.
    kind = details.get("errorKind")
    if code == _AUTH_REQUIRED or kind == "authentication_failed":
        ways = "; ".join(str(one.get("description") or one.get("name")) for one in logins)
        how = f" ({one_line(ways, 300)})" if ways else ""
        return needs_owner(f"{text}; log in with it{how}, and name its folder in mind.login")
    if kind == "billing_error":
        return needs_owner(f"{text}; check the account's credit")
    if code == _QUOTA_EXCEEDED:
        return MindError(
            Trouble.OUTAGE, Billing.FREE, text, _seconds_until(details.get("resetsAt"))
        )
    if kind == "invalid_request" or (code == _INVALID_PARAMS and method == "session/prompt"):
        return MindError(Trouble.REJECTED, Billing.UNKNOWN, text)
    if code in _NOT_UNDERSTOOD:
        return needs_owner(f"{text}; it does not take {method}, so check mind.command")
    return MindError(Trouble.OUTAGE, Billing.UNKNOWN, text)


def _seconds_until(moment: object) -> float | None:
    with suppress(ValueError):
        return max(60, datetime.fromisoformat(str(moment)).timestamp() - time.time())
    return None
