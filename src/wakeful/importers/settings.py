"""Adds to wakeful.toml in memory. An addition that would make it invalid is left, with why."""

import os
import re
import tomllib
from collections.abc import Callable
from datetime import datetime
from typing import Any

import tomlkit

from wakeful.config.agents import MAIN
from wakeful.config.home import Home
from wakeful.config.minds import OLLAMA_CONTEXT, PROVIDERS, MindSettings
from wakeful.config.secrets import Secrets
from wakeful.config.settings_file import SettingsFile
from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line
from wakeful.importers import jobs
from wakeful.importers.found import Bot, Found, Job, Model, Report, Secret
from wakeful.importers.source import table
from wakeful.minds.prices import find_pricing

EARLIER = "an earlier import brought it, and it has been changed or removed since"
_BOT_TOKEN = "TELEGRAM_BOT_TOKEN"
# Without a key of its own, a server on this machine would be sent OPENAI_API_KEY or the like.
_NO_KEY = Secret("no-key-is-needed")
ChooseOwners = Callable[[list[int]], list[int]]
"""Picks the owners from several users whom a bot allowed. The first gets unasked messages."""


class SettingsDraft:
    def __init__(
        self, home: Home, agent: str, report: Report, done: set[str], choose: ChooseOwners
    ) -> None:
        self._choose = choose
        self.file = SettingsFile(home.settings_file)
        self.secrets: dict[str, str] = {}
        self._agent, self._report, self._done = agent, report, done
        self._stored = Secrets(home.env_file, {})

    def add(self, found: Found, skills: set[str], now: datetime) -> None:
        if found.zone:
            self._zone(found.zone)
        if found.model:
            self._model(found.model, found.peer)
        if found.bot:
            self._bot(found.bot, found.peer)
        names: set[str] = set()
        for job in found.jobs:
            name, number = jobs.slug(job), 1
            while name in names:
                name = f"{jobs.slug(job)}-{(number := number + 1)}"
            names.add(name)
            self._job(job, name, skills, now)

    def _own(self, *place: str) -> Any:
        """Returns what the agent has set there itself, and not inherited."""
        document = tomllib.loads(self.file.text)
        owners = [table(document, "agents").get(self._agent)]
        if self._agent == MAIN:
            owners.append(document)
        values = (table(owner, *place[:-1]).get(place[-1]) for owner in owners)
        return next((value for value in values if value is not None), None)

    def _put(self, what: str, place: list[str], value: Any, key: str = "") -> bool:
        key, present = key or ".".join(place), self._own(*place)
        if present == value:
            self._report.same.append(what)
            return False
        try:
            if key in self._done:
                raise BadInput(EARLIER)
            if present:
                raise BadInput(f"{'.'.join(place)} is set here already, and stays")
            if self._agent != MAIN:
                place = ["agents", self._agent, *place]
            self.file.set(place, value)
        except BadInput as error:
            self._report.left.append((what, str(error)))
            return False
        self._done.add(key)
        self._report.brought.append(what)
        return True

    def _zone(self, zone: str) -> None:
        what, settings = f"time zone {zone}", self.file.roster[self._agent]
        if settings.jobs and settings.timezone != zone and "timezone" not in self._done:
            self._report.left.append((what, "it would move the jobs that are here already"))
        elif not settings.jobs or self._own("timezone"):
            self._put(what, ["timezone"], zone)

    def _variable(self, secret: Secret, usual: str) -> str:
        """Returns a variable that holds this secret or nothing, so that no value is replaced."""
        if not secret.value:
            return secret.variable or usual
        name, number = usual, 1
        while {self._stored.get(name), os.environ.get(name)} - {None, "", secret.value}:
            name = f"{usual}_{(number := number + 1)}"
        return name

    def _key_variable(self, key: Secret, mind: MindSettings, peer: str) -> str:
        """Returns a variable for a model's key that holds no other server's, now or later."""
        if not mind.base_url:
            return self._variable(key, mind.key_variable)
        present = self._own("mind") or {}
        if present.get("base_url") == mind.base_url and present.get("api_key_env"):
            return str(present["api_key_env"])
        taken = {*PROVIDERS.values(), *re.findall(r"\w+", self.file.text)}
        if key.variable and not key.value and key.variable not in taken:
            return key.variable
        name = usual = f"{peer.upper()}_API_KEY"
        number = 1
        while name in taken or {self._stored.get(name), os.environ.get(name)} - {
            None,
            "",
            key.value,
        }:
            name = f"{usual}_{(number := number + 1)}"
        return name

    def _keep(self, secret: Secret, variable: str, what: str) -> None:
        if self._stored.get(variable):
            return
        if re.fullmatch(r"[^\s'\"#]\S*", secret.value):
            self.secrets[variable] = secret.value
            self._report.brought.append(f"{what}, as {variable} in .env")
        elif not os.environ.get(variable):
            self._report.left.append((what, f"none was found; add {variable}=... to .env"))

    def _model(self, model: Model, peer: str) -> None:
        if model.provider == "claude-code":
            self._put("Claude Code, with its own login", ["mind"], {"kind": "claude-code"})
            return
        mind = _mind(model)
        what = f"model {mind['model']}"
        try:
            settings = MindSettings.model_validate(mind)
        except ValueError:
            why = "its provider or its address is not valid here; see `wakeful init`"
            self._report.left.append((what, why))
            return
        key = model.key
        if key == Secret() and settings.local and settings.provider != "ollama":
            key = _NO_KEY
        keyed = key != Secret() or not settings.local
        if keyed and (variable := self._key_variable(key, settings, peer)) != settings.key_variable:
            mind["api_key_env"] = variable
        if settings.local and not find_pricing(settings):
            mind["price"] = tomlkit.inline_table().add("input", 0).add("output", 0)
            if settings.provider == "ollama":
                mind["context_tokens"] = OLLAMA_CONTEXT
        if self._agent != MAIN:
            inherited = table(tomllib.loads(self.file.text), "mind").keys() - mind.keys()
            theirs = {"price", "base_url", "api_key_env", "context_tokens", "plugin"}
            mind |= dict.fromkeys(sorted(inherited & theirs), False)
        if not self._put(what, ["mind"], mind):
            return
        if keyed:
            self._keep(key, variable, "a stand-in key" if key is _NO_KEY else "the model's key")
        if mind.get("price"):
            self._report.notes.append("The model looks local, so mind.price is zero.")
        elif not find_pricing(settings):
            self._report.notes.append("The model's price is unknown; it waits for mind.price.")

    def _bot(self, bot: Bot, peer: str) -> None:
        allowed: dict[int, None] = {}
        for entry in bot.allowed:
            if user := re.fullmatch(r"(?i)(?:telegram:|tg:)?([1-9]\d{0,17})(?:\|.*)?", entry):
                allowed[int(user[1])] = None
            else:
                self._report.left.append((f"Telegram user {entry}", "an owner is one user's id"))
        owners = self._owners(list(allowed))
        usual = _BOT_TOKEN
        if self._agent != MAIN and self._stored.get(_BOT_TOKEN) != bot.token.value:
            usual += f"_{self._agent.upper().replace('-', '_')}"
        variable = self._variable(bot.token, usual)
        value = {"token_env": variable, "owners": owners}
        if bot.url:
            value["api_url"] = bot.url
        who = f"owned by {', '.join(map(str, owners))}" if owners else "still to be paired"
        if self._put(f"Telegram, {who}", ["channels", "telegram"], value):
            self._keep(bot.token, variable, "the bot's token")
            note = f"Only one program can poll a Telegram bot: stop {peer} before Wakeful runs."
            self._report.notes.append(note)
            if others := [str(user) for user in allowed if user not in owners]:
                self._report.notes.append(
                    f"{peer} also answered the Telegram users {', '.join(others)}. An owner can "
                    "give any order, so they were not made owners. To add some, list them in "
                    "`owners` under [channels.telegram], after your own id."
                )

    def _owners(self, allowed: list[int]) -> list[int]:
        """To be allowed to chat is less than to own, so of several users only the chosen own."""
        if len(allowed) < 2:
            return allowed
        if present := self._own("channels", "telegram"):
            return [user for user in present.get("owners", []) if user in allowed]
        return [] if "channels.telegram" in self._done else self._choose(allowed)

    def _job(self, job: Job, name: str, skills: set[str], now: datetime) -> None:
        try:
            value, remark = jobs.as_table(job, self.file.roster[self._agent].zone, skills, now)
        except (BadInput, ValueError, OverflowError) as error:
            self._report.left.append((f"job {one_line(job.name, 60) or name}", str(error)))
            return
        when = value.get("cron") or value.get("at") or f"every {value['every']}"
        if self._put(f"job {name} ({when})", ["jobs", name], value, f"job {job.id or name}"):
            if remark:
                self._report.notes.append(f"Job {name}: {remark}.")
            if job.extras:
                self._report.left.append((f"{', '.join(job.extras)} of job {name}", "not mapped"))


def _mind(model: Model) -> dict[str, Any]:
    """Returns the table for [mind], which is not valid if Wakeful cannot reach the provider."""
    provider, name, url = model.provider, model.name, model.url.rstrip("/")
    if provider == "anthropic":
        url = url.removesuffix("/v1")
    elif provider == "ollama" and url:
        url = url.removesuffix("/v1") + "/v1"
    return {"kind": "api", "model": f"{provider}:{name}"} | ({"base_url": url} if url else {})
