"""The command that shows what a turn would see."""

import asyncio
import json
from dataclasses import asdict

import click

from wakeful.cli.common import json_option, show, show_json, show_table, the_agent
from wakeful.cli.main import where
from wakeful.config.minds import MindSettings
from wakeful.domain.events import TERMINAL
from wakeful.domain.text import tokens
from wakeful.domain.turns import Briefing, ToolSpec
from wakeful.runtime.agent import Agent
from wakeful.runtime.causes.message import next_turn
from wakeful.runtime.permissions.toolbox import shown_with, tools_for
from wakeful.runtime.state import minds
from wakeful.runtime.turns import briefing_log
from wakeful.runtime.turns.briefing import prepare
from wakeful.tools.mcp import Servers


async def _tools_of(agent: Agent, mind: MindSettings, shown: Briefing) -> list[ToolSpec]:
    """Returns the tools that a turn would get. It starts the MCP servers to ask for theirs."""
    servers = Servers(agent.settings.mcp, agent.secrets, agent.home.root)
    try:
        await servers.list_missing(agent.listings, agent.store.clock())
    finally:
        await servers.close()
    return shown_with(shown, tools_for(agent.settings, agent.listings, mind), agent.settings)


@click.command()
@click.option("--full", is_flag=True, help="Print its text too.")
@json_option
@where
def briefing(full: bool, as_json: bool) -> None:
    """It shows the briefing for your next message, in the conversation where you last wrote. The
    numbers of tokens are estimates.
    """
    agent = the_agent()
    with agent.store.read() as tx:
        conversation = tx.inbox.last_private_conversation() or TERMINAL
        turn = next_turn(conversation, tx.now)
        mind = minds.fitted(tx, agent.settings.mind)
        shown, has_tools = prepare(tx, agent, turn, mind)
    tools = asyncio.run(_tools_of(agent, mind, shown)) if has_tools else []
    parts = [("tools", sum(tokens(json.dumps(asdict(tool))) for tool in tools)), *shown.parts]
    if as_json:
        left_out = [{"part": name, "tokens": 0, "left_out": True} for name in shown.left_out]
        show_json([{"part": name, "tokens": n, "left_out": False} for name, n in parts] + left_out)
        return
    if full:
        show(briefing_log.as_text(shown) + "\n\n")
    show_table(["PART", "TOKENS"], [*map(list, parts), ["total", sum(n for _, n in parts)]], "")
    for name in shown.left_out:
        show(f"Left out: {name}")
