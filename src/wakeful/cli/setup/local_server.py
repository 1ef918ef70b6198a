"""Looks for signs that a server on the owner's network passes requests on to a paid one."""

from typing import Any

from wakeful.config.minds import MindSettings
from wakeful.minds import hosts

_SECONDS = 3
# LiteLLM says "openai" of every model. Servers that run a model themselves give their own name.
_PAID_OWNERS = ("openai", "anthropic", "google", "xai", "azure", "bedrock")


def seems_a_proxy(mind: MindSettings, key: str | None) -> bool:
    """Reads the server's list of models, which costs nothing."""
    import httpx2

    base = hosts.server(mind).rstrip("/")
    url = f"{base}/v1/models" if mind.provider == "anthropic" else f"{base}/models"
    try:
        headers = {"Authorization": f"Bearer {key or 'none'}"}
        response = httpx2.get(url, headers=headers, timeout=_SECONDS, trust_env=False)
        # A server that wants a key, and has been given none that fits, may be guarding money.
        if response.status_code in (401, 403):
            return True
        return any(_is_paid(mind, model) for model in response.json()["data"])
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError):
        return False


def _is_paid(mind: MindSettings, model: Any) -> bool:
    listed = mind.model_copy(update={"model": f"{mind.provider}:{model['id']}"})
    return bool(
        hosts.maker(listed) or model.get("pricing") or model.get("owned_by") in _PAID_OWNERS
    )
