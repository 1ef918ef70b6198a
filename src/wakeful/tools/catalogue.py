"""Every tool, by name."""

from wakeful.tools.reading import READ, SEARCH
from wakeful.tools.records import EVENTS, HISTORY
from wakeful.tools.reporting import FINISH, NOTIFY, SAVE_PROGRESS
from wakeful.tools.writing import EDIT, WRITE

TOOLS = {
    tool.name: tool
    for tool in (READ, SEARCH, WRITE, EDIT, EVENTS, HISTORY, NOTIFY, SAVE_PROGRESS, FINISH)
}
