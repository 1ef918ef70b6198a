"""Decides who may use the dashboard, and under which names.

A link holds a code that works once. The page trades it for a key, which it keeps in its origin's
storage and sends as a header. A cookie would also go to every other port of localhost.
"""

import hmac
from collections.abc import Mapping
from hashlib import sha256
from secrets import token_urlsafe
from urllib.parse import urlencode, urlsplit

from starlette.requests import Request

from wakeful.channels.webhooks import auth
from wakeful.config.agents import MAIN
from wakeful.config.secrets import CONTROL_TOKEN
from wakeful.config.settings import ServerSettings
from wakeful.runtime.agent import Agent
from wakeful.store import keys
from wakeful.store.transaction import Tx

CODE_SECONDS = 600
_KEY_SECONDS = 30 * 86400
_MOST = 50
_Hashes = keys.Key[Mapping[str, float]]
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def sign_in_url(agent: Agent, port: int) -> str:
    """Returns a link that signs one browser on this machine in, and shows this agent."""
    host = agent.settings.server.host
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return link(agent, f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")


def link(agent: Agent, origin: str) -> str:
    code = token_urlsafe(18)
    with agent.store.write() as tx:
        _add(tx, keys.SIGN_IN_CODES, _hashed(code), CODE_SECONDS)
    which = "" if agent.name == MAIN else f"?{urlencode({'agent': agent.name})}"
    # A fragment is never sent, so no proxy logs it.
    return f"{origin}/{which}#code={code}"


def sign_in(agent: Agent, request: Request) -> str | None:
    """Returns a new key, for a link's code or for the control token."""
    code = _hashed(_bearer(request))
    with agent.store.read() as tx:
        if code not in _valid(tx, keys.SIGN_IN_CODES) and not _has_token(agent, request):
            return None
    key = token_urlsafe(32)
    with agent.store.write() as tx:
        _remove(tx, keys.SIGN_IN_CODES, code)
        _add(tx, keys.SIGN_IN_KEYS, _bound(agent, key), _KEY_SECONDS)
    return key


def sign_out(agent: Agent, request: Request) -> None:
    with agent.store.write() as tx:
        _remove(tx, keys.SIGN_IN_KEYS, _bound(agent, _bearer(request)))


def sign_out_all(agent: Agent) -> None:
    with agent.store.write() as tx:
        for name in (keys.SIGN_IN_CODES, keys.SIGN_IN_KEYS):
            _save(tx, name, {})


def is_owner(agent: Agent, request: Request) -> bool:
    if _has_token(agent, request):
        return True
    with agent.store.read() as tx:
        return _bound(agent, _bearer(request)) in _valid(tx, keys.SIGN_IN_KEYS)


def is_own_site(server: ServerSettings, request: Request) -> bool:
    """Checks the host and origin. A stranger can point a name of their own at this machine."""
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    public = urlsplit(server.public_url or "")
    reached = (request.scope.get("server") or [None])[0]
    try:
        name = urlsplit(f"//{host}").hostname
    except ValueError:
        return False
    known = bool(name) and name in (*_LOOPBACK, server.host.lower(), reached, public.hostname)
    own = server.public_url if host == public.netloc else f"http://{host}"
    return known and origin in (None, own, server.public_url)


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def _has_token(agent: Agent, request: Request) -> bool:
    token = agent.secrets.get(CONTROL_TOKEN)
    return bool(token and auth.bearer(request.headers, token))


def _hashed(code: str) -> str:
    return sha256(code.encode()).hexdigest()


def _bound(agent: Agent, key: str) -> str:
    """Hashes a key with the control token, so that a new token signs every browser out."""
    token = agent.secrets.get(CONTROL_TOKEN) or ""
    return hmac.new(token.encode(), key.encode(), sha256).hexdigest()


def _valid(tx: Tx, name: _Hashes) -> dict[str, float]:
    stored = tx.of_channel("dashboard").get(name)
    return {hashed: until for hashed, until in stored.items() if tx.now < until}


def _save(tx: Tx, name: _Hashes, hashes: dict[str, float]) -> None:
    tx.of_channel("dashboard").set(name, dict(list(hashes.items())[-_MOST:]))


def _add(tx: Tx, name: _Hashes, hashed: str, seconds: float) -> None:
    _save(tx, name, _valid(tx, name) | {hashed: tx.now + seconds})


def _remove(tx: Tx, name: _Hashes, hashed: str) -> None:
    _save(tx, name, {one: until for one, until in _valid(tx, name).items() if one != hashed})
