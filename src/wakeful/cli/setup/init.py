"""Defines the `init` command: five questions, and the files that follow from the answers."""

import math
import shutil
import sys
from collections.abc import Callable
from typing import TypeVar

import click
import tomlkit

from wakeful.cli.common import changing, show, the_agent, the_home, the_name
from wakeful.cli.main import where
from wakeful.cli.setup import local_server, presets, service
from wakeful.cli.setup.doctor import connections, models, show_finding
from wakeful.config.agents import MAIN
from wakeful.config.channels import TelegramSettings
from wakeful.config.minds import OLLAMA_CONTEXT, PROGRAMS
from wakeful.config.settings import Settings
from wakeful.config.settings_file import SettingsFile
from wakeful.config.values import parse_usd
from wakeful.domain.errors import BadInput
from wakeful.domain.text import usd
from wakeful.minds import hosts, price_list
from wakeful.minds.prices import find_pricing, has_fee
from wakeful.runtime.agent import Agent, check_known
from wakeful.runtime.process import lock
from wakeful.runtime.state import owners
from wakeful.sandbox import backends
from wakeful.store import keys
from wakeful.workspace import files
from wakeful.workspace.places import Workspace

T = TypeVar("T")

_MODELS = """Which model? For example:
  anthropic:claude-sonnet-4-6      openai:gpt-5.6-terra      openrouter:PROVIDER/MODEL
  ollama:llama3.2                  openai-chat:NAME (any OpenAI-compatible server)"""
_NO_SANDBOX = """\
Without one, the agent can read and change all that you can, Wakeful's secrets and limits included.
It is then shown nothing that others wrote, such as mail or alerts: those are relayed to you, or
go in digests. To run it that way, use --unconfined."""


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Ask nothing; keep what is set, or the defaults.")
@click.option(
    "--model",
    metavar="PROVIDER:NAME",
    help="The model, or claude-code or codex to use that program and its login.",
)
@click.option("--unconfined", is_flag=True, help="Run Claude Code or Codex with no sandbox.")
@click.option("--base-url", metavar="URL", help="The address of the model's server.")
@click.option("--budget", metavar="USD", help="The most to spend in a day.")
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Berlin.")
@click.option("--telegram", is_flag=True, help="Use the bot whose token is TELEGRAM_BOT_TOKEN.")
@click.option(
    "--preset",
    type=click.Choice(["worker", "companion", "none"]),
    help="What it does while you are away. A worker, the default at first, does the tasks in "
    "PLAN.md. A companion gets in touch, and follows up what you have mentioned.",
)
@where
def init(
    yes: bool,
    model: str | None,
    unconfined: bool,
    base_url: str | None,
    budget: str | None,
    timezone: str | None,
    telegram: bool,
    preset: str | None,
    starting: bool = False,
) -> None:
    """It asks a few questions, saves the answers, and tests the model with one small request. It is
    safe to run again: what you do not change stays as it is.

    It exits 0 once the settings are saved, even if a test fails. In a script, follow it with
    `wakeful doctor`, which exits 1 then.

    \b
    Examples:
      wakeful init
      wakeful init --yes --model anthropic:claude-sonnet-4-6 --budget 2
      wakeful init --yes --model ollama:llama3.2 --preset none
    """
    home = the_home()
    file, name = SettingsFile(home.settings_file), the_name()
    roster = file.roster
    check_known(name, roster)
    form = _Form(file, name)
    form.asking = not yes and sys.stdin.isatty()
    known = home.secrets(roster).get

    form.choose_model(model, base_url)
    form.set_price(known)
    form.settle_sandbox(unconfined)
    if form.settings.mind.model and not known(key := form.settings.mind.key_variable):
        form.ask_for_key(key)
    daily = f"{form.settings.budget.daily_usd:g}"
    form.answer("Most to spend a day, in USD", budget, daily, form.set_budget)
    form.answer("Time zone", timezone, form.settings.timezone, form.set_zone)
    bot = form.settings.channels.telegram
    if not bot and (telegram or (form.asking and click.confirm("Use Telegram?"))):
        form.put("channels.telegram.token_env", (bot := TelegramSettings()).token_env)
    if bot and not known(bot.token_env):
        form.ask_secret(bot.token_env, "Bot token (send /newbot to @BotFather to get one)")
    workspace = Workspace(home.workspace(name), home.root, ())
    new_home = not file.original
    works = not presets.has_worker_plan(workspace) and form.choose_work(preset, usual=new_home)
    form.add_drives("worker" if works else preset)

    home.create()
    for variable, value in form.secrets.items():
        home.secrets(roster).save(variable, value)
    if file.changed:
        files.replace(file.path, file.as_bytes())
    with changing(agent := the_agent(as_saved=True)) as tx:
        # Whoever has just answered questions is not away.
        tx.state.set(keys.OWNER_AT, tx.now)
    if works:
        presets.add_worker_plan(agent.workspace)
        show(f"While you are away it works from PLAN.md, {_idle_cost(agent.settings)}.")
    elif preset == "companion":
        show(f"Now and then it acts or gets in touch by itself, {_idle_cost(agent.settings)}.")
    elif presets.has_worker_plan(workspace):
        show(
            "It still works from PLAN.md while you are away. "
            "To end that, set budget.idle_share = 0 in wakeful.toml."
        )
    _conclude(agent, starting, form.asking)


def _idle_cost(settings: Settings) -> str:
    most = usd(settings.budget.daily_usd * settings.budget.idle_share)
    if settings.mind.unmetered:
        turns = math.ceil(settings.budget.background_turns_per_day * settings.budget.idle_share)
        return f"in at most {turns} turns a day"
    return "at no cost with this model" if settings.mind.free else f"for at most {most} a day"


def _conclude(agent: Agent, starting: bool, asking: bool) -> None:
    show(f"Settings: {agent.home.settings_file}\nThe agent's files: {agent.workspace.root}")
    failed_models = [finding for finding in models(agent) if not show_finding(finding)]
    faults = failed_models + [found for found in connections(agent) if not show_finding(found)]
    if faults:
        what = "a model failed its test, and cannot answer" if failed_models else "a test failed"
        show(f"The settings are saved, but {what}. See the line marked FIX above.")
    served = asking and service.offer(agent)
    if starting and not served:
        return
    with agent.store.write() as tx:
        codes = owners.pairing_codes(tx, agent.settings)
    for chat, code in codes.items():
        show(f"Once it runs, send the code {code} to your {chat.capitalize()} bot to pair.")
    which = "" if agent.name == MAIN else f" --agent {agent.name}"
    first = f"fix that, test it with `wakeful doctor{which}`, then " if faults else ""
    running = served or lock.running(agent.home)
    show(f"Next: {first}wakeful {f'chat{which}' if running else 'run'}")
    if starting:
        # The service is the daemon that `run` was about to become.
        click.get_current_context().exit()


class _Form:
    """Holds the settings as answered so far. Nothing is written until every answer is good."""

    def __init__(self, file: SettingsFile, name: str) -> None:
        self.file = file
        self.name = name
        self.secrets: dict[str, str] = {}
        self.asking = False

    @property
    def settings(self) -> Settings:
        return self.file.roster[self.name]

    def put(self, dotted: str, value: object) -> None:
        """Sets a key for this agent. A value of None removes it."""
        shared = dotted.split(".")
        own = ["agents", self.name, *shared]
        place = own if self.name != MAIN or self.file.has(own) else shared
        if value is not None:
            self.file.set(place, value)
        elif self.name != MAIN and self.file.has(shared):
            # `false` takes away what the agent would inherit.
            self.file.set(place, False)
        else:
            self.file.remove(place)

    def answer(self, question: str, given: str | None, default: str, use: Callable[[str], T]) -> T:
        if given is not None or not self.asking:
            return use(default if given is None else given)
        while True:
            try:
                return use(click.prompt(question, default, show_default=bool(default)).strip())
            except BadInput as error:
                show(str(error))

    def set_zone(self, name: str) -> None:
        if self.name == MAIN or name != self.settings.timezone:
            self.put("timezone", name)

    def set_budget(self, typed: str) -> None:
        if self.name == MAIN or parse_usd(typed) != self.settings.budget.daily_usd:
            self.put("budget.daily_usd", parse_usd(typed))

    def choose_work(self, preset: str | None, *, usual: bool) -> bool:
        works = preset == "worker" if preset else usual
        if self.asking and not preset:
            show("While you are away, it can check this machine, and follow GitHub and arXiv.")
            question = f"Should the agent work while you are away, {_idle_cost(self.settings)}?"
            works = click.confirm(question, usual)
        if works:
            for name, check in presets.WORKER_CHECKS.items():
                if name not in self.settings.checks:
                    self.put(f"checks.{name}", check)
            hosts = [*self.settings.fetch.hosts, *presets.WORKER_HOSTS]
            self.put("fetch.hosts", list(dict.fromkeys(hosts)))
        return works

    def add_drives(self, preset: str | None) -> None:
        """Adds the preset's drives. One that opposes another comes after it."""
        drives = presets.DRIVES.get(preset or "", {})
        for name, drive in sorted(drives.items(), key=lambda entry: "opposes" in entry[1]):
            if name not in self.settings.drives:
                self.put(f"drives.{name}", drive)

    def choose_model(self, model: str | None, base_url: str | None) -> None:
        before = self.settings.mind
        if self.asking and model is None:
            show(_MODELS)
            for kind in (kind for kind, program in PROGRAMS.items() if shutil.which(program)):
                show(f"  {kind} (found on this machine; it uses its own login)")
        present = str(before.kind) if before.unmetered else before.model or ""
        question = "Model" if present else "Model (or Enter for none yet)"
        self.answer(question, model, present, self._set_model)
        mind = self.settings.mind
        if not mind.model:
            return
        if mind.model != before.model and before.model:
            # What was set for another model would misprice this one, or send it the wrong key.
            stale = ["price", "context_tokens"]
            if mind.provider != before.provider:
                stale += ["base_url", "api_key_env"]
            for key in stale:
                self.put(f"mind.{key}", None)
        if base_url is not None or (mind.provider == "openai-chat" and mind.model != before.model):
            question = "Its server's URL, such as http://127.0.0.1:8080/v1"
            self.answer(question, base_url, self.settings.mind.base_url or "", self._set_url)
        mind = self.settings.mind
        moved = before.model and hosts.hostname(before) != hosts.hostname(mind)
        if moved and mind.price and not (mind.plugin or (before.local and mind.local)):
            # The price was that of the other host.
            self.put("mind.price", None)
        if moved and mind.api_key_env and not (mind.plugin or mind.local):
            # The new host must not be sent the key of the other.
            own = mind.model_copy(update={"api_key_env": None}).key_variable
            self.put("mind.api_key_env", own)
        self._correct_name()

    def _correct_name(self) -> None:
        mind = self.settings.mind
        meant = None if not self.asking or find_pricing(mind) else price_list.nearest(mind)
        if meant and click.confirm(
            f"{mind.model} is not a known model. Did you mean {meant}?", True
        ):
            self._set_model(meant)

    def _set_model(self, name: str) -> None:
        mind = self.settings.mind
        if name == mind.kind and mind.unmetered:
            return
        if name in PROGRAMS:
            for key in ("model", "price", "base_url", "api_key_env", "context_tokens"):
                self.put(f"mind.{key}", None)
            self._set_kind(name)
            return
        # What another agent leaves as it is, it goes on inheriting.
        if name and (self.name == MAIN or name != self.settings.mind.model):
            if not mind.external or mind.unmetered or mind.provider != name.partition(":")[0]:
                self._set_kind("api")
            self.put("mind.model", name)

    def _set_kind(self, kind: str) -> None:
        if self.settings.mind.command:
            # An acp or command mind is not valid without its command.
            self.put(
                "mind.kind",
                "claude-code" if self.settings.mind.provider == "anthropic" else "codex",
            )
            self.put("mind.command", None)
        self.put("mind.kind", kind)

    def settle_sandbox(self, unconfined: bool) -> None:
        mind = self.settings.mind
        if mind.external and not (mind.unconfined or unconfined) and (why := backends.trouble()):
            show(f"There is no sandbox here; {why}.\n{_NO_SANDBOX}")
            unconfined = self.asking and click.confirm("Run it without a sandbox?")
        if mind.external and unconfined:
            self.put("mind.unconfined", True)

    def _set_url(self, url: str) -> None:
        self.put("mind.base_url", url or None)

    def _is_free(self, key: str | None) -> bool:
        mind = self.settings.mind
        # A closed model on a local server comes through a proxy, and is paid for.
        if not mind.local or hosts.maker(mind) or hosts.is_routed(mind):
            return False
        if mind.provider == "ollama":
            return True
        is_proxy = local_server.seems_a_proxy(mind, key)
        if is_proxy:
            show("That server looks like a proxy, so its requests may cost money.")
        if not self.asking:
            return not is_proxy
        return click.confirm("Is the model free, with no paid service behind it?", not is_proxy)

    def set_price(self, known: Callable[[str], str | None]) -> None:
        mind = self.settings.mind
        if not mind.model or find_pricing(mind):
            return
        price = tomlkit.inline_table()
        if self._is_free(known(mind.key_variable)):
            price.update(input=0, output=0)
            show("The model looks local, so its price is zero. If it is not free, set mind.price.")
            if mind.provider == "ollama" and not mind.context_tokens:
                self.put("mind.context_tokens", OLLAMA_CONTEXT)
        elif self.asking:
            where = f" at {hosts.hostname(mind)}" if mind.base_url else ""
            for side in ("input", "output"):
                question = f"Its price{where} is unknown. USD per million {side} tokens"
                price[side] = self.answer(question, None, "", parse_usd)
            if has_fee(mind):
                question = "It searches the web. The most that this adds to a request, in USD"
                price["request"] = self.answer(question, None, "", parse_usd)
        if price:
            self.put("mind.price", price)

    def ask_for_key(self, variable: str) -> None:
        if not self.settings.mind.local or self.settings.mind.needs_key:
            self.ask_secret(variable, f"{variable} (kept in .env; Enter to add it later)")

    def ask_secret(self, variable: str, question: str) -> None:
        if self.asking:
            value = click.prompt(question, "", hide_input=True, show_default=False).strip()
            if value:
                self.secrets[variable] = value
