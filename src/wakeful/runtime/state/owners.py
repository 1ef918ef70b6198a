"""Who the owners are, and how the first one is paired."""

import secrets
from collections.abc import Mapping

from wakeful.config.channels import CHATS
from wakeful.config.settings import Settings
from wakeful.domain.events import TERMINAL, Arrival
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace.audience import owners as owners

_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"


def clashes(tx: Tx, name: str, roster: Mapping[str, Settings]) -> list[str]:
    """Returns a warning for each other agent that has the same bot and an owner in common.

    The settings cannot list an owner for two agents on one bot, but one may have paired.
    """
    bot, own = roster[name].channels.telegram, set(owners(tx, roster[name], "telegram"))
    return [
        f"An owner also owns {other} on this bot, and reaches only one of the two; give one of "
        "them a token_env of its own."
        for other, settings in roster.items()
        if other != name and bot and (theirs := settings.channels.telegram)
        if theirs.token_env == bot.token_env
        and own & set(owners(tx.peek(other), settings, "telegram"))
    ]


def is_owner(tx: Tx, settings: Settings, arrival: Arrival) -> bool:
    return arrival.channel == TERMINAL or arrival.sender in owners(tx, settings, arrival.channel)


def pairing_code(tx: Tx, settings: Settings, channel: str) -> str | None:
    """Returns the code that makes its sender the owner, while the channel has none.

    It needs a write transaction.
    """
    if (
        channel not in CHATS
        or channel not in settings.channels.owners
        or owners(tx, settings, channel)
    ):
        return None
    if not tx.state.get(key := keys.PAIRING_CODE.of(channel)):
        tx.state.set(key, "".join(secrets.choice(_ALPHABET) for _ in range(8)))
    return tx.state.get(key)


def pairing_codes(tx: Tx, settings: Settings) -> dict[str, str]:
    return {chat: code for chat in CHATS if (code := pairing_code(tx, settings, chat))}


def holds_code(tx: Tx, settings: Settings, arrival: Arrival) -> bool:
    return not arrival.shared and is_code(arrival, pairing_code(tx, settings, arrival.channel))


def is_code(arrival: Arrival, code: str | None) -> bool:
    """Says whether a private message is this pairing code."""
    if arrival.shared or code is None:
        return False
    typed = arrival.text.removeprefix("/start").strip(" \n`*_").upper()
    return secrets.compare_digest(typed.encode(), code.encode())


def pair(tx: Tx, settings: Settings, arrival: Arrival) -> bool:
    """Makes the sender the owner if the message holds the code, and says whether it did."""
    if not holds_code(tx, settings, arrival):
        return False
    tx.state.set(keys.PAIRED.of(arrival.channel), [str(arrival.sender)])
    tx.state.clear(keys.PAIRING_CODE.of(arrival.channel))
    return True
