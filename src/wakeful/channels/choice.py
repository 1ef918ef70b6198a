"""Opens the configured channels. Each is imported only when it is used."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from wakeful.channels.channel import Channel
from wakeful.config.secrets import Secrets
from wakeful.config.settings import ChannelSettings


@asynccontextmanager
async def open_channels(
    settings: ChannelSettings, secrets: Secrets
) -> AsyncIterator[list[Channel]]:
    channels: list[Channel] = []
    async with AsyncExitStack() as stack:
        if telegram := settings.telegram:
            import httpx2

            from wakeful.channels.telegram.bot import Telegram

            client = await stack.enter_async_context(httpx2.AsyncClient())
            channels.append(Telegram(telegram, secrets.get(telegram.token_env), client))
        yield channels
