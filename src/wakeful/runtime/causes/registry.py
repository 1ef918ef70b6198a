"""Finds each cause's module by the name of its queue."""

from importlib import import_module

from wakeful.domain.causes import CAUSES, Queue
from wakeful.runtime.agent import Agent
from wakeful.runtime.causes.cause import Cause

_CLASSES: dict[Queue, type[Cause]] = {
    queue: import_module(f"{__package__}.{queue}").CAUSE for queue in CAUSES
}


def cause_of(agent: Agent, queue: Queue) -> Cause:
    return _CLASSES[queue](agent, queue)
