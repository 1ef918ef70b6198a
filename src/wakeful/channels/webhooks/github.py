"""Turns GitHub's payloads into readable events."""

from functools import partial
from typing import Any

from wakeful.channels.webhooks.payload import Fields, lines, name, pick
from wakeful.domain.events import Level

_FAILED = ("failure", "error", "timed_out", "startup_failure")
# Each of these also arrives as a workflow run or a deployment's status.
_PROGRESS = ("ping", "check_run", "check_suite", "workflow_job", "status", "deployment")
_ASKS = ("review_requested", "assigned")
_SUBJECTS = ("pull_request", "issue", "discussion", "release", "alert", "security_advisory")


def event(kind: str, payload: Any) -> Fields:
    """Returns the fields of the event for a payload.

    Only what has one present state gets a key: a later comment must not replace an earlier.
    """
    get = partial(pick, payload)
    repository = get("repository.full_name", "organization.login")
    if kind == "deployment_status":
        state = get("deployment_status.state")
        place = get("deployment_status.environment", "deployment.environment")
        text = lines(
            f"{repository}: deployment of {get('deployment.ref')} to {place}: {state}",
            get("deployment_status.description"),
            get("deployment_status.log_url", "deployment_status.target_url"),
        )
        return _run("deploy", state, Level.URGENT, f"{repository}/deploy/{place}", text)
    if kind == "workflow_run":
        state = get("workflow_run.conclusion", "workflow_run.status")
        flow, branch = get("workflow_run.name"), get("workflow_run.head_branch")
        text = lines(f"{repository}: {flow} on {branch}: {state}", get("workflow_run.html_url"))
        # A fork can have a branch of the same name.
        origin = get("workflow_run.head_repository.full_name") or repository
        return _run("ci", state, Level.NORMAL, f"{origin}/ci/{flow}/{branch}", text)

    action = get("action")
    normal = action in _ASKS or (action == "opened" and kind in ("issues", "pull_request"))
    level = Level.LOG if kind in _PROGRESS else Level.NORMAL if normal else Level.DIGEST
    fields = {
        "type": name(".".join(filter(None, ["github", kind, action]))),
        "text": _text(kind, payload, repository),
        "level": level,
    }
    number = get("pull_request.number", "issue.number")
    if kind in ("issues", "pull_request") and number:
        whom = get("requested_reviewer.login", "requested_team.name", "assignee.login")
        request = f"/{action}/{whom}" if action in _ASKS else ""
        fields["key"] = name(f"{repository}#{number}{request}")
    return fields


def _run(what: str, state: str, failure: Level, key: str, text: str) -> Fields:
    if state in _FAILED:
        ending, level = "failed", failure
    elif state == "success":
        ending, level = "succeeded", Level.DIGEST
    else:
        ending, level = "progress", Level.LOG
    return {"type": f"{what}.{ending}", "text": text, "key": name(key), "level": level}


def _text(kind: str, payload: Any, repository: str) -> str:
    get = partial(pick, payload)

    def subject(*fields: str) -> str:
        return get(*(f"{thing}.{field}" for thing in _SUBJECTS for field in fields))

    number = subject("number")
    title = subject("title", "tag_name", "summary", "security_advisory.summary") or get("ref")
    head = " ".join(filter(None, [repository + (f"#{number}" if number else ""), title]))
    merged = "merged" if get("pull_request.merged") == "True" else ""
    did = " ".join(filter(None, [kind, merged or get("action"), get("review.state")]))
    return lines(
        f"{head} ({' by '.join(filter(None, [did, get('sender.login')]))})".strip(),
        get("comment.body", "review.body", "head_commit.message") or subject("body"),
        get("comment.html_url", "review.html_url", "compare") or subject("html_url"),
    )
