"""The store on a PostgreSQL server. Importing this needs the extra `fleet`."""

from wakeful.store.databases.postgres.database import Postgres

__all__ = ["Postgres"]
