"""The names of the locks that a writer can hold, besides those of agents, which are their names.

SQLite has one lock, which stands for all of these. On PostgreSQL each is a lock of its own, and a
writer that must wait in mid-transaction takes agents' locks first, in order of name.
"""

EVERYTHING = "/everything"
"""Keeps every other writer out."""
BUDGET = "/budget"
"""The total budget, which a reservation reads and then spends."""
MARKS = "/marks"
COMMON = "*"
"""The values in `tx.common`. It is also the owner that their rows name."""


def of_channel(account: str) -> str:
    """Returns the lock of the values in `tx.of_channel`, and the owner that their rows name."""
    return f"*{account}"
