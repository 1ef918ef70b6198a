"""Defines the `dashboard` command."""

import sys
import webbrowser

import click

from wakeful.cli.common import show, the_agent
from wakeful.cli.main import where
from wakeful.domain.errors import BadInput, WakefulError
from wakeful.domain.text import span
from wakeful.runtime.process import lock, worker_reports
from wakeful.store import keys
from wakeful.web import access


@click.command()
@click.option("--no-open", is_flag=True, help="Only print the link.")
@click.option("--public", is_flag=True, help="Print a link at server.public_url, as for a phone.")
@click.option("--sign-out", is_flag=True, help="Sign every browser out.")
@where
def dashboard(no_open: bool, public: bool, sign_out: bool) -> None:
    """It prints a link that signs one browser in, once. Wakeful has to be running."""
    agent = the_agent()
    if sign_out:
        access.sign_out_all(agent)
        show("Every browser is signed out.")
        return
    origin = agent.settings.server.public_url
    if public and not origin:
        raise BadInput("set public_url under [server] to the address of your proxy or tunnel")
    with agent.store.read() as tx:
        port = tx.common.get(keys.PORT)
    if living := worker_reports.living(agent.home, tx.now):
        here = [one for one in living if one.name == worker_reports.name_for(one.port)]
        port = (here or living)[0].port
    if not port or not lock.running(agent.home):
        fix = f"start it with `wakeful {agent.starter}`"
        raise WakefulError(f"the dashboard needs Wakeful to be running; {fix}")
    url = access.link(agent, origin) if public and origin else access.sign_in_url(agent, port)
    show(url)
    show(f"That link works once, within {span(access.CODE_SECONDS)}.", aside=True)
    if not (no_open or public):
        open_in_browser(url)


def open_in_browser(url: str) -> None:
    if not sys.stdout.isatty():
        return
    try:
        browser = webbrowser.get()
    except webbrowser.Error:
        return
    # On a server the default is a text browser, which cannot run the page.
    if type(browser) not in (webbrowser.GenericBrowser, webbrowser.Elinks):
        browser.open(url)
