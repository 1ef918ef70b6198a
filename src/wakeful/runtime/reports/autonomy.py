"""The drives and the next autonomous turn, as `status` and `why` show them."""

import math
from typing import Any

from wakeful.domain.text import iso
from wakeful.policy import drives
from wakeful.policy.admission import Situation
from wakeful.policy.budget import LOW
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import situation
from wakeful.runtime.work import autonomy
from wakeful.store.transaction import Tx


def overview(tx: Tx, agent: Agent, now: Situation) -> dict[str, Any]:
    settings, notes = agent.settings, autonomy.read_notes(agent)
    state = autonomy.with_threads(autonomy.current(tx, agent), notes, tx.now)
    first = next(iter(autonomy.coming(tx, agent, state, notes)), None)
    dormant_at = autonomy.dormant_at(tx, state)
    limits = [situation.wake_at(tx, settings), now.silent_at]
    limits += [hold.until or math.inf for hold in (now.pause, now.attention.sleep) if hold]
    if now.money.idle_spent or now.money.past(LOW):
        limits.append(now.money.renews_at if now.money.idle_share else math.inf)
    at = max(first.at, tx.now, *limits) if first else dormant_at
    return {
        "enabled": settings.autonomy.enabled,
        "dormant": bool(first) and tx.now >= dormant_at,
        "next_wake": iso(at if at < dormant_at else None, settings.zone),
        "cause": first and " ".join([first.kind.word, *first.drives]),
        "fruitless_wakes": state.fruitless,
        "drives": [
            {
                "name": name,
                "level": round(drives.level(state.drives[name], drive, tx.now), 3),
                "threshold": drive.threshold,
            }
            for name, drive in settings.drives.items()
        ],
    }


def as_lines(report: dict[str, Any]) -> list[str]:
    if not report["enabled"]:
        return ["Autonomy is off."]
    levels = [f"{d['name']} {d['level']:.2f} of {d['threshold']:.2f}" for d in report["drives"]]
    lines = [f"Drives: {', '.join(levels)}"] if levels else []
    if report["dormant"]:
        lines.append("It has stopped waking by itself, after 14 days without a word from you.")
    elif at := report["next_wake"]:
        why = report["cause"]
        if report["fruitless_wakes"]:
            why += f"; {report['fruitless_wakes']} fruitless in a row"
        lines.append(f"Next possible wake: {at[:16].replace('T', ' ')} ({why})")
    elif report["cause"]:
        lines.append("No wake is in sight: a pause, a sleep or a limit holds it, or it is far off.")
    return lines
