"""Errors whose text is meant for the owner."""

from collections.abc import Collection


class WakefulError(Exception):
    """Something failed; the message says what, and how to put it right."""


class BadInput(WakefulError):
    """A wrong call, setting or event. Nothing was changed."""


class TooLarge(BadInput):
    """Input past a stated limit."""


class StoreError(WakefulError):
    """The store cannot be read or written. Only after `StoreUnreachable` may it have committed."""


class StoreLocked(StoreError):
    """Another process holds a lock that a writer needs."""

    def __init__(self, message: str, seconds: float = 0, locks: Collection[str] = ()) -> None:
        super().__init__(message)
        self.seconds = seconds
        """For how long every writer in this process has found it taken."""
        self.locks = locks
        """Those that it needed in mid-transaction, for `Store.unlocked` to await."""


class Superseded(StoreError):
    """Another worker of the fleet has taken this work over, and the task is about to be ended."""


class StoreUnreachable(StoreError):
    """The database's server does not answer. A commit that was under way may have happened."""


class NotJson(BadInput):
    def __init__(self, problem: object) -> None:
        super().__init__(f"the body is not JSON: {problem}")
