"""Folds and unfolds the plan's branches, by itself or at the owner's word.

Callers hold the store's write lock, which keeps this apart from stamping in another process.
"""

import logging
import re

from wakeful.config.spelling import nearest
from wakeful.domain.errors import BadInput
from wakeful.domain.text import count
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx
from wakeful.workspace.places import PLANS
from wakeful.workspace.plan.editing import to_fold, to_unfold
from wakeful.workspace.plan.outline import Branch, Plan

log = logging.getLogger(__name__)

_PINNED = "pinned_branches"
"""The titles of those that the owner put where the rule would not."""


def tidy(tx: Tx, agent: Agent, plan: Plan) -> bool:
    """True if a file has changed."""
    pinned = tx.state.get(_PINNED) or []
    for name in PLANS:
        try:
            if branches := to_unfold(plan, name, pinned):
                agent.plan_files.unfold(plan, branches, tx.now)
            elif branches := to_fold(plan, name, pinned):
                agent.plan_files.fold(plan, branches, tx.now)
        except (BadInput, OSError) as error:
            log.warning("%s stays as it is: %s", name, error)
        else:
            if branches:
                return True
    return False


def _plain(name: str) -> str:
    return (
        re.sub(r"[\W_]+", "-", name.removeprefix("wiki:").removeprefix("plan-"))
        .strip("-")
        .casefold()
    )


def _named(plan: Plan, typed: str, *, folded: bool) -> Branch:
    branches = [b for b in plan.branches if bool(b.item.link) == folded and b.file in PLANS]
    found = [b for b in branches if _plain(b.item.link or "") == _plain(typed) != ""]
    found = found or [b for b in branches if _plain(b.item.title) == _plain(typed)]
    if len(found) > 1:
        where = ", ".join(str(branch.item.index + 1) for branch in found)
        raise BadInput(f"the headings on lines {where} are all called {typed!r}; rename one")
    if not found:
        guess = nearest(typed, [branch.item.title for branch in branches])
        hint = f"; did you mean {guess!r}?" if guess else ""
        raise BadInput(f"the plan has no {'' if folded else 'un'}folded branch {typed!r}{hint}")
    return found[0]


def _pin(tx: Tx, branches: list[Branch], *, against_the_rule: bool) -> None:
    titles, pinned = {branch.item.title for branch in branches}, set(tx.state.get(_PINNED) or [])
    tx.state.set(_PINNED, sorted(pinned | titles if against_the_rule else pinned - titles))


def fold(tx: Tx, agent: Agent, typed: str | None) -> str:
    """With no name, whatever has no open one-off task, however short the plan is."""
    targets = []
    for name in PLANS:
        plan = agent.plan_files.read(tx.now)
        found = [_named(plan, typed, folded=False)] if typed else to_fold(plan, name, (), least=0)
        if found:
            targets += agent.plan_files.fold(plan, found, tx.now)
            _pin(tx, found, against_the_rule=found[0].open)
        if typed:
            break
    return f"Folded into {', '.join(targets)}." if targets else "There is nothing to fold."


def unfold(tx: Tx, agent: Agent, typed: str | None) -> str:
    """With no name, every link."""
    done = 0
    for name in PLANS:
        plan = agent.plan_files.read(tx.now)
        links = [branch for branch in plan.branches if branch.item.link and branch.file == name]
        if found := [_named(plan, typed, folded=True)] if typed else links:
            agent.plan_files.unfold(plan, found, tx.now)
            _pin(tx, found, against_the_rule=True)
            done += len(found)
        if typed:
            break
    return (
        f"Unfolded {count(done, 'link')}. It stays so until `wakeful plan fold`."
        if done
        else "Nothing is folded."
    )
