"""What is known of a channel, kept in the store so that any process can report it."""

from dataclasses import asdict, dataclass

from wakeful.store.transaction import Tx


@dataclass(frozen=True)
class Health:
    address: str | None = None
    polled_at: float | None = None
    error: str | None = None


def health(tx: Tx, channel: str) -> Health:
    return Health(**(tx.state.get(f"channel:{channel}") or {}))


def save_health(tx: Tx, channel: str, state: Health) -> None:
    tx.state.set(f"channel:{channel}", asdict(state))
