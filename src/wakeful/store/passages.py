"""The full-text index over conversations and notes."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import combinations

from sqlalchemy import func, select

from wakeful.policy import recall
from wakeful.policy.recall import Passage
from wakeful.store.rows import Records
from wakeful.store.schema import passages

c = passages.c
FILE = "file"
# Ranking every match of a common word would take time that grows with the store.
_MOST_MATCHES = 300
_MOST_RATED = 60
# As one value, since each row costs more to fetch than to find.
_MATCHES = (
    "SELECT json_group_array(id) FROM ("
    "SELECT id FROM passage_index CROSS JOIN passages ON id = passage_index.rowid "
    "WHERE passage_index MATCH ? AND agent = ? ORDER BY passage_index.rowid DESC LIMIT ?)"
)


class Passages(Records[Passage]):
    table = passages
    value = Passage

    def add(
        self,
        place: str,
        kind: str,
        text: str,
        at: float,
        *,
        outside: bool,
        stamp: str | None = None,
    ) -> None:
        common = {"agent": self._agent, "place": place, "kind": kind, "at": at, "outside": outside}
        rows = [
            common | {"text": part, "terms": recall.terms(part), "stamp": None if n else stamp}
            for n, part in enumerate(list(recall.passages(text)) or [""] * bool(stamp))
        ]
        if rows:
            self._db.execute(passages.insert(), rows)

    def stamps(self) -> dict[str, str]:
        """Of the files, by name."""
        return self._pairs(self._select(c.place, c.stamp).where(c.stamp > ""))

    def drop_file(self, name: str) -> None:
        self._delete(c.place == name, c.kind == FILE)

    def get(self, number: int) -> Passage | None:
        return self._first(c.id == number)

    def after(self, conversation: str, at: float, limit: int) -> list[Passage]:
        """Of the latest there, those since then that are no outside text, oldest first."""
        latest = self._find(c.place == conversation, order=c.id.desc(), limit=limit)
        return [one for one in latest[::-1] if one.at > at and not one.outside]

    def _matching(self, words: Iterable[tuple[str, ...]]) -> list[int]:
        query = " AND ".join("(" + " OR ".join(f'"{t}"' for t in word) + ")" for word in words)
        found = self._db.exec_driver_sql(_MATCHES, (query, self._agent, _MOST_MATCHES))
        return list(json.loads(found.scalar_one()))

    def search(self, query: str, most: int) -> list[Passage]:
        distinct = dict.fromkeys(recall.words(query[:2000]))
        total = self._db.scalar(select(func.max(c.id))) or 0
        found, weights = {}, {}
        for word in sorted(distinct, key=lambda word: -len(word[0]))[: recall.MOST_WORDS]:
            ids = self._matching([word])
            # How far back its latest matches reach tells how common it is.
            reach = total - min(ids) + 1 if len(ids) == _MOST_MATCHES else total or 1
            found[word], weights[word] = set(ids), recall.weight(len(ids) * total / reach, total)
        # An old passage may have only common words, but together they are rare.
        rarest = sorted((word for word in found if found[word]), key=weights.__getitem__)[-4:]
        for pair in combinations(rarest, 2):
            if any(len(found[word]) >= _MOST_MATCHES for word in pair):
                both = self._matching(pair)
                for word in pair:
                    found[word].update(both)
        scores: Counter[int] = Counter()
        for word, numbers in found.items():
            scores.update(dict.fromkeys(numbers, weights[word]))
        top = sorted(scores, key=lambda number: (-scores[number], -number))[:_MOST_RATED]
        # By id alone, or SQLite would walk all of the agent's rows.
        rows = self._db.execute(
            select(c.id, c.place, c.kind, c.at, c.outside, c.text).where(c.id.in_(top))
        )
        return recall.best([Passage(*row) for row in rows], scores, query, most)
