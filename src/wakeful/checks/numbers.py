"""Chooses the number that a limit judges. Where that would be a guess, it refuses and says why.

No error's message quotes the text, which comes from outside.
"""

import re
from enum import Enum, auto
from itertools import pairwise

from wakeful.checks.figures import Figure, figures_in
from wakeful.domain.errors import BadInput
from wakeful.domain.routines import Sort

_MOST_CHARACTERS = 3000
_DIGIT = re.compile(r"[0-9]")
_DF_ROW = re.compile(r"(?<! )(?: +\d[\d.,]*[A-Za-z]{0,2}){3} +(\d+)% +(?:\S+ +\S+ +\S+ +)?/")

_FORMER_BEFORE = re.compile(
    r"(?i)\b(?:was|rrp|msrp|m\.?r\.?p|uvp|statt|avant|au lieu de|antes|previously|originally"
    r"|compare at|(?:list|old|original|previous) price|list)\W{0,4}$"
)
_EXTRA_BEFORE = re.compile(
    r"(?i)(?:\b(?:save|savings?|sparen|économisez|coupon|discount|shipping|delivery|versand"
    r"|livraison|(?:orders?|shipping|delivery) (?:over|above))[: ]{0,3}|\+ ?)$"
)
_EXTRA_AFTER = re.compile(
    r"(?i) ?(?:off|coupon|discount|rabatt|shipping|delivery|postage|versand|de livraison)\b(?!:)"
)
_RATE_AFTER = re.compile(r"(?i) ?(?:/|per |a month|par mois|pro |monthly)")
_DETAIL_BEFORE = re.compile(r"(?i)(?:\b(?:qty|quantity|pack of|rated|rating|save|buy)[: ]*|★ ?)$")
_DETAIL_AFTER = re.compile(
    r"(?i) ?(?:% ?(?:off|rabatt|discount|vat|mwst|tva)\b|★|[x\u00d7] ?$|for $"
    r"|-?(?:stars?|reviews?|ratings?|sold|pack|pcs)\b|(?:out of|/) ?$)"
)
_ASIDE_BEFORE = re.compile(r"(?i)(?:\(|\b(?:or|ou|oder|soit) )$")
_UNIT = re.compile(r"[ \u00a0]?(?:[^\W\d]|[%\"°])")
_OUT_OF = re.compile(r"(?i) ?(?:out of|of|von|sur|/) ?")
_RANGE = re.compile(r"(?i) ?(?:[-\u2013\u2014~]|to|bis) ?")
_COUNT_AFTER = re.compile(
    r"(?i)\s?(?:%|(?:left|more|remaining|available|in stock|items?|units?|offers?|sellers?"
    r"|(?:business |working )?(?:minute|hour|day|week|month)s?|tagen?|wochen?|stück|jours?)\b)"
)
_SIZE = re.compile(r" ?([kKMGT])i?B?\b")
_PRICE_LABEL = re.compile(r"(?i)(?:price|prix|preis|precio|prezzo|cena)\W*$")
_WORDS_OF_A_SENTENCE = 3


class Source(Enum):
    OUTPUT = auto()
    """What a program printed. Its first number counts."""
    JSON = auto()
    """A value that a program wrote. It must hold one number, or one price."""
    PAGE = auto()
    """The same, but written for people, so a point may group thousands."""


class NoNumber(BadInput):
    """The text has no number to judge at present, as when it says "Sold out"."""

    def __init__(self, reason: str, shown: str = "") -> None:
        super().__init__(reason)
        self.shown = shown
        """That text, which is outside text."""


def number_in(text: str, source: Source) -> float:
    if source is Source.OUTPUT and (full := _DF_ROW.findall(_from_first_digit(text))):
        if len(full) > 1:
            raise BadInput("it lists several disks; give df one path")
        return float(full[0])
    try:
        figures, chosen = _chosen(text, source)
    except NoNumber as lack:
        raise NoNumber(str(lack), text) from None
    for figure in chosen:
        _check_sign(figure, alone=len(figures) == 1)
    values = {figure.value(plain=source is not Source.PAGE) for figure in chosen}
    if len(values) > 1:
        what = "prices" if chosen[0].currency else "numbers"
        raise BadInput(f"it has {len(values)} different {what}; narrow it down to one")
    return values.pop()


def sort_in(text: str, source: Source) -> Sort:
    """Says what the number that `number_in` has found is of."""
    if source is Source.OUTPUT and _DF_ROW.search(_from_first_digit(text)):
        return Sort.COUNT
    figure = _chosen(text, source)[1][0]
    if figure.currency:
        if _is_extra(figure):
            return Sort.EXTRA
        return Sort.RATE if _RATE_AFTER.match(figure.after) else Sort.PRICE
    size = _SIZE.match(figure.match.string, figure.match.end("digits"))
    if size and source is Source.OUTPUT:
        return Sort[size[1].upper()]
    if _is_detail(figure) or _COUNT_AFTER.match(figure.after):
        return Sort.COUNT
    # A word or two may be a currency that is not known here.
    words = re.findall(r"[^\W\d]+", f"{figure.before} {figure.after}")
    like_a_price = _has_cents(figure) or _PRICE_LABEL.search(figure.before)
    return Sort.UNKNOWN if like_a_price or len(words) < _WORDS_OF_A_SENTENCE else Sort.COUNT


def _from_first_digit(text: str) -> str:
    digit = _DIGIT.search(text)
    return text[max(0, digit.start() - 100) if digit else 0 :][:_MOST_CHARACTERS]


def _chosen(text: str, source: Source) -> tuple[list[Figure], list[Figure]]:
    """Returns all the numbers, and those that could be the one."""
    if source is Source.OUTPUT:
        text = _from_first_digit(text)
    elif len(text) > _MOST_CHARACTERS:
        raise BadInput("it is too long to be one number; pick a smaller part")
    if not (figures := figures_in(text)):
        aside = ", apart from any in names, dates and times" if _DIGIT.search(text) else ""
        raise NoNumber(f"there is no number in it{aside}")
    return figures, _of_output(figures) if source is Source.OUTPUT else _of_part(figures)


def _of_output(figures: list[Figure]) -> list[Figure]:
    first = figures[0]
    has_own_line = not first.before.strip() and bool(re.match(r"%?\s*\n", first.after))
    if not any(one.currency for one in figures):
        # After a time or a label, as in "Core 0: 61", the first number has no better claim.
        if first.follows_other_digits or first.after.startswith(":"):
            return figures
        return [first]
    if has_own_line and not first.currency and not _is_detail(first):
        return [first]
    leading = next(one for one in figures if one.currency or not _is_detail(one))
    if not leading.currency:
        raise BadInput("it has another number before its price; print only the one to judge")
    return _prices(figures)


def _of_part(figures: list[Figure]) -> list[Figure]:
    if any(one.currency for one in figures):
        return _prices(figures)
    # The 5 of "4.5 out of 5" is only the scale.
    counted = [figures[0], *(one for one in figures[1:] if not _OUT_OF.fullmatch(one.before))]
    without_discounts = [one for one in counted if not _is_discount(one)]
    return without_discounts or counted


def _prices(figures: list[Figure]) -> list[Figure]:
    """Returns the prices that could be what the thing costs now."""
    for one, following in pairwise(figures):
        _check_apart(one, following)
    prices = [one for one in figures if _is_price(one) and not _FORMER_BEFORE.search(one.before)]
    # "Shipping: $5" may be what is watched, if it is all that there is.
    if len(figures) > 1 or len(f"{figures[0].before} {figures[0].after}".split()) > 1:
        prices = [one for one in prices if not _is_extra(one)]
    if not prices:
        raise NoNumber("its only price is a former one, a saving or a charge for delivery")
    # Beside a whole price, these are a saving, an instalment or the price of a kilogram.
    whole = [one for one in prices if not one.is_negative and not _RATE_AFTER.match(one.after)]
    if len(whole) < len(prices) and not all(map(_is_aside, set(prices) - set(whole))):
        return prices
    return whole or prices


def _check_apart(one: Figure, following: Figure) -> None:
    """Refuses two numbers that may be the ends of a range, or a price and its cents."""
    counts_something = not following.currency and _UNIT.match(following.after)
    # "Phone 15 - $799" is neither, since the second number starts with its own sign.
    if counts_something or (following.match["before"] and not one.currency):
        return
    if not (one.currency or following.currency) or _is_detail(following):
        return
    if _RANGE.fullmatch(one.after):
        raise BadInput("it gives a range of prices; pick the part that holds one")
    two_digits = re.fullmatch(r"\d\d", following.match["digits"])
    one_sign = not (one.currency and following.currency)
    if two_digits and one_sign and not one.after.strip(" \n\u00a0.,") and not _has_cents(one):
        raise BadInput("its last two digits could be cents or another number, as in $279 99")


def _has_cents(figure: Figure) -> bool:
    return bool(re.search(r"[.,]\d\d$", figure.match["digits"]))


def _is_price(figure: Figure) -> bool:
    """Says whether a number has a currency, or has cents and is of nothing else."""
    if figure.currency:
        return True
    return _has_cents(figure) and not (_is_detail(figure) or _UNIT.match(figure.after))


def _is_aside(figure: Figure) -> bool:
    """Says whether a rate is plainly secondary. In "$10/month, $5 to set up" it is not."""
    return figure.is_negative or bool(_ASIDE_BEFORE.search(figure.before))


def _is_extra(figure: Figure) -> bool:
    # "Free shipping $279" labels nothing.
    labelled = _EXTRA_BEFORE.search(figure.before) and not re.search(
        r"(?i)free (?:shipping|delivery)\W*$", figure.before
    )
    return bool(labelled or _EXTRA_AFTER.match(figure.after))


def _is_discount(figure: Figure) -> bool:
    if not figure.after.lstrip().startswith("%"):
        return False
    return bool(re.match(r"(?i) ?% ?off\b", figure.after) or _EXTRA_BEFORE.match(figure.before))


def _is_detail(figure: Figure) -> bool:
    """Says whether a number is a discount, a quantity or a rating."""
    if figure.currency:
        return False
    if figure.is_negative and figure.after.lstrip().startswith("%"):
        return True
    return bool(_DETAIL_BEFORE.search(figure.before) or _DETAIL_AFTER.match(figure.after))


def _check_sign(figure: Figure, *, alone: bool) -> None:
    """Refuses the ways to write a negative number that can also be mere punctuation."""
    before, after = figure.before.strip(), figure.after.strip()
    in_brackets = (before, after) == ("(", ")")
    if alone and (in_brackets or before in ("-", "\u2013", "\u2212") or after == "-"):
        raise BadInput("its number may or may not be negative, as in (5.00) or - 5")
