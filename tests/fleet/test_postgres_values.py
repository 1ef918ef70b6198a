"""The same schema, values and answers on PostgreSQL as on SQLite."""

import random
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy.exc import IntegrityError

from tests.fleet.racers import event
from wakeful.domain.causes import Queue
from wakeful.domain.errors import StoreError
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.turns import Usage
from wakeful.policy.admission import Start
from wakeful.store import keys
from wakeful.store.databases import opening
from wakeful.store.databases.sqlite import Sqlite
from wakeful.store.passages import Source
from wakeful.store.schema import REVISION, metadata
from wakeful.store.transaction import Store

pytestmark = pytest.mark.outside
POKE = Start(Queue.POKE, Reason.POKED)
# Random text cannot be compressed to fit an entry of an index.
LONG = random.Random(0).randbytes(4000).hex() + "\\é"
_SCHEMA = """
SELECT concat_ws(' ', table_name, column_name, data_type, character_maximum_length, is_nullable,
    collation_name, generation_expression, column_default LIKE 'nextval%' OR NULL)
FROM information_schema.columns WHERE table_schema = 'public'
UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
UNION SELECT conrelid::regclass || ' ' || pg_get_constraintdef(oid) FROM pg_constraint
WHERE connamespace = 'public'::regnamespace
"""


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, postgres, tmp_path):
    if request.param == "sqlite":
        database = Sqlite.in_memory()
    else:
        database = opening.postgres().open(postgres.emptied_store())
    with closing(Store(database, "main", lambda: 1.0, tmp_path)) as store:
        yield store


@pytest.fixture
def tx(store):
    with store.write() as tx:
        yield tx


def test_the_migrations_make_the_schema_that_the_code_has(postgres, postgres_url):
    from wakeful.store.databases.postgres import full_text, trigrams

    with closing(opening.postgres().open(postgres_url)) as migrated:
        assert migrated.revision() == REVISION
    made = opening.postgres().at(url := postgres.new_database())
    with closing(made), made.transaction(writes=True) as connection:
        metadata.create_all(connection)
        for statement in (full_text.DEFINITION, *trigrams.definition()):
            connection.exec_driver_sql(statement)
    first, second = (
        {line for (line,) in postgres.sql(_SCHEMA, one) if "alembic_version" not in line}
        for one in (postgres_url, url)
    )
    assert first == second
    assert "events seq bigint NO t" in first
    assert not [line for line in first if " integer " in line]


@pytest.mark.parametrize(
    "text", ["a\0b", "\0", "\1", "\x010000", "\\u0000 \\", "😀\uffff", "$1 %s"]
)
def test_any_text_comes_back_as_it_went_in(tx, text):
    tx.inbox.add([event(text, text=text, key=text, data={text: [text, "\ud800"]})])
    found = tx.inbox.get(text)
    assert (found.text, found.key, found.data) == (text, text, {text: [text, "\ud800"]})
    assert tx.inbox.get(text + "\0") is None


def test_numbers_keep_their_range_and_their_kind(tx):
    tx.inbox.add([event("1", data=[2**70, 0.1, float("inf")])])
    assert tx.inbox.get("1").data == [2**70, 0.1, float("inf")]
    for _ in range(2):
        tx.ledger.settle(tx.ledger.reserve(None, "a", "b", 1), 0.1, Usage(input_tokens=2**40))
    spent = tx.ledger.since(0)
    assert (spent.usd, spent.input_tokens, type(spent.input_tokens)) == (0.2, 2**41, int)


@pytest.mark.parametrize("number", [2**31, 2**63 - 1])
def test_an_id_that_is_too_large_finds_nothing(tx, number):
    for get in (tx.turns.get, tx.approvals.get, tx.outbox.get, tx.inbox.by_seq, tx.passages.get):
        assert get(number) is None


@pytest.mark.parametrize("store_is", ["sqlite", "postgres"])
def test_a_typed_id_beyond_64_bits_is_only_unknown(world, postgres, store_is):
    tables = {"store": {"url": postgres.emptied_store()}} if store_is == "postgres" else {}
    world.start(**tables)
    for command in ("approve", "deny", "why", "undo", "diff", "more", "retry"):
        [answer] = world.tell(f"/{command} {10**30}")
        assert "store" not in answer


def test_a_prefix_is_matched_by_its_bytes(tx):
    for name in ("mail:a", "mail:Z", "mail:~", "Mail:b", "mailx", "mail;", "mail-:c"):
        arrival, triage = event(name, text=name, conversation=name)
        tx.inbox.add([(arrival, type(triage)(Queue.MESSAGE, Reason.RULE))])
    found = tx.inbox.written_under("mail", 0, 10)
    assert [text for _, text in found] == ["mail:~", "mail:Z", "mail:a"]


def test_a_search_ignores_case_and_has_no_wildcards(tx):
    tx.inbox.add([event("1", text="Disk FULL 100%", key="Web"), event("2", text="c:\\disk 1000")])
    found = {
        words: [one.id for one in tx.inbox.page(None, containing=words)]
        for words in ("disk", "100%", "\\", "d_sk")
    }
    assert found == {"disk": ["2", "1"], "100%": ["1"], "\\": ["2"], "d_sk": []}
    assert tx.inbox.knows("wEB") and tx.inbox.knows("THING") and not tx.inbox.knows("thin")


def test_rows_that_tie_keep_their_order_when_they_are_changed(tx):
    for text in "abc":
        tx.outbox.add(Draft(kind=Kind.NOTICE, text=text))
    tx.outbox.change(tx.outbox.held()[0], at=0.5)
    tx.outbox.change(tx.outbox.held()[0], at=1.0)
    assert [one.text for one in tx.outbox.of_kind(Kind.NOTICE, 0)] == ["a", "b", "c"]


def test_names_of_any_length_are_kept_and_told_apart(store):
    with store.write() as tx:
        for name in (f"{LONG}1", f"{LONG}2"):
            assert tx.outbox.add(Draft(kind=Kind.NOTICE, text="a", once=name))
            assert not tx.outbox.add(Draft(kind=Kind.NOTICE, text="a", once=name))
            tx.marks.add([Path("/", name)] * 2)
            tx.state.set(keys.LOOPED_AT.of(name), 1.0)
            tx.passages.add_to_file(name, [f"zebra {LONG}"], 1.0, "signature", first=True)
        tx.passages.drop_files([f"{LONG}1"])
        assert list(tx.passages.signatures()) == [f"{LONG}2"]
        assert len(tx.marks.names()) == 2
        widest = "".join(chr(0x20000 + n * 81 % 40_000) for n in range(500))
        assert tx.inbox.add([event(widest, key=widest)]) == 1


def test_recall_finds_other_forms_of_a_word_and_only_the_agents_own(tx):
    texts = [
        "The cats were running",
        "Мой кот спит",
        "我喜欢猫",
        "Flight to Zürich at 1945",
        "a pony",
    ]
    tx.passages.add(*(Source(f"chat{n}", "owner", text, 1.0) for n, text in enumerate(texts)))
    tx.of("other").passages.add(Source("chat0", "owner", "Another cat", 1.0))
    for query, number in [
        ("cat", 0),
        ("runs", 0),
        ("СПИТ", 1),
        ("猫", 2),
        ("zurich", 3),
        ("ponies", 4),
    ]:
        assert [one.text for one in tx.passages.search(query, 5)] == [texts[number]]
    assert tx.passages.search("dog 194", 5) == []


def test_a_transaction_that_goes_on_after_a_failed_statement_is_not_taken_for_committed(postgres):
    database = opening.postgres().open(postgres.emptied_store())
    with closing(Store(database, "main", lambda: 1.0, Path("/nonexistent/home"))) as store:
        with pytest.raises(StoreError, match="a statement failed"), store.write() as tx:
            tx.turns.start(POKE, "model", [])
            with pytest.raises(IntegrityError):
                tx.turns.start(POKE, "model", [])
        with store.write() as tx:
            assert tx.turns.running() == {}
