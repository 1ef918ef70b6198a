"""Defines the settings of a mind."""

import ipaddress
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from wakeful.config.fields import (
    Amount,
    Count,
    Duration,
    Folder,
    Host,
    Table,
    Url,
    Variable,
    Within,
)
from wakeful.domain.causes import CAUSES, Queue

DEFAULT, FALLBACK = "default", "fallback"
PROGRAMS = {"claude-code": "claude", "codex": "codex"}
# Where these programs reach their models and renew their logins.
_LOGIN_HOSTS: dict[str | None, tuple[str, ...]] = {
    "claude-code": ("api.anthropic.com", "claude.ai", "platform.claude.com"),
    "codex": ("chatgpt.com", "auth.openai.com", "api.openai.com"),
}
# The providers that the api mind speaks to, and the variable that usually holds each one's key.
PROVIDERS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openai-chat": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "ollama": "OLLAMA_API_KEY",
}
# The domain whose servers each of those keys is meant for.
_DOMAINS = {
    "ANTHROPIC_API_KEY": "anthropic.com",
    "OPENAI_API_KEY": "openai.com",
    "OPENROUTER_API_KEY": "openrouter.ai",
    "OLLAMA_API_KEY": "ollama.com",
}
# Ollama's smallest default context; it silently drops what does not fit.
OLLAMA_CONTEXT = 4096
SMALL_CONTEXT = 8192
# Output limits, which thinking counts towards. Claude Opus 4.1 takes no more than the largest.
PLAIN_OUTPUT, THINKING_OUTPUT, LARGEST_OUTPUT = 4096, 16_000, 32_000
# The api mind also asks pydantic-ai, which knows of more such models.
_THINKS = re.compile(r"[:/](gpt-[5-9]|o\d|gemini-(2\.5|[3-9]))")


def _suited_output(fields: dict[str, Any]) -> int:
    """Returns the output limit for a mind whose owner has stated none."""
    effort = fields.get("effort")
    if effort:
        return {"none": PLAIN_OUTPUT, "high": LARGEST_OUTPUT}.get(effort, THINKING_OUTPUT)
    thinks = fields.get("kind") == "codex" or _THINKS.search(fields.get("model") or "")
    return THINKING_OUTPUT if thinks else PLAIN_OUTPUT


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Price(Table):
    """Gives a model's price in USD per million tokens."""

    input: Amount
    """USD for a million input tokens."""
    output: Amount
    """USD for a million output tokens."""
    cached_input: Amount | None = None
    """USD for a million tokens that are read from the cache. It is the same as `input` by default,
    and cannot be more.
    """
    request: Amount | None = None
    """A fee in USD for each request, as for a model that searches the web by itself."""

    @model_validator(mode="after")
    def _cache_is_no_dearer(self) -> Self:
        if (self.cached_input or 0) > self.input:
            raise Within("cannot be more than input", "cached_input")
        return self


class MindSettings(Table):
    kind: Literal["api", "claude-code", "codex", "acp", "command"] | None = None
    """What runs a turn: `"api"` is Wakeful's own loop, and the others are external agents. It is
    `"api"` once a model is set.
    """
    plugin: str | None = None
    """The name of an installed plugin that provides the mind. It needs a `price`."""
    model: str | None = None
    """The model as `provider:name`, such as `"anthropic:claude-sonnet-4-6"`. An external agent
    without one uses its own login.
    """
    base_url: Url | None = None
    """The address of the model's server, if it is not the provider's own."""
    api_key_env: Variable | None = None
    """The variable that holds the API key. By default it is the provider's usual one, but for
    someone else's server it is named after the host, such as `KEY_FOR_API_GROQ_COM`.
    """
    price: Price | None = None
    """What the model costs, if its host lists no price or you pay another."""
    effort: Literal["none", "low", "medium", "high"] | None = None
    """How much the model thinks; by default the model decides. Higher is slower and costs more."""
    max_output_tokens: Annotated[Count, Field(ge=1)] = Field(default_factory=_suited_output)
    """The most tokens in one answer, thinking included; the default depends on the model and
    `effort`. Higher reserves more of the budget for each request, and lower cuts long answers.
    """
    context_tokens: Annotated[Count, Field(ge=2000)] | None = None
    """The size of the model's context, to which the briefing is fitted."""
    timeout: Annotated[Duration, Field(gt=0)] = 300
    """How long one request may take. Raise it for a slow local model."""
    command: tuple[Annotated[str, Field(pattern=r"^[^\x00]*$")], ...] = ()
    """The external agent's program and its arguments. The kinds `acp` and `command` need it."""
    unconfined: StrictBool = False
    """Whether the external agent runs without the sandbox. It can then do all that you can, so it
    is shown no outside text.
    """
    allow_unbounded: StrictBool = False
    """Whether an external agent may send requests whose cost cannot be bounded, such as those with
    server-side tools. The budget is then no ceiling.
    """
    max_time: Annotated[Duration, Field(gt=0)] = 1800
    """How long a turn of an external agent may take."""
    login: tuple[Folder, ...] = ()
    """Files and folders where an `acp` or `command` agent keeps its login, such as `"~/.gemini"`.
    """
    hosts: tuple[Host, ...] | None = None
    """The only hosts that an external agent with its own login can reach. Claude Code and Codex get
    their makers' hosts by default, and other agents the whole network.
    """
    secrets: tuple[Variable, ...] = ()
    """Variables from `.env` that the external agent gets."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.plugin and (self.external or not self.price):
            raise Within('goes with kind = "api" and needs a price', "plugin")
        if self.model is not None and not (
            self.name and (self.plugin or self.provider in PROVIDERS)
        ):
            raise Within(
                f"{self.model!r} is not provider:name; the providers are {', '.join(PROVIDERS)} "
                "(openai-chat with base_url fits any OpenAI-compatible server)",
                "model",
            )
        if self.kind in ("acp", "command") and not self.command:
            raise Within(f'{self.kind} needs its program, as in command = ["my-agent"]', "kind")
        if self.command and not self.external:
            raise Within('goes with kind = "command", "acp", "claude-code" or "codex"', "command")
        if self.model and self.kind == "claude-code" and self.provider != "anthropic":
            raise Within("claude-code takes an anthropic: model, or none for its login", "model")
        if self.model and self.kind == "codex" and self.provider == "anthropic":
            raise Within("codex takes an openai: model, or none for its login", "model")
        if self.effort and self.kind in ("acp", "command"):
            raise Within(f"cannot be passed to a mind of kind {self.kind}", "effort")
        if self.hosts and (self.unconfined or not self.unmetered):
            raise Within("goes with an agent that has its own login and the sandbox", "hosts")
        return self

    @property
    def states_output_limit(self) -> bool:
        """Says whether the owner has set `max_output_tokens`, which is then never raised."""
        return "max_output_tokens" in self.model_fields_set

    @property
    def external(self) -> bool:
        """Says whether the mind is another program."""
        return self.kind not in (None, "api")

    @property
    def unmetered(self) -> bool:
        """Says whether the mind has a login of its own, and so no price."""
        return self.external and not self.model

    @property
    def small(self) -> bool:
        """Says whether the mind's context is so small that its model most likely is too."""
        has_loop = self.external or self.plugin
        return not has_loop and 0 < (self.context_tokens or 0) <= SMALL_CONTEXT

    @property
    def confined_to(self) -> tuple[str, ...]:
        """Returns the only hosts that an agent with its own login can reach, if it has a list."""
        if self.unconfined or not self.unmetered:
            return ()
        return _LOGIN_HOSTS.get(self.kind, ()) if self.hosts is None else self.hosts

    @property
    def refuses_outside_text(self) -> bool:
        """Says whether the mind has the whole network, and so must be shown no outside text.

        It reads private files, and a stranger's text could have it send them anywhere.
        """
        return self.external and (self.unconfined or (self.unmetered and not self.confined_to))

    @property
    def confinement(self) -> str:
        """Says what an external agent can reach, for `status` and `doctor`."""
        if self.unconfined:
            return "has no sandbox, so it is shown no outside text"
        if self.refuses_outside_text:
            return (
                "has the whole network, so it is shown no outside text "
                "until `hosts` in its settings lists what it needs"
            )
        return f"reaches only {', '.join(self.confined_to) or 'its model'}"

    @property
    def label(self) -> str:
        program = (
            self.command[0].rpartition("/")[2] if self.kind in ("acp", "command") else self.kind
        )
        return " with ".join(filter(None, [program if self.external else None, self.model]))

    @property
    def provider(self) -> str:
        return (self.model or "").partition(":")[0]

    @property
    def name(self) -> str:
        return (self.model or "").partition(":")[2]

    @property
    def key_variable(self) -> str:
        """Returns the variable that holds the key.

        A provider's key goes only to that provider or to this machine. Many other servers speak
        the same API, and must not be sent it just because the shell has it.
        """
        usual = PROVIDERS.get(self.provider, "")
        if self.api_key_env or not (usual and self.base_url):
            return self.api_key_env or usual
        host = urlsplit(self.base_url).hostname or ""
        if _is_this_machine(host) or f".{host}".endswith(f".{_DOMAINS[usual]}"):
            return usual
        return f"KEY_FOR_{re.sub('[^A-Z0-9]', '_', host.upper())}"

    @property
    def free(self) -> bool:
        return self.unmetered or (self.price is not None and not any(dict(self.price).values()))

    @property
    def local(self) -> bool:
        """Says whether the model runs on the owner's own network.

        Ollama passes its cloud models on to a paid service.
        """
        if self.name.endswith("cloud"):
            return False
        if not self.base_url:
            return self.provider == "ollama"
        host = urlsplit(self.base_url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_private
        except ValueError:
            return host == "localhost" or host.endswith(".local")

    @property
    def needs_key(self) -> bool:
        """Says whether the model needs a key.

        A server of the owner's own choosing may do without one.
        """
        return bool(self.api_key_env) or not (
            self.base_url or self.plugin or self.provider == "ollama"
        )


class DefaultMind(MindSettings):
    fallback: MindSettings | None = None
    """The mind that takes a turn while another is down, and from 80% of the budget unless that
    other is free.
    """


def _cause(typed: object) -> object:
    if typed not in CAUSES:
        *others, last = (repr(cause.value) for cause in CAUSES)
        raise ValueError(f"should be {', '.join(others)} or {last}")
    return typed


class NamedMind(MindSettings):
    causes: tuple[Annotated[Queue, BeforeValidator(_cause)], ...] = ()
    """The causes whose turns this mind takes. No two minds may share a cause."""
