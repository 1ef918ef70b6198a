"""Defines the `status` command."""

import click

from wakeful.cli.common import for_this_agent, json_option, show, show_json, the_agent
from wakeful.cli.main import where
from wakeful.runtime.reports.status import json_form, text_form
from wakeful.runtime.reports.status.gather import status_from_outside


@click.command()
@json_option
@where
def status(as_json: bool) -> None:
    agent = the_agent()
    report = status_from_outside(agent)
    if as_json:
        show_json(json_form.as_json(report))
    else:
        show(for_this_agent(text_form.as_text(report, named=True), agent))
