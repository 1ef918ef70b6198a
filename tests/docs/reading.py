"""Finds the links, examples and commands in a Markdown page, and says what is wrong with them."""

import re
import textwrap
from collections import Counter
from urllib.parse import unquote

import click

from wakeful.cli.main import wakeful
from wakeful.config.load import parse_agents
from wakeful.domain.errors import BadInput
from wakeful.runtime.controls.table import IN_CHAT
from wakeful.tools.manual import anchor_of

BLOCK = re.compile(r"^ *(`{3,})(\w*)[^\n]*\n(.*?)^ *\1$", re.M | re.S)
SPAN = re.compile(r"`([^`]+)`")
# A command starts a line, or follows a prompt, an operator, a path, cron's fields or `docker exec`.
CALL = re.compile(r"(?:^|[$|;&*] |\$\(|bin/|to/|\bwakeful )wakeful +([^\n]*)", re.M)
NOT_OURS = {
    *("tmp", "run", "mnt", "media", "srv", "etc", "proc", "data", "usr", "home", "dev", "opt"),
    *("healthz", "metrics", "v1"),
    # Telegram's BotFather and Slack have these.
    *("newbot", "setprivacy", "invite", "wakeful"),
    # This word stands for any command.
    "command",
}
ONLY_IN_THE_TERMINAL = {"quit"}
HELP = wakeful.context_settings["help_option_names"]


def prose(text):
    return BLOCK.sub("", text)


def code(text):
    """Returns each block and each span. A line that a backslash continues is joined."""
    blocks = [textwrap.dedent(body).replace("\\\n", " ") for _, _, body in BLOCK.findall(text)]
    return blocks + [" ".join(span.split()) for span in SPAN.findall(prose(text))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page.read_text()), re.M)
    counts = Counter(map(anchor_of, headings))
    return {f"{name}-{n}" if n else name for name, times in counts.items() for n in range(times)}


def links(page):
    """Returns the targets of a page's links and pictures, but for those to other sites."""
    text = SPAN.sub("", prose(page.read_text()))
    found = re.findall(r"\]\(([^)\s]+)|^\[[^]]+\]: +(\S+)|(?:src|href)=\"([^\"]+)", text, re.M)
    return [link for link in map("".join, found) if not re.match(r"[a-z]+:", link)]


def resolves(link, page):
    name, _, anchor = unquote(link).partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


def broken_links(page):
    return [link for link in links(page) if not resolves(link, page)]


def wrong_settings(page):
    wrong = []
    for _, language, body in BLOCK.findall(page.read_text()):
        # A plugin's pyproject.toml is TOML too.
        if language == "toml" and not body.lstrip().startswith("[project"):
            try:
                parse_agents(body)
            except BadInput as error:
                wrong.append(str(error))
    return wrong


def _unknown_word(call):
    """Returns the first command or option in a call that does not exist."""
    call = re.sub(r"\"[^\"]*\"|'[^']*'", "TEXT", call)
    words = re.split(r" (?:--|\|\|?|&&|#|[<>]+)(?: |$)|[;)]", call)[0].replace("\\|", "|").split()
    commands, is_value = [wakeful], False
    for word in (word.strip("[],") for word in words):
        if re.match(r"--?[a-z]", word):
            options = {
                name: option
                for command in commands
                for option in command.get_params(click.Context(command, help_option_names=HELP))
                for name in (*option.opts, *option.secondary_opts)
            }
            names = [name.partition("=")[0] for name in word.split("|") if name[:1] == "-"]
            if not options.keys() >= set(names):
                return word
            is_value = not options[names[0]].is_flag and "=" not in word
        elif is_value:
            is_value = False
        elif re.fullmatch(r"[a-z][a-z|-]*", word) and _are_groups(commands):
            context = click.Context(commands[0], resilient_parsing=True)
            commands = [commands[0].get_command(context, name) for name in word.split("|")]
            if None in commands:
                return word
    return None


def _are_groups(commands):
    return len(commands) == 1 and isinstance(commands[0], click.Group)


def unknown_commands(page):
    calls = [call for piece in code(page.read_text()) for call in CALL.findall(piece)]
    return [f"{word} in: wakeful {call}" for call in calls if (word := _unknown_word(call))]


def unknown_chat_commands(page):
    typed = re.compile(r"(?:^|^> |^\w+: +)/([a-z]\w*)(?= |$)", re.M)
    names = {name for piece in code(page.read_text()) for name in typed.findall(piece)}
    return sorted(names - IN_CHAT.keys() - ONLY_IN_THE_TERMINAL - NOT_OURS)
