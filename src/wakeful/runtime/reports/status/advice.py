"""Chooses the most useful thing for the owner to do next."""

from wakeful.config.agents import MAIN
from wakeful.runtime.reports.status.facts import Status

_LONG_TURN_SECONDS = 120


def next_command(status: Status) -> str:
    money = status.money
    stuck = any(status.now - turn.started_at > _LONG_TURN_SECONDS for turn in status.turns)
    start = "wakeful run" if status.workers is None else "wakeful worker"
    steps = (
        (not status.model, "wakeful init"),
        (not status.running and not status.model_problem, start),
        (status.model_problem or status.problems or status.deaf_on, "wakeful doctor"),
        (any(channel.pairing_code for channel in status.channels), "send that code to your bot"),
        (stuck, "wakeful stop"),
        (status.pause, "wakeful resume"),
        (status.attention.sleep, "wakeful wake"),
        (any(map(money.total_binds, money.short)), "raise total.daily_usd in wakeful.toml"),
        (status.budget_spent, "wakeful budget 2"),
        (status.approvals, "wakeful approvals"),
        (status.set_aside, "wakeful events --state set_aside"),
    )
    command = next((command for needed, command in steps if needed), "wakeful chat")
    if status.agent != MAIN and command.startswith("wakeful") and command != start:
        return f"{command} --agent {status.agent}"
    return command
