"""Polls one GitHub repository, and gives each item the form that its webhook would have."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import partial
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
_Deliver = Callable[[Json], Delivery | None]
_SECONDS = 30
_MOST_PAGES = 30
# Each takes a request of its own, and a token gets 5,000 an hour.
_MOST_REVIEWED = 300
# An item can appear in a list a while after its time.
_OVERLAP_SECONDS = 600
_NEWEST = {"sort": "updated", "direction": "desc"}
Repository = Annotated[str, shaped(r"[\w.-]+/[\w.-]+", "OWNER/NAME")]


class GitHubSettings(ChannelTable):
    repos: Annotated[tuple[Repository, ...], Field(min_length=1)]
    """The repositories, each as `"OWNER/NAME"`."""
    token_env: Variable = "GITHUB_TOKEN"
    """The variable that holds your GitHub token."""
    teams: tuple[str, ...] = ()
    """Your teams, whose review requests and mentions count as yours."""
    api_url: Url = "https://api.github.com"
    """The address of GitHub's API."""


class _Refused(ChannelError):
    def __init__(self, text: str, status: int) -> None:
        super().__init__(text)
        self.status = status


@dataclass(frozen=True)
class _Changes:
    """What has changed in a list since its cursor, oldest first, and the next cursor."""

    items: list[Json]
    cursor: Json


class GitHub(Channel):
    name = NAME

    def __init__(self, repo: str, settings: GitHubSettings, supplies: Supplies) -> None:
        self._repo = repo
        self._settings = settings
        self._token = supplies.secrets.get(settings.token_env)
        self._client = supplies.client()
        self._clock = supplies.clock
        self._me = ""
        self._lists: dict[str, tuple[Json, str, _Deliver]] = {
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
        raise _Refused(f"{path}: HTTP {status}" + (f"; {fix}" if fix else ""), status)

    async def connect(self, commands: Mapping[str, str]) -> str:
        self._me = (await self._get("user", {})).json()["login"]
        # The daemon, which alone offers commands, goes on with the lists that it may read.
        if not commands:
            for path in self._lists:
                await self._get(f"repos/{self._repo}/{path}", {"per_page": 1})
        return f"@{self._me}"

    async def receive(self, cursor: Json | None, *, wait: bool) -> Batch:
        moved, failed = dict(cursor or {}), None
        items: list[Incoming] = []
        for path, (_, _, deliver) in self._lists.items():
            try:
                changes = await self._changes(path, before := moved.get(path))
                if before:
                    items += self._news(path, deliver, changes.items, before)
                    if path == "issues":
                        await self._add_reviews(changes.items, before["since"], items)
                moved[path] = changes.cursor
            except ChannelError as error:
                failed = error
                if error.retry_after:
                    break
        return Batch(items, moved, error=failed)

    async def _changes(self, path: str, cursor: Json | None) -> _Changes:
        query, stamp, _ = self._lists[path]
        url, query = f"repos/{self._repo}/{path}", query | {"per_page": 100}
        response = await self._get(url, query, cursor["etag"] if cursor else None)
        now = parsedate_to_datetime(response.headers["date"]).timestamp()
        if cursor and response.status_code == 304:
            return _Changes([], cursor)
        etag = response.headers.get("etag")
        if not cursor:
            # The first poll only finds the place to start from.
            return _Changes([], {"etag": etag, "since": now, "began": now})
        found: list[Json] = []
        for page in range(2, _MOST_PAGES + 2):
            listed = _listed(response)
            fresh = [one for one in listed if _time(one, stamp) >= cursor["since"]]
            found += fresh
            if not fresh or fresh[-1] is not listed[-1] or "next" not in response.links:
                break
            response = await self._get(url, query | {"page": page})
        found.sort(key=lambda one: (_time(one, stamp), pick(one, "id").zfill(20)))
        since = max(cursor["since"], now - _OVERLAP_SECONDS)
        return _Changes(found, {"etag": etag, "since": since, "began": _began(cursor)})

    def _news(
        self, path: str, deliver: _Deliver, changed: list[Json], cursor: Json
    ) -> list[Incoming]:
        # What is from before the first poll and was only touched is no news. A later one may have
        # been a draft, or have gained its mention since; if not, it is known by its id.
        if "sort" in self._lists[path][0]:
            changed = [one for one in changed if _time(one, "created_at") >= _began(cursor)]
        return self._all_incoming(deliver, changed)

    async def _add_reviews(self, issues: list[Json], since: float, items: list[Incoming]) -> None:
        """Adds the mentions in new reviews, which are listed only by their pull request.

        What it has added stays if it fails.
        """
        pulls = [one for one in issues if pick(one, "number") and "pull_request" in one]
        if (over := len(pulls) - _MOST_REVIEWED) > 0:
            why = f"too much changed in {self._repo} to read the reviews of {over} pull requests"
            items.append(skipped(NAME, f"{self._repo}:reviews:{since}", why))
        failed = None
        for pull in pulls[-_MOST_REVIEWED:]:
            try:
                items += await self._reviews(pull, since)
            except _Refused as error:
                if error.status in (401, 403):
                    raise
                if error.status >= 500:
                    failed = error
                else:
                    named = f"{self._repo}#{pull['number']}"
                    why = f"the reviews of {named} cannot be read (HTTP {error.status})"
                    items.append(skipped(NAME, f"{named}:reviews", why))
        if failed:
            raise failed

    async def _reviews(self, pull: Json, since: float) -> list[Incoming]:
        path = f"repos/{self._repo}/pulls/{pull['number']}/reviews"
        found: list[Incoming] = []
        for review in await self._whole_list(path):
            # One that is still a draft has no time.
            if not pick(review, "submitted_at") or _time(review, "submitted_at") < since:
                continue
            if pick(review, "user.login") != self._me:
                comments = await self._whole_list(f"{path}/{pick(review, 'id')}/comments")
                found += self._all_incoming(partial(self._review, pull), [review])
                found += self._all_incoming(self._comment, comments)
        return found

    async def _whole_list(self, path: str) -> list[Json]:
        found: list[Json] = []
        for page in range(1, _MOST_PAGES + 1):
            response = await self._get(path, {"per_page": 100, "page": page})
            found += _listed(response)
            if "next" not in response.links:
                break
        return found

    def _all_incoming(self, deliver: _Deliver, items: list[Json]) -> list[Incoming]:
        return list(filter(None, (self._incoming(deliver, one) for one in items)))

    def _incoming(self, deliver: _Deliver, item: Json) -> Incoming | None:
        try:
            if not (delivery := deliver(item)):
                return None
            id, kind, payload = delivery
            payload = {"repository": {"full_name": self._repo}} | payload
            fields = github.event(kind, payload, self._me)
        except (LookupError, TypeError, AttributeError, ValueError):
            why = f"its shape is unknown: {pick(item, 'html_url') or ascii(item)[:300]}"
            return skipped(NAME, fingerprint(ascii(item)), why)
        level, former_key = fields.pop("level"), fields.pop("former_key", None)
        where: Json = {"channel": NAME, "source": NAME, "id": f"{self._repo}:{id}"}
        arrival = Arrival(resolved=says_resolved(fields["type"], None), **where, **fields)
        return Incoming(arrival, level, former_key=former_key)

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

    def _review(self, pull: Json, review: Json) -> Delivery | None:
        if not self._mentions(review):
            return None
        payload = {"action": "submitted", "review": review, "sender": review["user"]}
        return f"review:{review['id']}", "pull_request_review", payload | {"pull_request": pull}

    def _comment(self, comment: Json) -> Delivery | None:
        if not self._mentions(comment):
            return None
        on_code = "pull_request_url" in comment
        kind = "pull_request_review_comment" if on_code else "issue_comment"
        number = comment["pull_request_url" if on_code else "issue_url"].rpartition("/")[2]
        payload = {"action": "created", "comment": comment, "sender": comment["user"]}
        return f"{kind}:{comment['id']}", kind, payload | {"issue": {"number": number}}


def _began(cursor: Json) -> float:
    return float(cursor.get("began") or cursor["since"])


def _listed(response: "httpx2.Response") -> list[Json]:
    try:
        listed = response.json()
        return list(listed["workflow_runs"] if isinstance(listed, dict) else listed)
    except (LookupError, TypeError, ValueError):
        raise ChannelError("it answered with something that is no list") from None


def _time(item: Json, name: str) -> float:
    """Returns the time in the item's named field.

    An item without its time counts as new, and is then known by its id.
    """
    try:
        return datetime.fromisoformat(item[name]).timestamp()
    except (LookupError, TypeError, ValueError):
        return float("inf")
