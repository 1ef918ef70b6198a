"""What the learner promotes and demotes, and its evidence on one event."""

from collections.abc import Sequence
from dataclasses import dataclass

from wakeful.domain.events import Event
from wakeful.domain.reasons import DEMOTIONS, PROMOTIONS, Reason
from wakeful.domain.text import count, one_line
from wakeful.policy.learner import judging
from wakeful.policy.learner.beliefs import Belief
from wakeful.policy.learner.clues import KIND, SENDER, clues_of
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx

_MOST_LISTED = 10
_MOST_CLUES = 3
_LATEST_EVENTS = 5000
# A kind is listed as demoted only if at most this share of its events have mattered.
_RARELY = 0.2


@dataclass(frozen=True)
class Clue:
    clue: str
    seen: int
    mattered: int


@dataclass(frozen=True)
class Learned:
    """The names of its fields are the keys of `learned --json`."""

    learning: bool
    promoted: Sequence[Clue]
    demoted: Sequence[Clue]
    undecided: Sequence[Clue]
    more: Sequence[str]
    less: Sequence[str]
    promoted_events: int
    promoted_that_mattered: int
    demoted_events: int
    demoted_that_mattered: int


def learned(tx: Tx, agent: Agent) -> Learned:
    promoted, kinds = tx.beliefs.strongest(_MOST_LISTED), tx.beliefs.kinds(2 * _MOST_LISTED)
    beliefs = tx.beliefs.about(kind.name for kind in kinds)
    demoted = [
        kind
        for kind in kinds
        if judging.may_demote(kind.name, beliefs) and kind.mattered <= _RARELY * kind.seen
    ]
    undecided = [kind for kind in kinds if kind not in promoted and kind not in demoted]
    moves, wishes = tx.outcomes.moves(_LATEST_EVENTS), tx.wishes.all()

    def total(reasons: Sequence[Reason], *mattered: bool) -> int:
        return sum(moves.get((reason, one), 0) for reason in reasons for one in mattered)

    return Learned(
        learning=agent.settings.triage.learn,
        promoted=[*map(_clue, promoted)],
        demoted=[*map(_clue, demoted[:_MOST_LISTED])],
        undecided=[*map(_clue, undecided[:_MOST_LISTED])],
        more=[wish.title for wish in wishes if wish.more],
        less=[wish.title for wish in wishes if not wish.more],
        promoted_events=total(PROMOTIONS, True, False),
        promoted_that_mattered=total(PROMOTIONS, True),
        demoted_events=total(DEMOTIONS, True, False),
        demoted_that_mattered=total(DEMOTIONS, True),
    )


def as_text(tx: Tx, agent: Agent) -> str:
    found = learned(tx, agent)
    if not found.learning:
        return "The learner is off: wakeful.toml has `learn = false` under [triage]."
    blocks = []
    for title, lines in (
        ("Signs that an event matters, and should not wait:", map(_counted, found.promoted)),
        ("Without such a sign, these wait for the digest:", map(_counted, found.demoted)),
        (
            "Handled as usual, until I can tell which of them matter:",
            map(_counted, found.undecided),
        ),
        ("You asked for more like:", found.more[-_MOST_LISTED:]),
        ("You asked for less like:", found.less[-_MOST_LISTED:]),
    ):
        if listed := [f"- {line}" for line in lines]:
            blocks.append("\n".join([title, *listed]))
    if blocks and (found.promoted_events or found.demoted_events):
        blocks.append(
            f"Lately I handled {count(found.promoted_events, 'event')} early, of which "
            f"{found.promoted_that_mattered:,} mattered, and left {found.demoted_events:,} for the "
            f"digest, of which {found.demoted_that_mattered:,} did."
        )
    return "\n\n".join(blocks) or "I have learned nothing yet, so events are handled as usual."


def of_event(tx: Tx, event: Event) -> list[str]:
    """Returns the lines of `why` on an event that the learner has moved."""
    assert event.moved
    promoted, clues = event.moved in PROMOTIONS, clues_of(event)
    move = "It skipped the usual wait between turns" if promoted else "It was moved to the digest"
    lines = [f"{move}: {event.moved.sentence}."]
    if event.moved in (Reason.MORE, Reason.LESS):
        if wish := judging.wish_for(clues, tx.wishes.all()):
            lines.append(f"That was said of: {wish.title}")
    elif found := judging.evidence(clues, tx.beliefs.about(clues.names), in_favour=promoted):
        counted = (_counted(_clue(belief)) for belief in found[:_MOST_CLUES])
        lines.append(f"The evidence as it stands now: {'; '.join(counted)}.")
    return lines


def _clue(belief: Belief) -> Clue:
    if belief.name.startswith(KIND):
        words = f"events of type {belief.name.removeprefix(KIND)}"
    elif belief.name.startswith(SENDER):
        words = f"events {belief.name}"
    else:
        words = f'events with "{belief.name}"'
    return Clue(one_line(words, 120), belief.seen, belief.mattered)


def _counted(clue: Clue) -> str:
    return f"{clue.clue}: {clue.mattered:,} of {clue.seen:,} mattered"
