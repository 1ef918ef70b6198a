"""Turns an agent's request that the budget cannot pay for into a smaller one for a last answer."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import takewhile
from typing import Any

from wakeful.domain.text import size, without_surrogates
from wakeful.minds.meter.requests import RESPONSES, Json
from wakeful.minds.shrinking import LAST_STEP, LEAST_RESULT_AT_THE_END, halved


def last_steps(api: str, body: Json) -> Iterator[Json]:
    """Yields the request with a note that it is the last, and its newest results ever shorter.

    It yields nothing for a request that does not end in the results of tools.
    """
    body, name = deepcopy(body), "input" if api == RESPONSES else "messages"
    items = body.get(name)
    if not isinstance(items, list):
        return
    newest = takewhile(_is_after_the_model, reversed(items))
    if not (texts := [text for item in newest for text in _texts(item, in_result=False)]):
        return
    items.append({"role": "user", "content": LAST_STEP})
    while True:
        yield body
        holder, field = max(texts, key=lambda place: len(place[0][place[1]]))
        if size(text := without_surrogates(holder[field])) <= LEAST_RESULT_AT_THE_END:
            return
        holder[field] = halved(text)


def _is_after_the_model(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    return item.get("role") != "assistant" and not str(item.get("type")).endswith("_call")


def _texts(value: Any, *, in_result: bool) -> Iterator[tuple[Json, str]]:
    """Yields each text of a tool's result, as the object that holds it and its field there."""
    if isinstance(value, list):
        for inner in value:
            yield from _texts(inner, in_result=in_result)
    elif isinstance(value, dict):
        kind = str(value.get("type"))
        in_result |= value.get("role") == "tool" or kind.endswith(("tool_result", "_call_output"))
        for field in ("content", "output", "text"):
            if in_result and isinstance(value.get(field), str):
                yield value, field
            else:
                yield from _texts(value.get(field), in_result=in_result)
