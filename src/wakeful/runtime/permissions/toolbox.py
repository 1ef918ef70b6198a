"""Which tools a turn has, and which tool runs an approved action."""

from wakeful.config.settings import Settings
from wakeful.domain.approvals import Action
from wakeful.runtime import mail_tools
from wakeful.runtime.permissions import opening
from wakeful.tools import catalogue, mcp_tools
from wakeful.tools.mcp import Listings
from wakeful.tools.tool import Tool


def tools_for(settings: Settings, listings: Listings) -> dict[str, Tool]:
    """Returns a turn's tools by name. `Servers.list_missing` fills in the listings."""
    own = {
        tool.name: tool for tool in (*catalogue.TOOLS, *mail_tools.TOOLS) if tool.offered(settings)
    }
    return own | mcp_tools.offered(settings.mcp, listings, own, settings.mind.context_tokens)


def tool_of(action: Action) -> Tool:
    """Returns the tool that describes and runs a stored action, whether or not it is offered."""
    tools = (*catalogue.TOOLS, *mail_tools.TOOLS, mcp_tools.ANY_TOOL, opening.TOOL)
    return {tool.action_name or tool.name: tool for tool in tools}[action["tool"]]
