"""Defines the commands that teach the learner, and show what it has learned."""

from dataclasses import asdict

import click

from wakeful.cli.common import changing, json_option, show, show_json, the_agent
from wakeful.cli.main import where
from wakeful.runtime.controls import teaching
from wakeful.runtime.reports import learned as report


@click.command()
@click.argument("which", metavar="[ID]", nargs=-1)
@where
def more(which: tuple[str, ...]) -> None:
    """ID is an event's id, or the number of a line in the last digest. With no ID, it is the last
    event that you were told about. `wakeful less ID` says the opposite.

    \b
    Examples:
      wakeful more
      wakeful more 2
    """
    with changing(agent := the_agent()) as tx:
        answer = teaching.more(tx, agent, " ".join(which))
    show(answer)


@click.command()
@click.argument("which", metavar="[ID]", nargs=-1)
@where
def less(which: tuple[str, ...]) -> None:
    """ID is an event's id, or the number of a line in the last digest. With no ID, it is the last
    event that you were told about. `wakeful more ID` says the opposite.

    \b
    Examples:
      wakeful less
      wakeful less 2
    """
    with changing(agent := the_agent()) as tx:
        answer = teaching.less(tx, agent, " ".join(which))
    show(answer)


@click.command()
@click.option("--reset", is_flag=True, help="Forget all of it, also what `more` and `less` taught.")
@json_option
@where
def learned(reset: bool, as_json: bool) -> None:
    agent = the_agent()
    if reset:
        with changing(agent) as tx:
            answer = teaching.reset(tx)
    with agent.store.read() as tx:
        if as_json:
            show_json(asdict(report.learned(tx, agent)))
        else:
            show(answer if reset else report.as_text(tx, agent))
