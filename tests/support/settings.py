"""Writes a home whose model and bot are the stand-ins."""

import tomlkit

from tests.support.telegram import OWNER, TOKEN

KEY = "sk-made-up-model-key"


def write_home(home, url, *, telegram=True, secrets=None, **tables):
    """Each of `tables` is laid over the usual one; a value of None removes its key."""
    settings = {
        "timezone": "Europe/Berlin",
        "mind": {
            "kind": "api",
            "model": "openai-chat:test",
            "base_url": f"{url}/v1",
            "api_key_env": "MODEL_KEY",
            "price": {"input": 1, "output": 5},
        },
        "server": {"port": 0},
    }
    if telegram:
        bot = {"owners": [OWNER], "api_url": url} | (telegram if telegram is not True else {})
        settings["channels"] = {"telegram": bot}
    for name, value in tables.items():
        if isinstance(value, dict):
            value = {k: v for k, v in (settings.get(name, {}) | value).items() if v is not None}
        settings[name] = value
    home.mkdir(parents=True, exist_ok=True)
    kept = {name: value for name, value in settings.items() if value is not None}
    (home / "wakeful.toml").write_text(tomlkit.dumps(kept))
    if not (home / ".env").exists():
        values = {"TELEGRAM_BOT_TOKEN": TOKEN, "MODEL_KEY": KEY} | (secrets or {})
        (home / ".env").write_text("".join(f"{name}={value}\n" for name, value in values.items()))
