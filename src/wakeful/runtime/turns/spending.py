"""The one path to a model: reserve the worst case, send, then settle."""

import asyncio
import logging
import math
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from wakeful.config.minds import MindSettings
from wakeful.domain.causes import Share
from wakeful.domain.errors import StoreError, StoreLocked, Superseded
from wakeful.domain.reasons import Reason
from wakeful.domain.turns import Turn, Usage
from wakeful.minds.loader import PricedMind
from wakeful.minds.meter.usage import believable
from wakeful.minds.mind import Billing, MindError, Rates, Send, SpendingRefused
from wakeful.minds.prices import Pricing, worst_case
from wakeful.minds.shrinking import LEAST_CONTEXT
from wakeful.policy.budget import Money, affordable_output
from wakeful.policy.retry import STORE_RETRY_SECONDS
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import minds, situation
from wakeful.store.databases import locks
from wakeful.store.transaction import Tx

log = logging.getLogger(__name__)
T = TypeVar("T")
# A host can exceed a reservation, by ignoring the output limit or with tools of its own. A bill
# beyond both of these is a fault in its report, though.
_ABSURD_USD = 100
_ABSURD_TIMES_RESERVED = 100
_WAIT_FOR_OTHER_WORKERS = 600
_LOOK_SECONDS = 0.5


OpenRequest = asyncio.Future[tuple[Any, Usage]]


class OpenRequests:
    """The model requests under way in one process. They can outlive their turns."""

    def __init__(self) -> None:
        self._whose: dict[OpenRequest, tuple[str, int | None]] = {}

    def add(self, request: OpenRequest, agent: str, turn: int | None) -> None:
        self._whose[request] = (agent, turn)
        request.add_done_callback(self._whose.pop)

    def all(self) -> list[OpenRequest]:
        return list(self._whose)

    def of(self, agent: str, turn: int | None = None) -> list[OpenRequest]:
        """Returns an agent's requests, or only those of one of its turns."""
        return [
            request
            for request, (its_agent, its_turn) in self._whose.items()
            if its_agent == agent and turn in (None, its_turn)
        ]


class Spender:
    def __init__(self, agent: Agent, mind: PricedMind, requests: OpenRequests) -> None:
        self._agent = agent
        # After a reload, a running turn keeps its model, and so must its price and limit.
        self.mind = mind.settings
        self._rates = Rates(mind.pricing, mind.settings.max_output_tokens)
        self._requests = requests
        self._answered = False
        self.refused_with: Money | None = None
        """The day's money when a request last did not fit."""

    def for_service(self, label: str, pricing: Pricing) -> "Spender":
        """Returns a spender for a request that goes to a service other than the turn's mind."""
        other = copy(self)
        other.mind, other._rates = MindSettings.model_construct(model=label), Rates(pricing, 1)
        return other

    async def request(
        self, turn: Turn | None, size: int, send: Send[T], rates: Rates | None = None
    ) -> T:
        """Reserves a request's worst case, sends it, and settles its cost.

        With no turn, this is the owner's own test of the model.
        """
        rates = rates or self._rates
        input_usd, token_usd = worst_case(rates.pricing, size, rates.wanted)
        began = self._agent.store.clock()
        while True:
            async with self._agent.store.write(locking=self._locks()) as tx:
                limit, awaited = self._allowed(tx, turn, input_usd, token_usd, rates.wanted, began)
                if limit:
                    usd = input_usd + token_usd * limit
                    cause, model = turn.cause.value if turn else "doctor", self.mind.label
                    entry = tx.ledger.reserve(turn.id if turn else None, cause, model, usd)
                    break
            if not awaited:
                raise SpendingRefused(Reason.BUDGET_SPENT)
            # Most of what another request has reserved comes back when it settles.
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        request = asyncio.ensure_future(_sent(send, limit))
        self._requests.add(request, self._agent.name, turn.id if turn else None)
        request.add_done_callback(partial(self._settle, entry, rates.pricing, usd))
        # A paid request that is no longer wanted is left to finish, so that its cost is known.
        if usd:
            await asyncio.wait([request])
        try:
            answer, _ = await request
        except MindError as error:
            if error.context_tokens:
                self._keep_to(max(LEAST_CONTEXT, error.context_tokens))
            raise
        self._answered = True
        return answer

    def _locks(self) -> list[str]:
        """Returns the locks under which all that a reservation reads stays true."""
        if self._agent.settings.total.daily_usd is None:
            return [self._agent.name]
        return [self._agent.name, locks.BUDGET]

    def _keep_to(self, tokens: int) -> None:
        """Lowers the size of the context, for this turn and for later ones."""
        if tokens < (self.mind.context_tokens or math.inf):
            log.info("Requests to %s are now kept to %d tokens", self.mind.label, tokens)
            self.mind = self.mind.model_copy(update={"context_tokens": tokens})
            with self._agent.store.write() as tx:
                minds.note_context(tx, self.mind, tokens)

    def record(self, turn: Turn | None, usage: Usage) -> None:
        """Records the usage that an agent with a login of its own reports, which has no price."""
        with self._agent.store.write() as tx:
            cause = turn.cause.value if turn else "doctor"
            entry = tx.ledger.reserve(turn.id if turn else None, cause, self.mind.label, 0)
            tx.ledger.settle(entry, 0, believable(usage))

    def _allowed(
        self,
        tx: Tx,
        turn: Turn | None,
        input_usd: float,
        token_usd: float,
        wanted: int,
        began: float,
    ) -> tuple[int | None, list[asyncio.Future[Any]]]:
        """Returns the output limit, or else what to wait for before there may be room."""
        settings = self._agent.settings
        if turn:
            tx.turns.current(turn.id)
        if situation.pause(tx):
            raise SpendingRefused(Reason.PAUSED)
        money = situation.money(tx, settings)
        share = turn.cause.share if turn else Share.CONVERSATION

        going_on = self._answered and not self.refused_with

        def fitting(left: float) -> int | None:
            return affordable_output(left, input_usd, token_usd, wanted, going_on=going_on)

        if limit := fitting(money.left(share)):
            return limit, []
        awaited: list[asyncio.Future[Any]] = [*self._requests.of(self._agent.name)]
        back = money.pot.others_reserved if money.pot else 0
        if fitting(min(money.own_left(share), money.pot_left(share) + back)):
            awaited = [*self._requests.all()]
            # Nothing signals the end of a request on another worker.
            if back and settings.fleet and tx.now - began < _WAIT_FOR_OTHER_WORKERS:
                awaited.append(asyncio.ensure_future(asyncio.sleep(_LOOK_SECONDS)))
        if not awaited:
            self.refused_with = money
        return None, awaited

    def _settle(self, entry: int, pricing: Pricing, reserved: float, request: OpenRequest) -> None:
        error = None if request.cancelled() else request.exception()
        billing = error.billing if isinstance(error, MindError) else Billing.UNKNOWN
        usage = Usage() if request.cancelled() or error else request.result()[1]
        bill = _bill(pricing, usage, reserved)
        try:
            with self._agent.store.write() as tx:
                if bill:
                    tx.ledger.settle(entry, *bill)
                elif billing is Billing.FREE:
                    tx.ledger.settle(entry, 0, Usage())
                elif billing is Billing.UNSENT:
                    tx.ledger.withdraw(entry)
                else:
                    tx.ledger.estimate(entry)
        except Superseded:
            log.debug("The worker that has taken over lets a reservation stand as its cost")
        except StoreError as problem:
            log.debug("A request keeps its reservation until the store works: %s", problem)
            wait = 1 if isinstance(problem, StoreLocked) else STORE_RETRY_SECONDS
            again = partial(self._settle, entry, pricing, reserved, request)
            asyncio.get_running_loop().call_later(wait, again)


async def _sent(send: Send[T], limit: int) -> tuple[T, Usage]:
    """Makes any fault in a mind's `send` the failure of its request, which is then settled."""
    answer, usage = await send(limit)
    return answer, believable(usage)


def _bill(pricing: Pricing, usage: Usage, reserved: float) -> tuple[float, Usage] | None:
    """Returns a request's cost and its usage, or None if its report gives no believable cost."""
    most = max(_ABSURD_USD, reserved * _ABSURD_TIMES_RESERVED)
    if (usage.reported_usd or 0) > most:
        usage = replace(usage, reported_usd=None)
    if usage == Usage():
        return None
    try:
        usd = pricing(usage)
    except (ValueError, ArithmeticError) as error:
        log.warning("A request's usage cannot be priced, so its reservation stands: %s", error)
        return None
    return (usd, usage) if 0 <= usd <= most else None
