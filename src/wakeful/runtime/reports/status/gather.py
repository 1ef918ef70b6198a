"""Gathers a status from the store and the workspace."""

from dataclasses import replace

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import Share
from wakeful.domain.errors import StoreError
from wakeful.domain.events import TERMINAL, EventState, Level
from wakeful.domain.routines import RoutineKind
from wakeful.domain.spans import DAY
from wakeful.policy.admission import Situation, admit
from wakeful.runtime.agent import Agent
from wakeful.runtime.process import lock, worker_reports
from wakeful.runtime.reports import autonomy as autonomy_report
from wakeful.runtime.reports import background, unheard
from wakeful.runtime.reports import plan as plan_report
from wakeful.runtime.reports import routines as routine_report
from wakeful.runtime.reports.forecast import waiting_lines
from wakeful.runtime.reports.status import problems, wakes, workers
from wakeful.runtime.reports.status.facts import ChannelStatus, MindStatus, OutboxStatus, Status
from wakeful.runtime.state import minds, owners, routes, sleep
from wakeful.runtime.state.channel_health import health
from wakeful.runtime.state.situation import observe_from_outside
from wakeful.runtime.work import routines
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.tools.incidents import snoozes
from wakeful.workspace.plan.outline import Plan

_LATEST_MESSAGES = 200
_LOCK_SECONDS = 1


def status_from_outside(agent: Agent) -> Status:
    """Returns the status for a command of the shell, which can see that the daemon is frozen."""
    agent.store.database.patience = _LOCK_SECONDS
    frozen = lock.is_frozen(agent.home)
    status = current_status(agent)
    return replace(status, problems=[lock.FROZEN, *status.problems]) if frozen else status


def current_status(agent: Agent) -> Status:
    """Returns the status. It opens transactions of its own, so call it outside any."""
    plan = routines.sync_from_outside(agent)
    trouble = prepare(agent)
    with agent.store.read() as tx:
        return gather(tx, agent, plan, trouble)


def prepare(agent: Agent) -> StoreError | None:
    """Writes the little that `gather` needs: the end of a sleep that is over, and pairing codes.

    If that fails it returns why, since that is when a status is needed most.
    """
    try:
        with agent.store.write() as tx:
            sleep.advance(tx)
            owners.pairing_codes(tx, agent.settings)
    except StoreError as error:
        return error
    return None


def gather(tx: Tx, agent: Agent, plan: Plan, trouble: StoreError | None) -> Status:
    """Reads the status, after `prepare`. It opens files, so give it a read transaction."""
    settings = agent.settings
    situation = observe_from_outside(tx, agent)
    running = lock.running(agent.home)
    decisions = admit(situation, settings.batching, tx.now)
    money = situation.money
    waiting = tx.inbox.counts(EventState.WAITING)
    for_digest = [queue for queue in waiting if queue.traits.paced or queue is Level.DIGEST.queue]
    channels = channels_of(tx, agent)
    doubtful = tx.outbox.in_doubt(tx.now - DAY, _LATEST_MESSAGES)
    heads = tx.outbox.heads()
    reports = worker_reports.read(agent.home) if settings.fleet else None
    autonomy = autonomy_report.overview(tx, agent, situation)
    return Status(
        agent=agent.name,
        now=tx.now,
        zone=settings.zone,
        running=running,
        workers=reports,
        skipped_events=tx.state.get(keys.SKIPPED_EVENTS) if agent.settings.all_calendars else (),
        unheard=unheard.reasons(tx, agent),
        problems=[
            *problems.of_store(agent, trouble),
            *workers.problems(reports or (), tx.now),
            *problems.of_minds(tx, agent, situation, has_work=bool(decisions or situation.running)),
            *problems.of_settings(tx, agent, running=running),
            *problems.of_keeping(tx, agent),
            *problems.of_channels(tx, agent, channels, running=running),
            *problems.of_outbox(tx, agent, heads, doubtful),
        ],
        model=settings.mind.label or None,
        model_problem=situation.mind.unready,
        has_tools=not situation.mind.no_tools,
        minds=_minds(agent, situation),
        pause=situation.pause,
        money=money,
        estimated_usd=tx.ledger.since(money.day.start).estimated_usd,
        budget_spent=bool(money.short - {Share.IDLE} or money.past(1)),
        attention=situation.attention,
        held=sum(waiting[queue] for queue in for_digest) + len(tx.outbox.held()),
        snoozed=snoozes(tx),
        turns=list(situation.running.values()),
        background=background.gather(tx, settings),
        waiting=waiting,
        waiting_reasons=waiting_lines(tx, agent, situation),
        wakes=wakes.foresee(tx, agent, situation, plan, autonomy),
        set_aside=tx.inbox.set_aside_since(tx.now - DAY),
        approvals=len(tx.approvals.in_state(ApprovalState.PENDING)),
        checks=routine_report.of_kind(tx, agent, RoutineKind.CHECK),
        jobs=routine_report.of_kind(tx, agent, RoutineKind.JOB),
        checklist=routine_report.checklist_lines(tx, agent),
        autonomy=autonomy,
        plan=plan_report.summary(tx, plan),
        tasks_lacking_work=len(tx.state.get(keys.LACKING)),
        channels=channels,
        outbox=OutboxStatus(
            undelivered=tx.outbox.count_undelivered(),
            oldest_at=heads[0].at if heads else None,
            for_terminal=any(TERMINAL in routes.of_message(tx, settings, m) for m in heads),
            unconfirmed=sum(message.unconfirmed for message in doubtful),
        ),
    )


def _minds(agent: Agent, situation: Situation) -> list[MindStatus]:
    return [
        MindStatus(
            name=name,
            label=mind.label,
            causes=[cause for cause, its in situation.assigned.items() if its == name],
            metered=not mind.unmetered,
            limit=minds.limit_in_force(mind, agent.settings),
            background_turns_today=len(situation.login_turns) if mind.unmetered else None,
            external=mind.external,
            unconfined=mind.refuses_outside_text,
            confinement=mind.confinement,
        )
        for name, mind in agent.settings.all_minds.items()
        if mind.label
    ]


def channels_of(tx: Tx, agent: Agent) -> list[ChannelStatus]:
    found = []
    for account in agent.accounts():
        state = health(tx, account.id)
        found.append(
            ChannelStatus(
                name=account.name,
                title=account.title,
                healthy=tx.now < (state.due_at or 0) and not state.error,
                address=state.address,
                polled_at=state.polled_at,
                error=state.error,
                owners=owners.owners(tx, agent.settings, account.name),
                pairing_code=owners.pairing_code(tx, agent.settings, account.name),
            )
        )
    return found
