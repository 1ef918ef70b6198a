"""Keeps work that kills the daemon from doing so at every start.

Whatever ran at a crash may have caused it, so two crashes only make an event a suspect. Its later
turns are trials, of which the process runs one at a time, and only a crash in a trial counts.
"""

from wakeful.domain.causes import Queue
from wakeful.domain.messages import SET_ASIDE, Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import one_line
from wakeful.domain.turns import Outcome, Turn
from wakeful.policy.retry import MOST_CRASHES, SUSPECT_AFTER, SUSPECT_WAIT
from wakeful.runtime.agent import Agent
from wakeful.runtime.turns.end import RETRY, end_turn
from wakeful.store import keys
from wakeful.store.transaction import Tx

# Each round of the search costs a crash, so a batch is cut finer than after a failed request.
_PARTS = 8
_DIED = "Wakeful died each time that it worked on that; `wakeful logs` may say why"


def recover(tx: Tx, agent: Agent, *, once: bool) -> bool:
    """Ends the turns that the last process left running, and says whether any suspect waits."""
    for turn in tx.turns.running().values():
        _end_crashed(tx, agent, turn)
    waiting = tx.glance().waiting
    if Queue.COMMAND in waiting:
        _count_command(tx)
    # A daemon that is dying for another reason is then likely to do so before the trial.
    until = tx.now if once else tx.now + SUSPECT_WAIT
    return bool(waiting and tx.failing.postpone_suspects(SUSPECT_AFTER, until))


def is_suspect(tx: Tx, turn: Turn) -> bool:
    return tx.failing.worst(turn.id)[1] >= SUSPECT_AFTER


def _end_crashed(tx: Tx, agent: Agent, turn: Turn) -> None:
    crashes = tx.failing.worst(turn.id)[1]
    on_trial = tx.state.get(keys.ON_TRIAL) == turn.id
    alone = len(tx.inbox.of_turn(turn.id, 2)) == 1
    if crashes < SUSPECT_AFTER or (on_trial and alone):
        crashes += 1
    if crashes >= MOST_CRASHES:
        end_turn(tx, agent, turn.id, Outcome.FAILED, _DIED, hopeless=True)
        return
    end_turn(tx, agent, turn.id, Outcome.INTERRUPTED)
    tx.failing.blame(turn.id, crashes=crashes)
    if crashes >= SUSPECT_AFTER:
        # Even as one part, they are kept apart from what arrives later.
        tx.failing.split(turn.id, _PARTS if on_trial else 1)


def _count_command(tx: Tx) -> None:
    """Counts a start against the first command that waits, which is run right after it."""
    [command] = tx.inbox.waiting(Queue.COMMAND, 1)
    if command.crashes + 1 < MOST_CRASHES:
        tx.inbox.reword(command, crashes=command.crashes + 1)
        return
    tx.failing.set_aside(command, Reason.FAILED)
    notice = Draft(
        kind=Kind.NOTICE,
        text=f'I set aside your command "{one_line(command.text)}", because {_DIED}.\n{RETRY}',
        conversation=command.private_conversation,
        once=f"{SET_ASIDE}command {command.seq} at {tx.now}",
        event=command.seq,
    )
    tx.outbox.add(notice)
