"""The names of the locks that a writer can hold, besides those of agents, which are their names.

SQLite has one lock, which stands for all of these. On PostgreSQL each is a lock of its own.
"""

from collections.abc import Iterable

EVERYTHING = "/everything"
"""Keeps every other writer out."""
BUDGET = "/budget"
"""The total budget, which a reservation reads and then spends."""
MARKS = "/marks"
COMMON = "*"
"""The values in `tx.common`. It is also the owner that their rows name."""


def in_order(names: Iterable[str]) -> list[str]:
    """Returns locks in the order in which to wait for them, so that no two writers deadlock."""
    return sorted(names, key=lambda name: (name != EVERYTHING, name.startswith(("/", "*")), name))


def of_channel(account: str) -> str:
    """Returns the lock of the values in `tx.of_channel`, and the owner that their rows name."""
    return f"*{account}"
