"""The one path to a model: reserve the worst case, send, then settle."""

import asyncio
import logging
from functools import partial
from typing import Any, TypeVar

from wakeful.domain.errors import StoreError
from wakeful.domain.reasons import Reason
from wakeful.domain.turns import Share, Turn, Usage, share_of
from wakeful.minds.mind import Billing, MindError, Send
from wakeful.minds.prices import Pricing, worst_case
from wakeful.policy.budget import affordable_output
from wakeful.runtime import situation
from wakeful.runtime.agent import Agent
from wakeful.runtime.bell import Bell
from wakeful.store.transaction import Tx

log = logging.getLogger(__name__)
T = TypeVar("T")
Flight = asyncio.Future[tuple[Any, Usage]]


class Refused(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.sentence)
        self.reason = reason


class Purse:
    def __init__(self, agent: Agent, pricing: Pricing, bell: Bell) -> None:
        self._agent = agent
        self._pricing = pricing
        self._bell = bell
        self.flights: dict[Flight, int | None] = {}
        """Requests under way, and their turns. They can outlive them."""

    async def request(self, turn: Turn | None, size: int, send: Send[T]) -> T:
        """With no turn, this is the owner's own test of the model."""
        wanted = self._agent.settings.mind.max_output_tokens
        input_usd, token_usd = worst_case(self._pricing, size, wanted)
        while True:
            with self._agent.store.write() as tx:
                if limit := self._allowed(tx, turn, input_usd, token_usd):
                    usd = input_usd + token_usd * limit
                    cause = turn.cause.value if turn else "doctor"
                    model = self._agent.settings.mind.model or ""
                    entry = tx.ledger.reserve(turn.id if turn else None, cause, model, usd)
                    break
            if not self.flights:
                raise Refused(Reason.BUDGET_SPENT)
            # Most of what another request has reserved comes back when it settles.
            await asyncio.wait(self.flights, return_when=asyncio.FIRST_COMPLETED)
        flight = asyncio.ensure_future(send(limit))
        self.flights[flight] = turn.id if turn else None
        flight.add_done_callback(partial(self._settle, entry))
        # A paid request that is no longer wanted is left to finish, so that its cost is known.
        if usd:
            await asyncio.wait([flight])
        return (await flight)[0]

    def cut_off(self, turn: int | None = None) -> None:
        """Cancels one turn's requests, or all. Their reservations stand."""
        for flight, owner in self.flights.items():
            if turn in (None, owner):
                flight.cancel()

    def _allowed(self, tx: Tx, turn: Turn | None, input_usd: float, token_usd: float) -> int | None:
        settings = self._agent.settings
        if turn:
            tx.turns.current(turn.id)
        if situation.pause(tx):
            raise Refused(Reason.PAUSED)
        money = situation.money(tx, settings)
        left = money.left(share_of(turn.cause) if turn else Share.CONVERSATION)
        limit = affordable_output(left, input_usd, token_usd, settings.mind.max_output_tokens)
        # After a later step is refused, a fresh turn with its smaller request may still fit.
        if not limit and turn and not self.flights and not tx.ledger.of_turn(turn.id).requests:
            shares = sorted(money.short | {share_of(turn.cause)})
            tx.state.set(situation.SHORT, {situation.short_key(money, settings): shares})
        return limit

    def _settle(self, entry: int, flight: Flight) -> None:
        del self.flights[flight]
        error = None if flight.cancelled() else flight.exception()
        billing = error.billing if isinstance(error, MindError) else Billing.UNKNOWN
        usage = None if flight.cancelled() or error else flight.result()[1]
        try:
            with self._agent.store.write() as tx:
                if usage and usage != Usage():
                    tx.ledger.settle(entry, self._pricing(usage), usage)
                elif billing is Billing.FREE:
                    tx.ledger.settle(entry, 0, Usage())
                elif billing is Billing.UNSENT:
                    tx.ledger.withdraw(entry)
                else:
                    tx.ledger.estimate(entry)
        except (StoreError, ValueError) as problem:
            log.error("A request keeps its reservation: %s", problem)
        self._bell.ring()
