"""One daemon whose store is on PostgreSQL."""

import pytest

pytestmark = pytest.mark.outside


def test_a_message_is_answered_and_the_home_has_no_store(world, postgres, postgres_url):
    world.start(store={"url": postgres_url})
    world.model.script = ["Hello there."]
    assert world.tell("hi") == ["Hello there."]
    assert postgres.sql("SELECT text, state FROM outbox", postgres_url) == [
        ("Hello there.", "sent")
    ]
    assert not list(world.home.glob("state.db*"))
