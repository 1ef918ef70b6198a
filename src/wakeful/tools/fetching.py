"""The tool that reads a page from the web."""

import asyncio

from pydantic import BaseModel

from wakeful.checks import parts, reading
from wakeful.domain.errors import BadInput
from wakeful.domain.text import quote
from wakeful.plumbing.web import is_listed
from wakeful.policy.permissions import Act
from wakeful.tools.reading import window
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import documents

_SECONDS = 30
_READABLE = ("text/", "json", "xml", "javascript")


class Fetch(BaseModel):
    url: str
    select: str = ""
    offset: int = 0


async def _fetch(scope: Scope, wanted: Fetch) -> Result:
    hosts = scope.settings.fetch.hosts + scope.grant.hosts
    if wanted.url in scope.links:
        scope.require(Act.FETCH_LINK_FROM_INPUT)
    elif is_listed(wanted.url, hosts):
        scope.require(Act.FETCH_LISTED_HOST)
    else:
        scope.require(Act.FETCH_OTHER_URL)
    response = await scope.prober.web.get(wanted.url, hosts, _SECONDS)
    if not response.ok:
        raise BadInput(f"its server answered HTTP {response.status}")
    kind, text = response.type.lower(), response.text
    if documents.is_document(response.data):
        text = await documents.text_of(response.data)
    elif kind and not any(word in kind for word in _READABLE):
        raise BadInput("it is not text")
    elif "html" in kind and not wanted.select:
        # Given bytes, the parser goes by the page's own <meta charset>.
        page = text if "charset" in kind else response.data
        text = await asyncio.to_thread(reading.readable, page, wanted.url)
    elif "json" in kind and wanted.select:
        text = "\n\n".join(parts.json_text(text, path) for path in wanted.select.split(","))
    elif "xml" in kind or wanted.select:
        text = await asyncio.to_thread(parts.html_text, text, wanted.select or None)
    text, note = window(scope.redact(text), wanted.offset, scope.room)
    # A page can echo its query, and so hand back a link that the turn made up.
    original = not scope.turn.exposed or wanted.url in scope.links
    return Result(quote(text) + note, exposes=True, original=original)


FETCH = Tool(
    "fetch", "Get a URL's text. `select` is CSS, or JSON paths: items.*.name", Fetch, _fetch
)
