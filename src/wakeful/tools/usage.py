"""The tool with which the agent reads its own turn records. They hold no outside text."""

from collections import defaultdict
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from wakeful.domain.text import clip, count, moment, one_line, usd
from wakeful.domain.turns import UNANSWERED, Finish, Outcome, Turn
from wakeful.store.transaction import Tx
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import skills

_MOST_TURNS = 300
_LISTED = 15


class Usage(BaseModel):
    days: Annotated[int, Field(ge=0, le=366), AfterValidator(lambda days: days or 7)] = 7


def _work(tx: Tx, turn: Turn) -> str:
    events = tx.inbox.of_turn(turn.id, 1) if turn.cause.traits.scheduled else []
    data = events[0].data if events and isinstance(events[0].data, dict) else {}
    return one_line(f"{turn.cause} {data.get('name') or data.get('title') or ''}", 80)


async def _usage(scope: Scope, wanted: Usage) -> Result:
    found = skills.find(scope.workspace)
    costs: dict[str, list[float]] = defaultdict(list)
    records = []
    with scope.store.read() as tx:
        start = tx.now - wanted.days * 86400
        total, marked = tx.ledger.since(start), tx.marks.among(found.values())
        names = [name for name, path in found.items() if path not in marked]
        recent = tx.turns.since(start, _MOST_TURNS)
        turns = [turn for turn in recent if turn.ended_at and not turn.is_lost]
        for turn in turns:
            spent, work = tx.ledger.of_turn(turn.id), _work(tx, turn)
            calls = tx.calls.of_turns([turn.id])
            used = [n for n in names if any(f"skills/{n}/" in call.arguments for call in calls)]
            errors = sum(call.failed for call in calls)
            failed = turn.outcome in (Outcome.FAILED, Outcome.STEP_CAP, *UNANSWERED)
            failed |= turn.finish is Finish.BLOCKED or bool(used and errors)
            facts = [work, usd(spent.usd), count(spent.requests, "request")]
            facts += [f"{turn.outcome}{f' ({turn.finish})' if turn.finish else ''}"]
            if errors:
                facts.append(count(errors, "tool error"))
            if turn.exposed:
                facts.append("exposed")
            facts += [f"skill {name}" for name in used]
            line = f"t{turn.id} {moment(turn.started_at, scope.zone)}: {', '.join(facts)}"
            records.append((spent.usd, failed, line))
            costs[work].append(spent.usd)
    by_work = sorted(costs.items(), key=lambda entry: (-sum(entry[1]), -len(entry[1])))
    sections = {
        "By work": [f"{work}: {count(len(u), 'turn')}, {usd(sum(u))}" for work, u in by_work],
        "Failed": [line for _, failed, line in records if failed],
        "Most expensive": [line for _, _, line in sorted(records, key=lambda record: -record[0])],
    }
    lines = [
        f"{usd(total.usd)} in {count(total.requests, 'request')} over {count(wanted.days, 'day')}. "
        f'Of the last {count(len(turns), "turn")} (history(open="t1") opens one):'
    ]
    for title, entries in sections.items():
        lines += [f"{title}:", *(entries[:_LISTED] or ["none"])]
    return Result(clip("\n".join(lines), scope.room))


USAGE = Tool("usage", "Your recent turns: cost, outcome and skills used.", Usage, _usage)
