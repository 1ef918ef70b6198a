"""Lists the commands of the terminal, from click, and those of the chats, from their table."""

import inspect
from collections.abc import Iterator

import click

from scripts.references.markdown import table
from wakeful.cli.main import GROUPS, wakeful
from wakeful.runtime.controls import table as chat

_EVERYWHERE = ("home", "agent", "help")


def _options(context: click.Context) -> Iterator[tuple[str, str]]:
    for option in context.command.params:
        is_own = isinstance(option, click.Option) and option.name not in _EVERYWHERE
        if is_own and (record := option.get_help_record(context)):
            yield f"`{record[0]}`", record[1]


def _paragraphs(text: str) -> Iterator[str]:
    for paragraph in text.split("\n\n"):
        # click prints a paragraph that starts with \b as it is written.
        if paragraph.lstrip().startswith("\b"):
            yield f"```text\n{inspect.cleandoc(paragraph.replace(chr(8), ''))}\n```"
        elif paragraph.strip():
            yield " ".join(paragraph.split())


def _command(name: str, parent: click.Context) -> Iterator[str]:
    command = parent.command.get_command(parent, name)
    if command.hidden:
        return
    context = click.Context(command, parent, name)
    path = " ".join(["wakeful", *_names(context)])
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    yield f"### `{path}`"
    if arguments and not (isinstance(command, click.Group) and len(arguments) == 1):
        yield f"`{path} {' '.join(arguments)}`"
    yield from _paragraphs(f"{command.help or ''}\n\n{command.epilog or ''}")
    if options := list(_options(context)):
        yield table(("Option", "Meaning"), options)
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            yield from _command(inner, context)


def _names(context: click.Context) -> list[str]:
    return [*_names(context.parent), context.info_name] if context.parent else []


def blocks() -> Iterator[str]:
    yield "## Commands in a chat"
    yield "You can type these in any chat with the agent. None of them needs a model."
    for title, names in chat.GROUPS.items():
        yield table(("Command", title), [(f"`/{name}`", chat.MENU[name]) for name in names])
    top = click.Context(wakeful, info_name="wakeful")
    for title, names in GROUPS.items():
        yield f"## {title}"
        for name in names:
            yield from _command(name, top)
