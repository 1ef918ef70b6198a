"""Builds the configured channels. Each is imported only when it is used."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from wakeful.channels.channel import Channel
from wakeful.config.secrets import Secrets
from wakeful.config.settings import ChannelSettings

if TYPE_CHECKING:
    import httpx2


def accounts(
    settings: ChannelSettings, secrets: Secrets, client: "Callable[[], httpx2.AsyncClient]"
) -> dict[Hashable, Callable[[], Channel]]:
    """How to build each channel, by its account. Agents with one account share one connection."""
    if not (bot := settings.telegram):
        return {}
    token = secrets.get(bot.token_env)

    def build() -> Channel:
        from wakeful.channels.telegram.bot import Telegram

        return Telegram(bot, token, client())

    return {(bot.api_url, token, token or bot.token_env): build}
