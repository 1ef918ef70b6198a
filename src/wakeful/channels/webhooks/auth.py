"""Checks whether a webhook's request comes from someone who knows its secret."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Mapping

_TOLERANCE_SECONDS = 300


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.strip().encode(), wanted.encode())


def bearer(headers: Mapping[str, str], secret: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and _same(given, secret)


def github(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return _same(headers.get("x-hub-signature-256", ""), f"sha256={signature}")


def standard(headers: Mapping[str, str], body: bytes, secret: str, now: float) -> bool:
    """Checks a Standard Webhooks signature.

    The header may list several, as it does while a key is replaced.
    """
    stamp = headers.get("webhook-timestamp", "")
    try:
        key = b64decode(secret.removeprefix("whsec_") + "==")
        if not key or abs(now - int(stamp)) > _TOLERANCE_SECONDS:
            return False
    except (ValueError, OverflowError):
        return False
    signed = f"{headers.get('webhook-id', '')}.{stamp}.".encode() + body
    wanted = "v1," + b64encode(hmac.digest(key, signed, "sha256")).decode()
    return any(_same(given, wanted) for given in headers.get("webhook-signature", "").split())
