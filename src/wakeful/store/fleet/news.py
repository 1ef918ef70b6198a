"""Tells the workers of commits and previews, through PostgreSQL's NOTIFY, which stores nothing."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import bindparam, func, select

from wakeful.domain.changes import Change
from wakeful.store import statements
from wakeful.store.fleet.duties import duty_of
from wakeful.store.transaction import Tx

CHANNEL = "wakeful"
MOST_BYTES = 7999
"""PostgreSQL refuses a longer payload."""

_NOTIFY = select(func.pg_notify(CHANNEL, bindparam("payload")))


@dataclass(frozen=True)
class News:
    duty: str
    origin: str = ""
    """The worker that sends it, or nothing for a command."""
    change: int = 0
    """The value of a `Change`."""
    needs_signal: bool = False
    epoch: int = 0
    """With this, the origin has just taken the duty."""
    preview: dict[str, Any] | None = None
    """The fields of a `Preview`, or none of them when that has gone."""

    def as_payload(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @classmethod
    def from_payload(cls, payload: str) -> "News":
        return cls(**json.loads(payload))


def send(tx: Tx, news: News) -> None:
    """Has the news delivered when the transaction commits."""
    whole = tx.transaction
    statements.run(whole.database, whole.connection, _NOTIFY, {"payload": news.as_payload()})


def make_due(tx: Tx, duties: Iterable[str], origin: str, change: Change = Change.ANYTHING) -> None:
    # One order for all, or two transactions could each wait for the other's row.
    for duty in sorted(duties):
        needs_signal = duty_of(tx, duty).make_due()
        send(tx, News(duty, origin, change.value, needs_signal))


def announce(tx: Tx, *, origin: str = "", held: str | None = None) -> None:
    """Makes due each agent that the transaction has changed, except the one that it serves."""
    for agent, change in sorted(tx.transaction.changes.items()):
        if agent != held and not agent.startswith("*"):
            make_due(tx, [agent], origin, change)
