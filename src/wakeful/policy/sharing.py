"""How agents share the total budget and the cap on running turns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from wakeful.domain.turns import Lane

Claim = tuple[str, Lane]


def next_up(running: Collection[Claim], queue: Sequence[Claim], cap: int) -> list[Claim]:
    """Conversations first, then in order of waiting. Background work leaves one place free."""
    free = cap - len(running)
    for_background = max(1, cap - 1) - sum(lane is Lane.BACKGROUND for _, lane in running)
    talking = [claim for claim in queue if claim[1] is Lane.CONVERSATION]
    working = [claim for claim in queue if claim[1] is Lane.BACKGROUND]
    return [*talking, *working[: max(0, for_background)]][: max(0, free)]


@dataclass(frozen=True)
class Pot:
    """Today's total budget, as one agent sees it."""

    limit: float
    renews_at: float
    agents: int
    own: float
    others: Sequence[float]
    """What each other agent that has used any has spent or reserved."""
    others_reserved: float = 0

    @property
    def used(self) -> float:
        return self.own + sum(self.others)

    @property
    def kept_for_others(self) -> float:
        """Half of an equal share is each agent's for sure; the rest goes to whoever has work."""
        sure = self.limit / self.agents / 2
        return max(0, sure * (self.agents - 1) - sum(min(sure, used) for used in self.others))
