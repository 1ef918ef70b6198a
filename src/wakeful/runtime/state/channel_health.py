"""What is known of a channel, kept in the store so that any process can report it."""

from dataclasses import asdict, dataclass

from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx


@dataclass(frozen=True)
class Health:
    address: str | None = None
    polled_at: float | None = None
    error: str | None = None
    failing_since: float | None = None
    due_at: float | None = None
    """By when it will have been polled again, if all is well."""


def health(tx: Tx, name: str) -> Health:
    return Health(**(tx.of_channel(name).get("health") or {}))


def save_health(tx: Tx, name: str, state: Health) -> None:
    tx.of_channel(name).set("health", asdict(state))


def of_calendar(agent: Agent) -> str:
    return f"calendar:{agent.name}"
