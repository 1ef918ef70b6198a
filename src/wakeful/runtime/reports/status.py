"""The state now: real progress, what is wrong, and the next useful command."""

from datetime import datetime
from typing import Any

from wakeful.config.agents import MAIN
from wakeful.config.channels import APPRISE
from wakeful.config.minds import DEFAULT
from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import Queue, Share
from wakeful.domain.events import TERMINAL, EventState
from wakeful.domain.spans import DAY
from wakeful.domain.text import count, iso, moment, one_line, span, usd
from wakeful.policy.admission import Hold, Situation, admit
from wakeful.runtime.agent import Agent, refusal
from wakeful.runtime.process import lock
from wakeful.runtime.reports import autonomy as autonomy_report
from wakeful.runtime.reports import plan as plan_report
from wakeful.runtime.reports.why import waiting_lines
from wakeful.runtime.state import minds, owners, routes
from wakeful.runtime.state.channel_health import health, of_calendar
from wakeful.runtime.state.situation import observe_from_outside
from wakeful.runtime.state.sleep import advance
from wakeful.runtime.work import routines
from wakeful.store.transaction import Tx
from wakeful.tools.incidents import snoozes
from wakeful.workspace.plan.outline import Plan

_LONG_TURN = 120
_SHOWN = 5
Report = dict[str, Any]


def status(tx: Tx, agent: Agent, plan: Plan | None = None) -> Report:
    """Needs a write transaction, as it may draw the pairing code."""
    settings, zone = agent.settings, agent.settings.zone
    advance(tx)
    plan = routines.sync_from_outside(tx, agent) if plan is None else plan
    situation = observe_from_outside(tx, agent)
    running = lock.running(agent.home)
    decisions = admit(situation, settings.batching, tx.now)
    wakes = [d.until if isinstance(d, Hold) else tx.now for d in decisions]
    wakes += [
        tx.glance().relay_at,
        *(job.next_at for job in tx.routines.all() if "prompt" in job.spec),
    ]
    money, pause = situation.money, situation.pause
    problems: list[str] = []
    for outage in filter(None, (mind.outage for mind in situation.minds.values())):
        if decisions or situation.running or tx.now < outage.until:
            since = moment(outage.since, zone, tx.now)
            which = outage.model if len(situation.minds) > 1 else "The model"
            problems.append(f"{which} has been failing since {since}: {outage.error}")
    others = (mind for mind in situation.minds.values() if mind is not situation.mind)
    problems += [f"The mind {mind.name}: {mind.unready}" for mind in others if mind.unready]
    if running and (refused := refusal(tx)):
        # It can quote any agent's settings.
        problems.append(refused if agent.name == MAIN else "The saved settings were refused.")
    report = {
        "agent": agent.name,
        "running": running,
        "model": settings.mind.label or None,
        "minds": _minds(agent, situation),
        "model_problem": situation.mind.unready,
        "tools": not situation.mind.no_tools,
        "paused": pause is not None,
        "paused_until": iso(pause.until if pause else None, zone),
        **_attention(tx, agent, situation, problems),
        "today_usd": round(money.spent + money.reserved, 9),
        "budget_usd": money.limit,
        "budget_spent": bool(money.short - {Share.IDLE} or money.past(1)),
        "turns": [
            {"id": turn.id, "cause": turn.cause, "seconds": round(tx.now - turn.started_at, 1)}
            for turn in situation.running.values()
        ],
        "waiting": tx.inbox.counts(EventState.WAITING),
        "waiting_reasons": waiting_lines(tx, agent, situation),
        "next_wake": iso(min(filter(None, wakes), default=None), zone),
        **routines.overview(tx, agent),
        "autonomy": autonomy_report.overview(tx, agent, situation),
        "plan": plan_report.overview(tx, plan),
        "set_aside": tx.inbox.set_aside_since(tx.now - DAY),
        "approvals": len(tx.approvals.in_state(ApprovalState.PENDING)),
        "channels": _channels(tx, agent, running, problems),
        "outbox": _outbox(tx, agent, problems),
        "problems": problems,
        "healthy": running and not problems,
    }
    return report | {"next": _for(agent, _next_command(report, situation))}


def _minds(agent: Agent, situation: Situation) -> list[Report]:
    return [
        {
            "name": name,
            "mind": mind.label,
            "causes": [cause for cause, its in situation.assigned.items() if its == name],
            "metered": not mind.unmetered,
            "limit": minds.limit_in_force(mind, agent.settings),
            "background_turns_today": len(situation.login_turns) if mind.unmetered else None,
            "outside": mind.external,
            "unconfined": mind.refuses_outside_text,
        }
        for name, mind in agent.settings.all_minds.items()
        if mind.label
    ]


def _attention(tx: Tx, agent: Agent, situation: Situation, problems: list[str]) -> Report:
    zone, state = agent.settings.zone, situation.attention
    if agent.settings.calendar and (error := health(tx, of_calendar(agent)).error):
        problems.append(f"The calendar cannot be read: {error}")
    waiting = tx.inbox.counts(EventState.WAITING)
    held = waiting.get(Queue.DIGEST, 0) + waiting.get(Queue.NORMAL, 0) + len(tx.outbox.held())
    sleep = state.sleep and {
        "since": iso(state.sleep.since, zone),
        "until": iso(state.sleep.until, zone),
        "reason": state.sleep.reason,
        "held": held,
    }
    return {
        "sleep": sleep,
        "quiet_until": iso(state.quiet.end if state.quiet else None, zone),
        "next_digest": iso(state.next_digest, zone),
        "snoozed": {name: iso(until, zone) for name, until in snoozes(tx).items()},
    }


def _channels(tx: Tx, agent: Agent, running: bool, problems: list[str]) -> Report:
    found = {}
    for account in agent.accounts():
        state = health(tx, account.id)
        fresh = tx.now < (state.due_at or 0)
        if state.error:
            problems.append(f"{account.title} is failing: {state.error}")
        elif running and not fresh:
            problems.append(f"{account.title} has not answered a poll lately.")
        found[account.name] = {
            "title": account.title,
            "healthy": fresh and not state.error,
            "address": state.address,
            "last_poll": iso(state.polled_at, agent.settings.zone),
            "last_poll_seconds_ago": state.polled_at and round(tx.now - state.polled_at, 1),
            "error": state.error,
            "owners": owners.owners(tx, agent.settings, account.name),
            "pairing_code": owners.pairing_code(tx, agent.settings, account.name),
        }
    problems += owners.clashes(tx, agent.name, agent.roster)
    return found


def _outbox(tx: Tx, agent: Agent, problems: list[str]) -> Report:
    heads = tx.outbox.heads()
    problems += [f"A message cannot be sent yet: {m.error}" for m in heads if m.error]
    problems += [f"The route {route} is down." for route in routes.failed_over(tx, agent.settings)]
    doubtful = [m for m in tx.outbox.in_doubt(200) if tx.now - m.at < DAY]
    for message in doubtful[:3]:
        when = moment(message.at, agent.settings.zone, tx.now)
        fate = "is unconfirmed" if message.unconfirmed else "was refused"
        problems.append(f"The message of {when} {fate}: {message.error or 'no response came'}")
    return {
        "undelivered": tx.outbox.count_undelivered(),
        "oldest": iso(heads[0].at if heads else None, agent.settings.zone),
        "oldest_seconds_ago": round(tx.now - heads[0].at, 1) if heads else None,
        "for_terminal": any(TERMINAL in routes.of_message(tx, agent.settings, m) for m in heads),
        "unconfirmed": sum(message.unconfirmed for message in doubtful),
    }


def _for(agent: Agent, command: str) -> str:
    own = agent.name != MAIN and command.startswith("wakeful") and command != "wakeful run"
    return f"{command} --agent {agent.name}" if own else command


def _next_command(report: Report, situation: Situation) -> str:
    money = situation.money
    steps = (
        (not report["model"], "wakeful init"),
        (not report["running"] and not report["model_problem"], "wakeful run"),
        (report["model_problem"] or report["problems"], "wakeful doctor"),
        (any(c["pairing_code"] for c in report["channels"].values()), "send that code to your bot"),
        (any(turn["seconds"] > _LONG_TURN for turn in report["turns"]), "wakeful stop"),
        (report["paused"], "wakeful resume"),
        (report["sleep"], "wakeful wake"),
        (any(map(money.total_binds, money.short)), "raise total.daily_usd in wakeful.toml"),
        (report["budget_spent"], "wakeful budget 2"),
        (report["approvals"], "wakeful approvals"),
        (report["set_aside"], "wakeful events --state set_aside"),
    )
    return next((command for needed, command in steps if needed), "wakeful chat")


def _clock(stamp: str | None, *, dated: bool = False) -> str | None:
    return stamp and datetime.fromisoformat(stamp).strftime(
        "%a %d %b %H:%M" if dated else "%a %H:%M"
    )


def _standing_work(report: Report) -> list[str]:
    failing = [check for check in report["checks"] if check["ok"] is False and check["next_run"]]
    lines = [f"Check {c['name']} fails: {one_line(c['result'])}" for c in failing[:_SHOWN]]
    if report["checks"]:
        lines.append(f"Checks: {len(report['checks'])}, of which {len(failing)} failing")
    lines += [f"Job {j['name']} failed: {j['error']}" for j in report["jobs"] if j["error"]][
        :_SHOWN
    ]
    if jobs := [job for job in report["jobs"] if job["next_run"]]:
        first = min(jobs, key=lambda job: datetime.fromisoformat(job["next_run"]))
        lines.append(
            f"Jobs: {len(jobs)}; next {first['name']}, {_clock(first['next_run'], dated=True)}"
        )
    for line in report["checklist"]:
        state = (
            f"next run {_clock(line['next_run'], dated=True)}"
            if line["next_run"]
            else "no run is set"
        )
        lines.append(f"Checklist: {one_line(line['line'])} ({state})")
    plan = report["plan"]
    if plan["tasks"]:
        failing_tasks = f", {plan['failing']} failing" * bool(plan["failing"])
        lines.append(f"Plan: {count(plan['tasks'], 'task')}, {plan['due']:,} due{failing_tasks}")
    if plan["pending"]:
        lines.append(f"Pending work: {', '.join(plan['pending'])}")
    return lines + [f"Skipped: {problem}" for problem in plan["problems"][:_SHOWN]]


def as_text(report: Report) -> str:
    state = "running, " + ("healthy" if report["healthy"] else "unhealthy")
    lines = [f"Wakeful is {state if report['running'] else 'not running'}."]
    lines += [f"Problem: {problem}" for problem in report["problems"]]
    tools = "" if report["tools"] else " (cannot call tools)"
    if not (report["model_problem"] and report["model_problem"] in str(report["waiting_reasons"])):
        lines.append(report["model_problem"] or f"Model: {report['model']}{tools}")
    for mind in (m for m in report["minds"] if m["outside"] or m["name"] != DEFAULT):
        causes = f" for {', '.join(mind['causes'])}" * bool(mind["causes"])
        used = "" if mind["metered"] else f" ({mind['background_turns_today']} used)"
        bare = "; no sandbox, so it is shown no outside text" * mind["unconfined"]
        lines.append(f"Mind {mind['name']} ({mind['mind']}){causes}: {mind['limit']}{used}{bare}.")
    if report["paused"]:
        lines.append(f"Paused until {_clock(report['paused_until']) or 'you resume'}.")
    if sleep := report["sleep"]:
        reason = f" ({sleep['reason']})" if sleep["reason"] else ""
        during = (
            f"since {_clock(sleep['since'])}{reason}, until {_clock(sleep['until']) or 'you wake'}"
        )
        lines.append(f"Asleep {during}. Held: {count(sleep['held'], 'item')}.")
    if report["quiet_until"]:
        lines.append(f"Quiet hours until {_clock(report['quiet_until'])}.")
    lines += [f"Snoozed until {_clock(at)}: {name}" for name, at in report["snoozed"].items()]
    lines.append(f"Spent today: {usd(report['today_usd'])} of {usd(report['budget_usd'])}")
    work = [
        f"Turn {turn['id']} ({turn['cause']}) has run for {span(turn['seconds'])}."
        for turn in report["turns"]
    ]
    lines += work + report["waiting_reasons"] or ["Idle: nothing is waiting."]
    lines += _standing_work(report) + autonomy_report.as_lines(report["autonomy"])
    for name, channel in report["channels"].items():
        ago = channel["last_poll_seconds_ago"]
        polled = "never" if ago is None else f"{span(ago)} ago"
        lines += [f"{channel['title']}: last successful poll {polled}"] * (name != APPRISE)
        if code := channel["pairing_code"]:
            lines.append(f"To pair, send the code {code} to {channel['address'] or 'your bot'}.")
    if (outbox := report["outbox"])["undelivered"]:
        where = " `wakeful chat` shows those for the terminal." if outbox["for_terminal"] else ""
        number, ago = count(outbox["undelivered"], "message"), span(outbox["oldest_seconds_ago"])
        lines.append(f"Undelivered: {number}, the oldest from {ago} ago.{where}")
    if report["approvals"]:
        lines.append(f"Waiting for your word: {count(report['approvals'], 'approval')}")
    if report["set_aside"]:
        lines.append(f"Set aside in the last day: {count(report['set_aside'], 'event')}")
    return "\n".join([*lines, f"Next: {report['next']}"])
