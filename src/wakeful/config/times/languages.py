# ruff: noqa: RUF001
"""Recognises the words for times of other languages. They are never read, only noticed."""

import re
from functools import cache
from importlib.resources import files

from wakeful.config.times.words import folded

# The CLDR has the names of days, months, parts of the day and units. These are the everyday words
# that it lacks: "tonight", "daily", "until", "half", "o'clock", and the forms after a preposition.
_EVERYDAY = """
    heute morgen früh abend abends nachts mittag uhr täglich jeden jede wochenende werktags bis halb
    viertel stündchen sonnabend vanavond vanmiddag morgenvroeg morgenochtend morgenavond uur elke
    dagelijks demain soir matin midi minuit demie chaque jusqu pendant jour jours quotidien
    mañana tarde noche hoy hasta cada diario diariamente hora horas día días domingo durante
    amanhã noite manhã meia segunda terça quarta quinta sexta stasera stanotte stamattina
    domattina dopodomani mezza mezzora mezzanotte ogni fino ora giorno ikväll imorgon imorgen
    varje hver kväll klockan jutro pojutrze codziennie wieczorem rano środę godzinę zítra pozítří
    večer denně středu yarın akşam sabah kadar saat besok lusa nanti sampai setiap malam pagi
    вечером утром днём ночью ежедневно каждый каждую через полчаса полтора до ввечері вранці щодня
    tous toutes tutti horita ylihuomenna 모레 あさって
    कल आज परसों बजे तक रोज़ غدا بكرة حتى يوميا מחר הערב
"""
AND = frozenset({"and", "&", "und", "et", "y", "e", "og", "och", "ve", "и"})
# Common small words of languages in the Latin alphabet, none of which is at home in English.
_SMALL_WORDS = """
    am im um zu zum zur der das dem den ein eine einen und mit nach vor auf bei beim ab fur
    un une du des de au aux dans avant apres pour avec et el los las una del al en para por con
    il lo di alle della dopo prima fra tra da na em ao com uma het een op voor naar och og pa til
    efter za po w z ve bir ke ko ka ki ng sa le la les que y
"""
# Common words of reminders in English, none of which is at home in a language that writes "18h".
_ENGLISH = """
    the to my your his her our their it that this up out off back with from about again if is and of
    ask book bring buy call cancel change charge check clean close collect cook drink eat feed
    finish fix follow get give go leave look make meet move open order pay phone pick put read renew
    reply restart review run see send sleep start stretch submit switch take tell text turn wake
    walk wash watch water write
    bed bins bread break breakfast coffee dinner dog food laundry lunch medicine meds oven pill
    pills tea trash work
"""
_JOINING = "a à al alle am um om op en na w v в во у kl de del la le"
# Chinese, Japanese, Korean and Thai put no space between a word and what follows it.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]")
_UNSPACED_TIME = re.compile(
    r"[\d一二两兩三四五六七八九十半][个個]?[点點時时分天日号號月周週年시분일월]|[每毎今明翌][早晚晩朝夜天日周週月]"
    r"|[周週][一二三四五六日末]|曜|[后後]天|小[时時]|まで|あした|あす|매일|매주|까지|^[朝夜昼夕早晚晩半밤반]"
)
_WITH_PREFIXES = re.compile("[\u0590-\u06ff]")
_LONGEST_ENDING = 7


@cache
def _lists() -> dict[str, frozenset[str]]:
    text = files(__package__).joinpath("other_languages.txt").read_text(encoding="utf-8")
    _, *sections = re.split(r"^\[(\w+)\]$", text, flags=re.MULTILINE)
    lists = {n: frozenset(w.split()) for n, w in zip(sections[::2], sections[1::2], strict=True)}
    lists["words"] |= frozenset(folded(_EVERYDAY).split())
    lists["unspaced"] = frozenset(filter(_UNSPACED.match, lists["words"] | lists["stems"]))
    return lists


def is_time_word(word: str, following: str = "") -> bool:
    """Says whether a folded word names a day, a part of one or a unit, whatever its ending."""
    lists = _lists()
    if _UNSPACED.search(word):
        return bool(_UNSPACED_TIME.search(word)) or any(one in word for one in lists["unspaced"])
    forms = {word, *re.split("['-]", word), f"{word}_{following}"}
    if _WITH_PREFIXES.match(word):
        forms |= {word[1:], word[2:], word[3:]}
    stems = {form[: len(form) - cut] for form in forms for cut in range(_LONGEST_ENDING + 1)}
    return bool(forms & lists["words"] or stems & lists["stems"])


def is_short_form(word: str, *, in_english: bool) -> bool:
    """Says whether it is an abbreviation, which means a time only when it touches one.

    Some are also English words, such as "do" for Donnerstag. In English they are only those.
    """
    return word in _lists()["near"] or (not in_english and word in _lists()["english"])


def seems_foreign(text: str) -> bool:
    """Says whether a text shows signs of another language than English."""
    if any(letter.isalpha() and not letter.isascii() for letter in text):
        return True
    words = re.sub(r"\bi am\b", "", text.lower()).split()
    return not set(words).isdisjoint(_SMALL_WORDS.split())


def seems_english(text: str) -> bool:
    """Says whether a text shows signs of English, and of no other language."""
    words = set(re.findall(r"\w+", text.lower()))
    return not words.isdisjoint(_ENGLISH.split()) and not seems_foreign(text)


def is_month(word: str) -> bool:
    return word in _lists()["months"]


def is_joining(word: str) -> bool:
    return word in AND or word in folded(_JOINING).split()
