"""Picks one part out of a page. No error quotes the page, which is outside text."""

import json
import re
from typing import Any

from wakeful.checks import reading
from wakeful.domain.errors import BadInput
from wakeful.domain.text import without_surrogates

_NUMBER = re.compile(r"(?:(?<!\w)([-\u2212])[$€£]?)?(\d(?:[.,'\u00a0\u202f ]?\d)*)(e[-+]?\d{1,3})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*")


def html_text(html: str, selector: str | None = None) -> str:
    """Returns the text of a page, or of the elements that match, one to a line."""
    from soupsieve import SelectorSyntaxError

    page = reading.parse(html)
    try:
        found = page.select(selector) if selector else [page]
    except (SelectorSyntaxError, NotImplementedError):
        raise BadInput(f"{selector!r} is not a CSS selector") from None
    if not found:
        raise BadInput(f"nothing on the page matches {selector!r}")
    if not selector:
        return page.get_text("\n", strip=True)
    return "\n".join(" ".join(e.get_text().split()) or str(e.get("content", "")) for e in found)


def json_text(text: str, path: str) -> str:
    """Returns the values at a path such as `$.items[0].price`, one to a line.

    `*` takes every item.
    """
    try:
        values: list[Any] = [json.loads(text)]
    except (ValueError, RecursionError):
        raise BadInput("the page is not JSON") from None
    for quoted, bare in re.findall(r"""["']([^"']*)["']|([^.\[\]]+)""", path.strip().lstrip("$")):
        values = [inner for value in values for inner in _step(value, quoted or bare)]
    if not values:
        raise BadInput(f"the JSON has nothing at {path!r}")
    lines = (v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values)
    return without_surrogates("\n".join(lines))


def _step(value: Any, name: str) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values()) if name == "*" else [value[name]] if name in value else []
    if isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", name):
        return [value[int(name)]] if -len(value) <= int(name) < len(value) else []
    return value if isinstance(value, list) and name == "*" else []


def number_in(text: str, *, plain: bool) -> float:
    """Returns the first number.

    In `plain` text, as programs print it, a lone point is the decimal one.
    """
    if not (match := _NUMBER.search(text)):
        raise BadInput("there is no number in it")
    # A space joins only groups of three digits; otherwise it ends the number.
    digits = re.sub(r"['\u00a0\u202f ]", "", re.split(r" (?!\d{3}(?!\d))", match[2])[0])
    if plain:
        digits = match[2].split(" ")[0] if " " in match[2] else digits
    if (grouped := _GROUPED.fullmatch(digits)) and not (plain and digits.count(".") == 1):
        if grouped[1] == "." and digits.count(".") == 1:
            raise BadInput("its number could be thousands or a fraction, as in 1.299")
        digits = digits.replace(grouped[1], "")
    whole, fraction = [*re.split(r"[.,](?=\d+$)", digits), "0"][:2]
    sign = "-" if match[1] else ""
    return float(f"{sign}{re.sub('[^0-9]', '', whole)}.{fraction}{match[3] or ''}")
