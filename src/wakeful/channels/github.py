"""Polls one GitHub repository, and gives each item the form that its webhook would have."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from wakeful.channels.channel import Batch, Channel, ChannelError, Incoming, needed, skipped
from wakeful.channels.registry import Supplies
from wakeful.channels.webhooks import github
from wakeful.channels.webhooks.payload import fingerprint, pick
from wakeful.config.channel_kind import ChannelTable
from wakeful.config.fields import Url, Variable, shaped
from wakeful.domain.events import Arrival
from wakeful.plumbing.web import parse_retry_after
from wakeful.policy.triage import says_resolved

if TYPE_CHECKING:
    import httpx2

NAME = "github"
Json = dict[str, Any]
Delivery = tuple[str, str, Json]
"""This holds an id, and a webhook's event name and payload."""
_SECONDS = 30
_MOST_PAGES = 30
# An item can appear in a list a while after its time.
_OVERLAP_SECONDS = 600
_NEWEST = {"sort": "updated", "direction": "desc"}
Repository = Annotated[str, shaped(r"[\w.-]+/[\w.-]+", "OWNER/NAME")]


class GitHubSettings(ChannelTable):
    repos: Annotated[tuple[Repository, ...], Field(min_length=1)]
    token_env: Variable = "GITHUB_TOKEN"
    teams: tuple[str, ...] = ()
    api_url: Url = "https://api.github.com"


class GitHub(Channel):
    name = NAME

    def __init__(self, repo: str, settings: GitHubSettings, supplies: Supplies) -> None:
        self._repo = repo
        self._settings = settings
        self._token = supplies.secrets.get(settings.token_env)
        self._client = supplies.client()
        self._clock = supplies.clock
        self._me = ""
        self._lists: dict[str, tuple[Json, str, Callable[[Json], Delivery | None]]] = {
            "actions/runs": ({}, "updated_at", self._run),
            "issues/events": ({}, "created_at", self._request),
            "issues": (_NEWEST | {"state": "all"}, "updated_at", self._opening),
            "issues/comments": (_NEWEST, "updated_at", self._comment),
            "pulls/comments": (_NEWEST, "updated_at", self._comment),
        }

    async def _get(self, path: str, query: Json, etag: str | None = None) -> "httpx2.Response":
        import httpx2

        variable = self._settings.token_env
        headers = {
            "Authorization": f"Bearer {needed(self._token, variable)}",
            "Accept": "application/vnd.github+json",
            "User-Agent": "Wakeful",
        } | ({"If-None-Match": etag} if etag else {})
        try:
            response = await self._client.get(
                f"{self._settings.api_url}/{path}",
                params=query,
                headers=headers,
                timeout=_SECONDS,
                follow_redirects=True,
            )
        except httpx2.HTTPError as error:
            raise ChannelError(f"it cannot be reached ({type(error).__name__})") from None
        if (status := response.status_code) in (200, 304):
            return response
        wait = parse_retry_after(response.headers.get("retry-after"))
        if not wait and response.headers.get("x-ratelimit-remaining") == "0":
            wait = max(1, float(response.headers["x-ratelimit-reset"]) - self._clock())
        if wait or status == 429:
            raise ChannelError("its rate limit is reached", retry_after=wait or 60)
        reads = "check the name, and that the token may read its Actions, Issues and Pull requests"
        fix = {401: f"check {variable} in .env", 403: reads, 404: reads}.get(status)
        raise ChannelError(f"{path}: HTTP {status}" + (f"; {fix}" if fix else ""))

    async def connect(self, commands: Mapping[str, str]) -> str:
        self._me = (await self._get("user", {})).json()["login"]
        # The daemon, which alone offers commands, goes on with the lists that it may read.
        if not commands:
            for path in self._lists:
                await self._get(f"repos/{self._repo}/{path}", {"per_page": 1})
        return f"@{self._me}"

    async def receive(self, cursor: Json | None, *, wait: bool) -> Batch:
        moved, items, failed = dict(cursor or {}), [], None
        for path in self._lists:
            try:
                new, moved[path] = await self._new_items(path, moved.get(path))
                items += new
            except ChannelError as error:
                failed = error
                if error.retry_after:
                    break
        return Batch(items, moved, error=failed)

    async def _new_items(self, path: str, cursor: Json | None) -> tuple[list[Incoming], Json]:
        query, stamp, deliver = self._lists[path]
        url, query = f"repos/{self._repo}/{path}", query | {"per_page": 100}
        response = await self._get(url, query, cursor["etag"] if cursor else None)
        now = parsedate_to_datetime(response.headers["date"]).timestamp()
        if cursor and response.status_code == 304:
            return [], cursor
        since = max(cursor["since"], now - _OVERLAP_SECONDS) if cursor else now
        moved = {"etag": response.headers.get("etag"), "since": since}
        if not cursor:
            # The first poll only finds the place to start from.
            return [], moved
        found: list[Json] = []
        for page in range(2, _MOST_PAGES + 2):
            listed = response.json()
            listed = listed["workflow_runs"] if isinstance(listed, dict) else listed
            fresh = [one for one in listed if _time(one, stamp) >= cursor["since"]]
            # An old issue or comment that was only touched is no news.
            if "sort" in query:
                found += [one for one in fresh if _time(one, "created_at") >= cursor["since"]]
            else:
                found += fresh
            if not fresh or fresh[-1] is not listed[-1] or "next" not in response.links:
                break
            response = await self._get(url, query | {"page": page})
        ordered = sorted(found, key=lambda one: (_time(one, stamp), pick(one, "id").zfill(20)))
        return list(filter(None, (self._incoming(deliver, one) for one in ordered))), moved

    def _incoming(self, deliver: Callable[[Json], Delivery | None], item: Json) -> Incoming | None:
        try:
            if not (delivery := deliver(item)):
                return None
        except (LookupError, TypeError, AttributeError):
            return skipped(NAME, fingerprint(ascii(item)), "its shape is unknown")
        id, kind, payload = delivery
        fields = github.event(kind, {"repository": {"full_name": self._repo}} | payload)
        level, resolved = fields.pop("level"), says_resolved(fields["type"], None)
        where: Json = {"channel": NAME, "source": NAME, "id": f"{self._repo}:{id}"}
        return Incoming(Arrival(resolved=resolved, **where, **fields), level)

    def _run(self, run: Json) -> Delivery | None:
        if run["status"] != "completed":
            return None
        return f"run:{run['id']}:{run.get('run_attempt')}", "workflow_run", {"workflow_run": run}

    def _request(self, event: Json) -> Delivery | None:
        mine = pick(event, "requested_reviewer.login") == self._me
        ours = pick(event, "requested_team.slug") in self._settings.teams
        if event["event"] != "review_requested" or not (mine or ours):
            return None
        payload = {"action": "review_requested", "pull_request": event["issue"]}
        payload["sender"] = event.get("review_requester") or event["actor"]
        return f"event:{event['id']}", "pull_request", event | payload | {"issue": None}

    def _mentions(self, item: Json) -> bool:
        teams = (f"{self._repo.partition('/')[0]}/{team}" for team in self._settings.teams)
        names = "|".join(map(re.escape, [self._me, *teams]))
        found = re.search(rf"(?<![\w@])@({names})(?![\w/-])", item.get("body") or "", re.I)
        return bool(found) and pick(item, "user.login") != self._me

    def _opening(self, issue: Json) -> Delivery | None:
        if not self._mentions(issue):
            return None
        kind, name = ("pull_request",) * 2 if "pull_request" in issue else ("issues", "issue")
        payload = {"action": "opened", name: issue, "sender": issue["user"]}
        return f"opened:{issue['number']}", kind, payload

    def _comment(self, comment: Json) -> Delivery | None:
        if not self._mentions(comment):
            return None
        on_code = "pull_request_url" in comment
        kind = "pull_request_review_comment" if on_code else "issue_comment"
        number = comment["pull_request_url" if on_code else "issue_url"].rpartition("/")[2]
        payload = {"action": "created", "comment": comment, "sender": comment["user"]}
        return f"{kind}:{comment['id']}", kind, payload | {"issue": {"number": number}}


def _time(item: Json, name: str) -> float:
    """Returns the time in the item's named field.

    An item without its time counts as new, and is then known by its id.
    """
    try:
        return datetime.fromisoformat(item[name]).timestamp()
    except (LookupError, TypeError, ValueError):
        return float("inf")
