"""Defines the settings of the services beside the model: the web, its search, and speech."""

from typing import Literal, Self

from pydantic import (
    model_validator,
)

from wakeful.config.fields import (
    Amount,
    Host,
    Table,
    Url,
    Variable,
    Within,
)
from wakeful.config.routines import Command


class FetchSettings(Table):
    hosts: tuple[Host, ...] = ()
    """Hosts that `fetch` may reach even if they are private, and for which work that you asked for
    may make up URLs.
    """


class SearchSettings(Table):
    provider: Literal["auto", "duckduckgo", "startpage", "wikipedia", "yahoo", "searxng", "off"] = (
        "auto"
    )
    """The search engine that `web_search` asks. None of them needs a key."""
    url: Url | None = None
    """The address of your SearXNG server, which must have its JSON format turned on. It goes with
    `provider = "searxng"`.
    """

    @model_validator(mode="after")
    def _has_its_server(self) -> Self:
        if bool(self.url) != (self.provider == "searxng"):
            raise ValueError('provider = "searxng" and url go together')
        return self


class VoiceSettings(Table):
    model: str | None = None
    """The model of an OpenAI-compatible transcription service, such as `"whisper-1"`. It needs
    `usd_per_minute`.
    """
    base_url: Url = "https://api.openai.com/v1"
    """The address of that service."""
    api_key_env: Variable | None = None
    """The variable that holds the service's key. It is `OPENAI_API_KEY` unless you set `base_url`.
    """
    usd_per_minute: Amount | None = None
    """What the service charges for a minute of sound, which counts towards the budget. Write 0 if
    it is free.
    """
    command: Command | None = None
    """A shell command that prints the text of the sound file `$1`."""
    whisper: str | None = None
    """The Whisper model to run on this machine, such as `"small"`. It needs the extra `voice`."""

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if sum(map(bool, (self.model, self.command, self.whisper))) != 1:
            raise ValueError("needs exactly one of model, command and whisper")
        if self.model and self.usd_per_minute is None:
            raise Within("needs usd_per_minute beside it, for the ledger; 0 if it is free", "model")
        return self

    @property
    def key_variable(self) -> str:
        """Returns the name of the variable that holds the key.

        OpenAI's key goes to no other server unless the owner says so.
        """
        usual = self.model and "base_url" not in self.model_fields_set
        return self.api_key_env or ("OPENAI_API_KEY" if usual else "")
