"""Says in a status which workers a fleet has, and what is wrong with them."""

from collections.abc import Iterator, Sequence
from typing import Any

from wakeful.domain.text import count, span
from wakeful.runtime.process.worker_reports import WorkerReport


def problems(workers: Sequence[WorkerReport], now: float) -> Iterator[str]:
    """Yields each trouble once. A worker that is gone is none, since the others take over."""
    troubles = (one.trouble for one in workers if one.is_living(now))
    for trouble in dict.fromkeys(filter(None, troubles)):
        yield f"Work waits, because {trouble}"


def stuck(workers: Sequence[WorkerReport], now: float) -> str | None:
    """Returns the trouble, if it keeps every worker from taking work."""
    living = [one for one in workers if one.is_living(now)]
    return living[0].trouble if living and all(one.trouble for one in living) else None


def as_lines(workers: Sequence[WorkerReport], now: float) -> Iterator[str]:
    for one in workers:
        if one.is_living(now):
            work = f"{count(one.agents, 'agent')} and {count(one.listeners, 'channel')}"
            yield f"Worker {one.name}: {'in trouble, with' if one.trouble else 'serving'} {work}"
        else:
            yield f"Worker {one.name}: silent for {span(now - one.at)}"


def as_json(workers: Sequence[WorkerReport], now: float) -> list[dict[str, Any]]:
    return [
        {
            "name": one.name,
            "port": one.port,
            "running": one.is_living(now),
            "seen_seconds_ago": round(now - one.at, 1),
            "agents": one.agents,
            "listeners": one.listeners,
            "problem": one.trouble,
        }
        for one in workers
    ]
