"""Says which database holds the store."""

from typing import Self
from urllib.parse import parse_qs, unquote

from pydantic import field_validator, model_validator

from wakeful.config.fields import Table, Variable

_SCHEMES = ("postgresql://", "postgres://")


def passwords_in(url: str) -> set[str]:
    """Returns the passwords in a PostgreSQL URL, as they are written and as they are meant."""
    if not url.startswith(_SCHEMES):
        return set()
    login = url.partition("://")[2].rpartition("@")[0]
    written = login.partition(":")[2]
    options = parse_qs(url.partition("?")[2])
    found = {written, unquote(written), *options.get("password", ())}
    return found.union(options.get("sslpassword", ())) - {""}


class StoreSettings(Table):
    """With neither key, the store is the file state.db."""

    url: str | None = None
    """The database's URL, without a password. `wakeful migrate` moves the store and sets this."""
    url_env: Variable | None = None
    """The variable that holds the database's URL, for one with a password."""

    @field_validator("url")
    @classmethod
    def _is_no_secret(cls, url: str) -> str:
        if not url.startswith(_SCHEMES):
            raise ValueError("needs the form postgresql://USER@HOST/DATABASE")
        if passwords_in(url):
            raise ValueError(
                "must not hold a password. Put the whole URL in .env, as in "
                'DATABASE_URL=postgresql://…, and write url_env = "DATABASE_URL" here'
            )
        return url

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if self.url and self.url_env:
            raise ValueError("takes either url or url_env")
        return self

    @property
    def on_postgres(self) -> bool:
        return bool(self.url or self.url_env)
