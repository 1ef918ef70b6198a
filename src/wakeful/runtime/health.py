"""What is known of a channel, kept in the store so that any process can report it."""

from dataclasses import asdict, dataclass

from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx


@dataclass(frozen=True)
class Health:
    address: str | None = None
    polled_at: float | None = None
    error: str | None = None


def health(tx: Tx, name: str) -> Health:
    return Health(**(tx.common.get(f"health:{name}") or {}))


def save_health(tx: Tx, name: str, state: Health) -> None:
    tx.common.set(f"health:{name}", asdict(state))


def of_bot(agent: Agent) -> str:
    """Agents that share a bot share its health."""
    bot = agent.settings.channels.telegram
    return f"telegram:{bot.token_env}" if bot else ""


def of_calendar(agent: Agent) -> str:
    return f"calendar:{agent.name}"
