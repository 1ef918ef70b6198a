"""Takes lines out of everything that the store has of an agent's past."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Table, Text, cast, select

from wakeful.policy.learner.clues import words_in
from wakeful.policy.recall import UNSPACED
from wakeful.store import keys, schema
from wakeful.store.passages import FILE, Passages, Source

FORGOTTEN = "[forgotten]"
_RARE = 3
_AT_ONCE = 200
_TEXTS = {
    schema.events: ("text", "quoted", "data", "link"),
    schema.outbox: ("text",),
    schema.calls: ("arguments", "result", "replaced"),
    schema.turns: ("summary", "detail"),
    schema.task_states: ("title", "rest", "finding"),
    schema.incidents: ("title",),
    schema.state: ("value",),
    schema.briefings: ("text",),
    schema.changes: ("before", "after"),
    schema.periods: ("note",),
    # Last, since erasing a message indexes it anew.
    schema.passages: ("text",),
}


class Phrase:
    """Whole words in one order and in any case, also where a line wraps between them."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        phrase = r"\s+".join(map(re.escape, words))
        letter = rf"[^\W_{UNSPACED}]"
        before = rf"(?<!{letter})" if re.match(letter, words[0][0]) else ""
        after = rf"(?!{letter})" if re.match(letter, words[-1][-1]) else ""
        self.lines = re.compile(rf"^.*?{before}{phrase}{after}.*", re.IGNORECASE | re.MULTILINE)
        self._anywhere = re.compile(phrase, re.IGNORECASE)

    def may_be_in(self, stored: str) -> bool:
        """Rules out most texts quickly. A backslash may be JSON's, and hide a letter."""
        return "\\" in stored or bool(self._anywhere.search(stored))

    def removed_from(self, value: Any, found: list[str]) -> Any:
        """Returns a text or a JSON value without the matching lines, and adds those to `found`."""
        if isinstance(value, dict):
            return {key: self.removed_from(nested, found) for key, nested in value.items()}
        if isinstance(value, list):
            return [self.removed_from(nested, found) for nested in value]
        if not isinstance(value, str):
            return value
        # A call's arguments are JSON, in which letters and line breaks can be escaped.
        with suppress(ValueError, RecursionError):
            if value.startswith("{"):
                new = self.removed_from(old := json.loads(value), found)
                return value if new == old else json.dumps(new)
        if not self._anywhere.search(value):
            return value
        found.extend(match[0] for match in self.lines.finditer(value))
        return self.lines.sub(FORGOTTEN, value)


def _bare(word: str) -> str:
    """Returns a word of the learner's without the sign that it may start with."""
    return word if word[:1].isalnum() else word[1:]


@dataclass(frozen=True)
class Mention:
    """A row that has a phrase."""

    table: Table
    key: int
    lines: Sequence[str]


class Forgetting(Passages):
    def find(self, phrase: Phrase) -> list[Mention]:
        """Reads all of the agent's history, so give it a transaction that does not write."""
        mentions = list(self._in_texts(phrase))
        lines = [line for one in mentions if one.table is schema.events for line in one.lines]
        return [*mentions, *self._in_the_learner(phrase, lines)]

    def _in_the_learner(self, phrase: Phrase, lines: Sequence[str]) -> Iterator[Mention]:
        """The learner has single words. The phrase's go, and the rare ones that stood beside it."""
        beliefs, wishes = schema.beliefs.c, schema.wishes.c
        own = {_bare(word) for word in words_in(" ".join(phrase.words))}
        beside = {word for line in lines for word in words_in(line)}
        stored = select(beliefs.id, beliefs.name, beliefs.seen).where(beliefs.agent == self._agent)
        rows = self._db.execute(stored).all()
        knows_all = own <= {_bare(name) for _, name, _ in rows}
        for number, name, seen in rows:
            if phrase.lines.match(name) or (knows_all and _bare(name) in own):
                yield Mention(schema.beliefs, number, [f"a word that the learner knows: {name}"])
            elif name in beside and (seen <= _RARE or _bare(name) in own):
                yield Mention(schema.beliefs, number, [])
        wished = select(wishes.id, wishes.title, wishes.words).where(wishes.agent == self._agent)
        for number, title, words in self._db.execute(wished).all():
            if phrase.lines.match(title) or (own and own <= {*map(_bare, words)}):
                yield Mention(schema.wishes, number, [f"more or less like: {title}"])

    def _in_texts(self, phrase: Phrase) -> Iterator[Mention]:
        for table, names in _TEXTS.items():
            [key] = table.primary_key
            # Of the named values, only the account of idle work is free text.
            scope = [table.c.name == keys.AWAY.name] if table is schema.state else []
            texts = select(key, *(cast(table.c[name], Text) for name in names))
            texts = texts.where(table.c.agent == self._agent, *scope)
            # PostgreSQL's driver would otherwise fetch the whole history before its first row.
            for number, *stored in self._db.execute(texts.execution_options(yield_per=_AT_ONCE)):
                found: list[str] = []
                for name, text in zip(names, stored, strict=True):
                    if text and phrase.may_be_in(text):
                        is_text = isinstance(table.c[name].type, Text)
                        phrase.removed_from(text if is_text else json.loads(text), found)
                if found:
                    yield Mention(table, number, [] if table is schema.passages else found)

    def erase(self, mention: Mention, phrase: Phrase) -> None:
        """Erases the lines from one row, as it is now."""
        table = mention.table
        [key] = table.primary_key
        its_row = (key == mention.key, table.c.agent == self._agent)
        if table not in _TEXTS:
            self._changed(self._db.execute(table.delete().where(*its_row)).rowcount)
            return
        if not (row := self._db.execute(select(table).where(*its_row)).mappings().first()):
            return
        old = {name: row[name] for name in _TEXTS[table]}
        if (new := phrase.removed_from(old, [])) == old:
            return
        if table is not schema.passages:
            self._db.execute(table.update().where(*its_row), new)
            self._changed()
        elif row["kind"] == FILE:
            self.drop_files([row["place"]])
        else:
            self._delete(*its_row)
        if table in (schema.events, schema.outbox) and row["conversation"]:
            self._reindex(row["conversation"], row["at"])

    def _reindex(self, place: str, at: float) -> None:
        """Indexes a message anew, since a passage can span lines, or end within one."""
        c, events, outbox = schema.passages.c, schema.events.c, schema.outbox.c
        kinds = {one.kind for one in self._find(c.place == place, c.at == at)}
        if kinds:
            self._delete(c.place == place, c.at == at)
        if "owner" in kinds:
            own = (events.agent == self._agent, events.conversation == place, events.at == at)
            for text, quoted in self._db.execute(
                select(events.text, events.quoted).where(*own)
            ).all():
                self.add(Source(place, "owner", text, at))
                self.add(Source(place, "owner", quoted, at, outside=True))
        if "agent" in kinds:
            own = (outbox.agent == self._agent, outbox.conversation == place, outbox.at == at)
            for text, outside in self._db.execute(
                select(outbox.text, outbox.outside).where(*own)
            ).all():
                self.add(Source(place, "agent", text, at, outside=outside))
