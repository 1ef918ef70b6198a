"""The full-text index over conversations and notes."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice

from sqlalchemy import bindparam, func, select

from wakeful.policy import recall
from wakeful.policy.recall import Passage
from wakeful.store.databases.base import Word
from wakeful.store.rows import Records, prepared
from wakeful.store.schema import passages

c = passages.c
FILE = "file"
_UNFINISHED = "unfinished"
# Ranking every match of a common word would take time that grows with the store.
_MOST_MATCHES = 300
_MOST_RATED = 60
_LAST_ID = select(func.max(c.id))
# By id alone, or SQLite would walk all of the agent's rows.
_BY_IDS = select(c.id, c.place, c.kind, c.at, c.outside, c.text, c.agent).where(
    c.id.in_(bindparam("ids"))
)
_LATEST = (
    prepared(passages, Passage)
    .where(c.place == bindparam("place"))
    .order_by(c.id.desc())
    .limit(bindparam("most"))
)
_SIGNATURES = prepared(passages, c.place, c.stamp).where(c.stamp > "")


@dataclass(frozen=True)
class Source:
    """A text to index. Its fields are those of its passages."""

    place: str
    kind: str
    text: str
    at: float
    outside: bool = False


class Passages(Records[Passage]):
    table = passages
    value = Passage

    def add(self, *sources: Source) -> None:
        for source in sources:
            # A secret that was split into passages or terms would no longer be recognised.
            for part in recall.passages(self._transaction.redact(source.text)):
                self._add_passage(replace(source, text=part))

    def _add_passage(self, passage: Source, stamp: str | None = None) -> None:
        self._add(**vars(passage), terms=recall.terms(passage.text), stamp=stamp)

    def add_to_file(
        self, name: str, texts: Sequence[str], at: float, signature: str | None, *, first: bool
    ) -> None:
        """Adds some of a file's passages, split after redacting. The last come with a signature."""
        if first:
            # An empty file needs a row too, or it would be read again and again.
            opening, *texts = texts or [""]
            self._add_passage(Source(name, FILE, opening, at), signature or _UNFINISHED)
        elif signature:
            self._update(c.place == name, c.stamp == _UNFINISHED, stamp=signature)
        for text in texts:
            self._add_passage(Source(name, FILE, text, at))

    def signatures(self) -> dict[str, str]:
        """Returns the signature that each file had when it was indexed, by the file's name."""
        return dict(self._run(_SIGNATURES))

    def drop_files(self, names: Sequence[str]) -> None:
        for name in names:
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
        return self._best(scores, query, most, visible)

    def _best(
        self, own: Mapping[int, float], query: str, most: int, visible: Callable[[Passage], bool]
    ) -> list[Passage]:
        def hoped(number: int) -> tuple[float, int]:
            """Until they are read, passages with adjacent ids are taken for neighbours."""
            before, after = own.get(number - 1, 0), own.get(number + 1, 0)
            return own.get(
                number, 0
            ) + recall.FROM_BEFORE * before + recall.FROM_NEXT * after, number

        ranked = sorted(sorted(own, reverse=True), key=own.__getitem__, reverse=True)
        rated: dict[Passage, float] = {}
        done: set[int] = set()
        # Reading goes on past another owner's matches, or they would crowd out this one's.
        while len(rated) < _MOST_RATED // 2:
            matches = islice((number for number in ranked if number not in done), _MOST_RATED)
            near = {number + step for number in matches for step in (-1, 0, 1)} - done
            if not (top := sorted(near, key=hoped)[-_MOST_RATED:]):
                break
            done.update(top)
            beside = {n + step for n in top for step in (-1, 1) if n + step in own}
            rows = self._db.execute(_BY_IDS, {"ids": list(beside.union(top))})
            read = {row[0]: Passage(*row) for *row, agent in rows.all() if agent == self._agent}
            for passage in filter(None, map(read.get, top)):
                if (score := recall.in_context(passage, read, own)) and visible(passage):
                    rated[passage] = score
        return recall.best(rated, query, most)
