"""The full-text index over conversations and notes."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations

from sqlalchemy import bindparam, func, select

from wakeful.policy import recall
from wakeful.policy.recall import Passage
from wakeful.store.rows import Records, prepared
from wakeful.store.schema import passages
from wakeful.store.sqlite import Word

c = passages.c
FILE = "file"
# Ranking every match of a common word would take time that grows with the store.
_MOST_MATCHES = 300
_MOST_RATED = 60
_LAST_ID = select(func.max(c.id))
# By id alone, or SQLite would walk all of the agent's rows.
_BY_IDS = select(c.id, c.place, c.kind, c.at, c.outside, c.text).where(c.id.in_(bindparam("ids")))
_LATEST = (
    prepared(passages, Passage)
    .where(c.place == bindparam("place"))
    .order_by(c.id.desc())
    .limit(bindparam("most"))
)
_SIGNATURES = prepared(passages, c.place, c.stamp).where(c.stamp > "")


@dataclass(frozen=True)
class Source:
    """A text to index. Its first fields are those of its passages."""

    place: str
    kind: str
    text: str
    at: float
    outside: bool = False
    signature: str | None = None
    """A file's, as it was read."""


class Passages(Records[Passage]):
    table = passages
    value = Passage

    def add(self, *sources: Source) -> None:
        for source in sources:
            # A secret that was split into passages or terms would no longer be recognised.
            parts = list(recall.passages(self._transaction.redact(source.text)))
            # An empty file needs a row too, or it would be read again and again.
            if source.signature and not parts:
                parts = [""]
            for number, part in enumerate(parts):
                self._add(
                    place=source.place,
                    kind=source.kind,
                    at=source.at,
                    outside=source.outside,
                    text=part,
                    terms=recall.terms(part),
                    stamp=None if number else source.signature,
                )

    def signatures(self) -> dict[str, str]:
        """Returns the signature that each file had when it was indexed, by the file's name."""
        return dict(self._run(_SIGNATURES))

    def drop_file(self, name: str) -> None:
        self._delete(c.place == name, c.kind == FILE)

    def get(self, number: int) -> Passage | None:
        return self._first(c.id == number)

    def after(self, conversation: str, at: float, limit: int) -> list[Passage]:
        """Returns a conversation's passages since then, oldest first, without outside text.

        It looks only at the latest `limit`.
        """
        latest = self._read(_LATEST, place=conversation, most=limit)
        return [one for one in latest[::-1] if one.at > at and not one.outside]

    def _matching(self, queries: Iterable[Iterable[Word]]) -> list[list[int]]:
        database = self._transaction.database
        return database.matching_passages(self._db, self._agent, queries, _MOST_MATCHES)

    def search(
        self, query: str, most: int, visible: Callable[[Passage], bool] = lambda _: True
    ) -> list[Passage]:
        """Returns the best matches among the passages that `visible` allows."""
        distinct = dict.fromkeys(recall.words(query[:2000]))
        words = sorted(distinct, key=lambda word: -len(word[0]))[: recall.MOST_WORDS]
        matches = self._matching([word] for word in words)
        if not any(matches):
            return []
        [total] = self._values_of(_LAST_ID)
        found, weights = {}, {}
        for word, ids in zip(words, matches, strict=True):
            # How far back its latest matches reach tells how common it is.
            reach = total - min(ids) + 1 if len(ids) == _MOST_MATCHES else total
            found[word], weights[word] = set(ids), recall.weight(len(ids) * total / reach, total)
        # An old passage may have only common words, but together they are rare.
        rarest = sorted((word for word in found if found[word]), key=weights.__getitem__)[-4:]
        common = {word for word in rarest if len(found[word]) >= _MOST_MATCHES}
        pairs = [pair for pair in combinations(rarest, 2) if common.intersection(pair)]
        for pair, both in zip(pairs, self._matching(pairs), strict=True):
            for word in pair:
                found[word].update(both)
        scores: Counter[int] = Counter()
        for word, numbers in found.items():
            scores.update(dict.fromkeys(numbers, weights[word]))
        ranked = sorted(scores, key=lambda number: (-scores[number], -number))
        rated: list[Passage] = []
        # Reading goes on past another owner's matches, or they would crowd out this one's.
        while ranked and len(rated) < _MOST_RATED:
            top, ranked = ranked[:_MOST_RATED], ranked[_MOST_RATED:]
            rows = self._db.execute(_BY_IDS, {"ids": top})
            rated += filter(visible, (Passage(*row) for row in rows))
        return recall.best(rated, scores, query, most)
