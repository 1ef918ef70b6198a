"""Authenticates a webhook's request, and reads it by its kind."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs

from wakeful.channels.webhooks import alertmanager, auth, github
from wakeful.channels.webhooks.payload import Fields, fingerprint, name, parse, pick
from wakeful.config.channels import WebhookSettings
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Level

_LEVELS = [level.value for level in Level]


def authentic(
    hook: WebhookSettings, secret: str, headers: Mapping[str, str], body: bytes, now: float
) -> bool:
    if hook.kind == "github":
        return auth.github(headers, body, secret)
    return auth.bearer(headers, secret) or auth.standard(headers, body, secret, now)


def read(
    hook: WebhookSettings, source: str, headers: Mapping[str, str], body: bytes
) -> list[Fields]:
    if hook.kind == "github":
        return [_github(headers, body)]
    payload = parse(body)
    if hook.kind == "alertmanager":
        return alertmanager.events(payload)
    delivery = headers.get("webhook-id")
    items = payload if isinstance(payload, list) else [payload]
    return [_any(source, item, delivery and f"{delivery}:{n}") for n, item in enumerate(items)]


def _github(headers: Mapping[str, str], body: bytes) -> Fields:
    if not (kind := headers.get("x-github-event")):
        raise BadInput("the header X-GitHub-Event is missing")
    if body.startswith(b"payload="):
        body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
    payload = parse(body)
    delivery = headers.get("x-github-delivery") or fingerprint(payload)
    return github.event(kind, payload) | {"id": name(delivery)}


def _any(source: str, item: Any, delivery: str | None) -> Fields:
    fields: Fields = {
        "type": name(pick(item, "type", "event").strip() or source),
        "text": pick(item, "text", "message", "title", "summary", "description"),
        "data": item,
    }
    if pick(item, "level") in _LEVELS:
        fields["level"] = item["level"]
    if key := pick(item, "key"):
        fields["key"] = name(key)
    # An `id` in any JSON may name the thing rather than the event, so the content counts too.
    if given := delivery or (pick(item, "id") and f"{pick(item, 'id')}:{fingerprint(item)}"):
        fields["id"] = name(given)
    if isinstance(item, dict) and fields["text"]:
        fields["data"] = {k: v for k, v in item.items() if v != fields["text"]}
    return fields
