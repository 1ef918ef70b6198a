"""The tables. A change here needs a migration; a test compares the two."""

from enum import Enum as PythonEnum
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Enum,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import Lane, Queue
from wakeful.domain.events import EventState, Level
from wakeful.domain.messages import Delivery, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.routines import RoutineKind
from wakeful.domain.turns import Finish, Outcome

REVISION = "0007"
metadata = MetaData()


def _word(words: type[PythonEnum]) -> Enum:
    return Enum(words, native_enum=False, length=32, values_callable=lambda e: [m.value for m in e])


def _needed(name: str, *kind: Any, default: object = None) -> Column[Any]:
    return Column(name, *kind, nullable=False, default=default)


def _table(name: str, key: str, *rest: Column[Any] | Index) -> Table:
    return Table(
        name, metadata, Column(key, Integer, primary_key=True), _needed("agent", Text), *rest
    )


turns = _table(
    "turns",
    "id",
    _needed("lane", _word(Lane)),
    _needed("cause", _word(Queue)),
    _needed("reason", _word(Reason)),
    Column("conversation", Text),
    _needed("model", Text),
    _needed("started_at", Double),
    Column("open_until", Double),
    _needed("earlier", JSON),
    _needed("asked", Boolean, default=False),
    _needed("exposed", Boolean, default=False),
    _needed("changed", Boolean, default=False),
    _needed("progress_saved", Boolean, default=False),
    _needed("fetches", Integer, default=0),
    _needed("summary", Text, default=""),
    Column("finish", _word(Finish)),
    Column("grant", JSON(none_as_null=True)),
    _needed("task", Text, default=""),
    Column("ended_at", Double),
    Column("outcome", _word(Outcome)),
    _needed("detail", Text, default=""),
    # The events that it had and that went on to wait for another, as runs of `seq`: [first, last].
    Column("given_back", JSON(none_as_null=True)),
    # Its lane while it runs, then NULL: a portable way to allow only one at a time.
    Column("running_in", _word(Lane)),
    Index("one_running_turn_per_lane", "agent", "running_in", unique=True),
    Index("turns_by_start", "agent", "lane", "started_at"),
    Index("turns_by_cause", "agent", "cause", "id"),
)

events = _table(
    "events",
    "seq",
    _needed("id", Text),
    _needed("channel", Text),
    _needed("type", Text),
    _needed("text", Text),
    Column("key", Text),
    Column("data", JSON(none_as_null=True)),
    _needed("outside", Boolean),
    _needed("quoted", Text),
    Column("sender", Text),
    Column("conversation", Text),
    _needed("shared", Boolean),
    _needed("at", Double),
    _needed("since", Double),
    _needed("source", Text),
    _needed("resolved", Boolean),
    _needed("level", _word(Level)),
    Column("moved", _word(Reason)),
    _needed("weight", Integer),
    _needed("queue", _word(Queue)),
    _needed("triage", _word(Reason)),
    Column("rule", Integer),
    _needed("state", _word(EventState)),
    Column("reason", _word(Reason)),
    Column("ended_at", Double),
    Column("turn", Integer, ForeignKey("turns.id")),
    Column("part", Text),
    _needed("during_sleep", Boolean),
    _needed("failures", Integer, default=0),
    _needed("repeats", Integer, default=0),
    Column("relay_at", Double),
    Column("escalate_at", Double),
    _needed("rung", Integer, default=0),
    _needed("crashes", Integer, default=0),
    _needed("mattered", Boolean, default=False),
    Column("link", Text),
    Index("no_duplicate_event", "agent", "id", "channel", unique=True),
    Index("events_in_order", "agent", "seq"),
    Index("events_by_queue", "agent", "state", "queue", "since"),
    Index("events_by_arrival", "agent", "state", "queue", "at"),
    Index("events_by_key", "agent", "key", "state"),
    Index("events_by_turn", "turn", "agent"),
    Index("events_by_conversation", "agent", "conversation"),
    Index("events_to_relay", "agent", "relay_at"),
    Index("events_to_escalate", "agent", "escalate_at"),
)

# The last state of each thing whose sender uses its ids again. Both are kept only as hashes.
subjects = _table(
    "subjects",
    "id",
    _needed("fingerprint", BigInteger),
    _needed("state", BigInteger),
    _needed("changes", Integer),
    Index("one_subject", "agent", "fingerprint", unique=True),
)

# What is left of the events that retention removed. The agent is in the fingerprint.
pruned = Table(
    "pruned",
    metadata,
    Column("id", Integer, primary_key=True),
    _needed("fingerprint", BigInteger),
    Index("pruned_by_fingerprint", "fingerprint"),
)

incidents = _table(
    "incidents",
    "id",
    _needed("key", Text),
    _needed("title", Text),
    Column("type", Text),
    _needed("urgent", Boolean),
    _needed("opened_at", Double),
    _needed("last_at", Double),
    Index("one_incident", "agent", "key", unique=True),
)

calls = _table(
    "calls",
    "id",
    _needed("turn", Integer, ForeignKey("turns.id")),
    _needed("at", Double),
    _needed("tool", Text),
    _needed("arguments", Text),
    Column("result", Text),
    Column("replaced", Text),
    Index("calls_by_turn", "turn", "agent"),
)

written_links = _table(
    "written_links",
    "id",
    _needed("fingerprint", Text),
    _needed("at", Double),
    Index("one_written_link", "agent", "fingerprint", unique=True),
)

briefings = _table(
    "briefings",
    "id",
    _needed("turn", Integer, ForeignKey("turns.id", ondelete="CASCADE")),
    _needed("text", Text),
    Index("briefings_by_turn", "turn"),
    Index("briefings_in_order", "agent", "id"),
)

ledger = _table(
    "ledger",
    "id",
    Column("turn", Integer, ForeignKey("turns.id")),
    _needed("cause", Text),
    _needed("model", Text),
    _needed("at", Double),
    _needed("state", Text),
    _needed("usd", Double),
    _needed("input_tokens", Integer, default=0),
    _needed("output_tokens", Integer, default=0),
    _needed("cache_read_tokens", Integer, default=0),
    _needed("cache_write_tokens", Integer, default=0),
    Index("ledger_by_time", "agent", "at"),
    Index("ledger_of_all_agents", "at"),
    Index("ledger_by_turn", "turn", "agent"),
)

outbox = _table(
    "outbox",
    "id",
    _needed("kind", _word(Kind)),
    _needed("text", Text),
    Column("conversation", Text),
    _needed("outside", Boolean),
    Column("passes", Boolean, nullable=False, key="bypasses_hold"),
    Column("key", Text),
    Column("route", Text),
    _needed("links", JSON),
    _needed("buttons", JSON),
    Column("file", Text),
    Column("once", Text),
    Column("turn", Integer, ForeignKey("turns.id")),
    Column("event", Integer, ForeignKey("events.seq")),
    _needed("at", Double),
    _needed("state", _word(Delivery)),
    _needed("parts_sent", Integer, default=0),
    _needed("doubts", Integer, default=0),
    _needed("unconfirmed", Boolean, default=False),
    _needed("retry_at", Double, default=0),
    Column("error", Text),
    Index("no_duplicate_message", "agent", "once", unique=True),
    Index("outbox_by_state", "agent", "state", "conversation"),
    Index("outbox_by_conversation", "agent", "conversation"),
    Index("outbox_by_kind", "agent", "kind", "at"),
    Index("outbox_by_turn", "turn", "agent"),
    Index("outbox_by_event", "event", "agent"),
)

approvals = _table(
    "approvals",
    "id",
    _needed("turn", Integer, ForeignKey("turns.id")),
    _needed("at", Double),
    Column("conversation", Text),
    _needed("actions", JSON),
    _needed("state", _word(ApprovalState)),
    Index("approvals_by_state", "agent", "state"),
    Index("approvals_by_turn", "turn"),
)

routines = _table(
    "routines",
    "id",
    _needed("kind", _word(RoutineKind)),
    _needed("name", Text),
    _needed("spec", JSON),
    Column("next_at", Double),
    _needed("configured", Boolean),
    _needed("outside", Boolean),
    _needed("asked", Boolean),
    _needed("private", Boolean),
    Column("conversation", Text),
    _needed("running", Boolean),
    _needed("memo", JSON),
    Column("snapshot", LargeBinary),
    Index("one_routine", "agent", "kind", "name", unique=True),
    Index("routines_by_time", "agent", "next_at"),
)

task_states = _table(
    "efforts",
    "id",
    _needed("key", Text),
    _needed("title", Text),
    _needed("rest", Text),
    _needed("outside", Boolean),
    _needed("asked", Boolean),
    _needed("retry_at", Double),
    _needed("failures", Integer),
    _needed("stalls", Integer),
    Column("checked_at", Double),
    Column("finding", Text),
    Column("verifying", Integer, ForeignKey("turns.id")),
    Column("done_at", Double),
    Column("conversation", Text),
    Index("one_effort", "agent", "key", unique=True),
)

passages = _table(
    "passages",
    "id",
    _needed("place", Text),
    _needed("kind", Text),
    _needed("at", Double),
    _needed("outside", Boolean),
    _needed("text", Text),
    _needed("terms", Text),
    # On a file's first passage: the file's signature when it was read.
    Column("stamp", Text),
    Index("passages_by_place", "agent", "place"),
    Index("passages_by_stamp", "agent", "stamp"),
)


def _terms(name: str) -> Table:
    """What the search finds rows by. `id` is the row's key, and a change to it clears `terms`."""
    cleared = text("terms IS NULL")
    return _table(
        name,
        "id",
        Column("terms", Text),
        Index(f"{name}_in_order", "agent", "id"),
        Index(f"{name}_cleared", "agent", "terms", sqlite_where=cleared),
    )


event_terms = _terms("event_terms")
turn_terms = _terms("turn_terms")

holds = _table(
    "holds",
    "id",
    _needed("at", Double),
    _needed("queue", _word(Queue)),
    _needed("reason", _word(Reason)),
    Index("holds_by_queue", "agent", "queue", "at"),
)

periods = _table(
    "periods",
    "id",
    _needed("kind", Text),
    _needed("since", Double),
    Column("until", Double),
    _needed("note", Text),
    Column("rule", JSON(none_as_null=True)),
    Index("one_period", "agent", "kind", "since", unique=True),
)

changes = _table(
    "changes",
    "id",
    _needed("turn", Integer, ForeignKey("turns.id")),
    _needed("at", Double),
    _needed("kind", Text),
    _needed("subject", Text),
    Column("before", JSON(none_as_null=True)),
    Column("after", JSON(none_as_null=True)),
    _needed("undone", Boolean, default=False),
    Index("changes_by_turn", "turn", "agent"),
)

beliefs = _table(
    "beliefs",
    "id",
    _needed("name", Text),
    _needed("mean", Double),
    _needed("variance", Double),
    _needed("seen", Integer),
    _needed("mattered", Integer),
    _needed("surprises", Integer),
    _needed("record", Text),
    _needed("novelty", Double),
    _needed("rarity", Double),
    _needed("at", Double),
    Index("one_belief", "agent", "name", unique=True),
)

wishes = _table(
    "wishes",
    "id",
    _needed("kind", Text),
    _needed("words", JSON),
    _needed("more", Boolean),
    _needed("title", Text),
    Index("wishes_by_agent", "agent"),
)

marks = _table("marks", "id", _needed("path", Text), Index("one_mark", "path", unique=True))

state = _table(
    "state",
    "id",
    _needed("name", Text),
    _needed("value", JSON),
    Index("one_value", "agent", "name", unique=True),
)

# Only a fleet has rows here. `agent` is the duty's name; see `fleet/duties.py`.
duties = _table(
    "duties",
    "id",
    _needed("epoch", Integer),
    Column("worker", Text),
    Column("due_at", Double),
    Column("files", JSON),
    Index("one_duty", "agent", unique=True),
)
