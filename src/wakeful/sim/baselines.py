"""Two simpler loops on the same input, with the same script, model time, price and cache.

Neither is shown any history, has a budget, or runs jobs or a plan, which flatters their cost.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wakeful.domain.text import BYTES_PER_TOKEN
from wakeful.minds.prices import Pricing
from wakeful.policy import polling
from wakeful.sim.cache import Cache
from wakeful.sim.mind import OUTPUT_TOKENS
from wakeful.sim.outcome import MISSED_AFTER, SimResult

_TICK = 300
_DEBOUNCE, _MAX_WAIT = 15, 30


@dataclass(frozen=True)
class Input:
    at: float
    size: int
    sender: str | None = None
    urgent: bool = False
    worth: bool = False


@dataclass(frozen=True)
class Model:
    seconds: float
    pricing: Pricing
    standing_bytes: int
    name: str = ""


def _wake(
    outcome: SimResult, model: Model, cache: Cache, waiting: deque[Input], now: float
) -> float:
    """Takes all that has come, and returns when it is done."""
    taken = []
    while waiting and waiting[0].at <= now:
        taken.append(waiting.popleft())
    tells = any(one.worth or one.urgent for one in taken)
    tokens = (model.standing_bytes + sum(one.size for one in taken)) // BYTES_PER_TOKEN
    outcome.turns += 1
    # Telling the owner takes a second request.
    requests = 2 if tells else 1
    outcome.requests += requests
    for step in range(requests):
        standing = cache.use([" " * model.standing_bytes], {0: "1h"}, now + step * model.seconds)
        usage = replace(standing, input_tokens=tokens, output_tokens=OUTPUT_TOKENS)
        outcome.usd += model.pricing(usage)
        outcome.input_tokens += tokens
        outcome.cached_tokens += usage.cache_read_tokens
    if tells:
        outcome.interruptions += 1
    spoken = now + model.seconds
    messages = [one for one in taken if one.sender is not None]
    outcome.messages += len(messages)
    outcome.answered += len(messages)
    outcome.late += sum(spoken - one.at > MISSED_AFTER for one in messages)
    outcome.waits += [spoken - at for at in {one.sender: one.at for one in messages}.values()]
    outcome.urgent += [spoken - one.at for one in taken if one.urgent]
    return spoken + model.seconds if tells else spoken


def fixed(inputs: Sequence[Input], model: Model, start: float, end: float) -> SimResult:
    """Wakes the model every five minutes, whatever there is."""
    outcome, waiting, now = SimResult(), deque(inputs), start + _TICK
    cache = Cache(model.name)
    while now <= end or waiting:
        now = max(now + _TICK, _wake(outcome, model, cache, waiting, now))
    return outcome


def adaptive(inputs: Sequence[Input], model: Model, start: float) -> SimResult:
    """Looks without a model, and wakes it only for input, after a debounce.

    It then rests 1, 5 or 15 minutes: after a message, other input or none. A message ends a rest.
    """
    outcome, waiting, now = SimResult(), deque(inputs), start
    cache = Cache(model.name)
    messages = deque(one.at for one in inputs if one.sender is not None)
    while waiting:
        rest = polling.IDLE
        if waiting[0].at <= now:
            opened, now = now, now + _DEBOUNCE
            for one in waiting:
                if one.at > now:
                    break
                now = min(max(now, one.at + _DEBOUNCE), opened + _MAX_WAIT)
            rest = polling.TALKING if messages and messages[0] <= now else polling.WORKING
            while messages and messages[0] <= now:
                messages.popleft()
            now = _wake(outcome, model, cache, waiting, now)
        now = min(now + rest, max(now, messages[0])) if messages else now + rest
    return outcome
