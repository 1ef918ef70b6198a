"""Receives the news that `news.py` sends, on a connection of its own."""

import logging
from collections.abc import AsyncIterator

import psycopg

from wakeful.store.databases.base import Database
from wakeful.store.databases.postgres import Postgres
from wakeful.store.fleet.news import CHANNEL, News

log = logging.getLogger(__name__)


async def news_from(database: Database) -> AsyncIterator[News]:
    """Yields news until the connection is lost, and then raises `StoreError`."""
    assert isinstance(database, Postgres)
    try:
        async with await database.server.connect_async() as connection:
            await connection.execute(f"SET idle_session_timeout = 0; LISTEN {CHANNEL}")
            async for notice in connection.notifies():
                try:
                    one = News.from_payload(notice.payload)
                except (ValueError, TypeError):
                    log.debug("Another program uses the channel %s", CHANNEL)
                else:
                    yield one
    except psycopg.Error as error:
        raise database.server.explained(error) from None
