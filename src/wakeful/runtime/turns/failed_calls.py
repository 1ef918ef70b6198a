"""Finds what a turn tried to do and never did. It goes by the calls, not by the model's words."""

import json
import re
from collections.abc import Collection, Sequence

from wakeful.domain.text import one_line, strings_in
from wakeful.domain.turns import Call

_ROUTINES = ("remind", "schedule", "watch")
_FILES = ("write", "edit", "remember")
_NOT_DONE = {
    "remind": "The reminder was not set",
    "schedule": "The job was not set",
    "watch": "The watch was not set",
    "routines": "Nothing was cancelled",
    "write": "The file was not written",
    "edit": "The file was not changed",
    "remember": "The fact was not saved",
    "shell": "The command was not run",
    "notify": "A message was not sent",
    "mail_draft": "The mail was not drafted",
}
_NO_SUCH_TOOL = "Error: no such tool"
_MOST_LINES = 5


def never_done(calls: Sequence[Call], effects: Collection[str]) -> list[Call]:
    """Returns the failed calls that would have had an effect, and that nothing put right.

    A call that waits for an approval has not failed.
    """
    worked = [call for call in calls if not call.failed and call.tool != "finish"]
    found = []
    for call in (call for call in calls if call.failed):
        later = [other for other in worked if other.id > call.id]
        if call.tool in effects and call.tool != "save_progress":
            repeats = any(_only_repeats(call, other) for other in worked)
            if not repeats and not any(_puts_right(other, call) for other in later):
                found.append(call)
        elif (call.result or "").startswith(_NO_SUCH_TOOL) and not later:
            found.append(call)
    return found


def told(failed: Sequence[Call]) -> str:
    """Returns the notice. It has one line for each tool, with that tool's last error."""
    lines = []
    for tool, call in {call.tool: call for call in failed}.items():
        what = _NOT_DONE.get(tool, f"The call of {one_line(tool, 60)} failed")
        error = (call.result or "").removeprefix("Error:").strip().removeprefix("> ")
        lines.append(f"{what}: {one_line(error, 200)}")
    return "\n".join(lines[:_MOST_LINES])


def _only_repeats(failed: Call, worked: Call) -> bool:
    """Says whether a failed call asked for nothing more than one that worked."""
    names_nothing = failed.tool in _ROUTINES and not _values(failed)
    return failed.tool == worked.tool and (names_nothing or failed.arguments == worked.arguments)


def _puts_right(later: Call, failed: Call) -> bool:
    if failed.tool in _ROUTINES:
        return later.tool in _ROUTINES and _same_subject(later, failed)
    if failed.tool in _FILES:
        # An external agent's own tools for files have names such as Write and file_change.
        changes_files = re.search("write|edit|remember|shell|bash|_change", later.tool, re.I)
        return bool(changes_files) and _same_subject(later, failed)
    # With no arguments, `routines` only lists.
    return later.tool == failed.tool and (later.tool != "routines" or bool(_values(later)))


def _same_subject(later: Call, failed: Call) -> bool:
    """Says whether some argument of one call has most of its words in an argument of the other.

    That tells a second try from a second reminder or file.
    """
    if not (tried := _values(failed)):
        return True
    return any(
        2 * len(one & other) > min(len(one), len(other))
        for one in tried
        for other in _values(later)
    )


def _values(call: Call) -> list[set[str]]:
    """Returns the words of each of a call's arguments."""
    try:
        texts = list(strings_in(json.loads(call.arguments)))
    except (ValueError, RecursionError):
        return []
    return [words for text in texts if (words := set(re.findall(r"\w+", text.casefold())))]
