"""The part of a briefing that says why the turn runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

from wakeful.domain.events import Event, JobData, Queue
from wakeful.domain.messages import Kind
from wakeful.domain.text import clip, count, links_in, moment, one_line, quote, shares, size
from wakeful.domain.turns import Turn
from wakeful.policy.schedule import LATE
from wakeful.store.transaction import Tx
from wakeful.workspace.wording import cut, outside_event, owner_message, tool_call

MOST_MESSAGES = 50
"""More of the owner's messages than this go into the next turn."""
_SAMPLES = 40
_TYPES = 20
_INCIDENTS = 10
_LEAST_SAMPLE = 300
_CHECKLIST = (
    "These lines of HEARTBEAT.md are new. For each that wants repeating, set up one thing, with "
    "`line` set to its text: watch if that can do it, remind for fixed text, else schedule. Do not "
    "do the work itself now. If a line cannot be set up, notify the owner why. Then finish."
)
_WAKE = (
    "Nobody has written; you woke by yourself. Do one useful thing about what woke you, or "
    "nothing, and then finish. Do not repeat your last wakes."
)
_WAKES_SHOWN = 5
_TASK = (
    "The owner is away. Work on this one task, then call finish with a short summary: done only "
    "if it is really done, more with what is left, or blocked. The runtime updates the plan."
)


@dataclass(frozen=True)
class Part:
    text: str = ""
    exposed: bool = False
    links: frozenset[str] = frozenset()


def messages(events: Sequence[Event], zone: tzinfo, room: int, *, stub: bool = False) -> Part:
    ordered = sorted(events, key=lambda event: (event.since, event.seq))
    rooms = shares([size(event.text) + size(quote(event.quoted)) for event in ordered], room)
    text = "\n\n".join(
        owner_message(e, zone, r, stub=stub) for e, r in zip(ordered, rooms, strict=True)
    )
    return Part(text, not stub and any(event.quoted for event in events), links_in(text))


def background(tx: Tx, turn: Turn, zone: tzinfo, room: int) -> Part:
    """Few events are shown whole. A flood is shown as counts and samples."""
    types = sorted(tx.inbox.types_of_turn(turn.id), key=lambda found: found[1])
    total = sum(number for _, number in types)
    most = max(1, min(_SAMPLES, room // 2 // _LEAST_SAMPLE))
    # One of each rare type comes first, or the odd one out would drown in the flood.
    rare = [tx.inbox.of_turn(turn.id, 1, name)[0] for name, _ in types[: most // 2]]
    samples = list({e.seq: e for e in [*rare, *tx.inbox.of_turn(turn.id, most)]}.values())[:most]
    outside = sorted((event for event in samples if event.outside), key=lambda event: event.seq)
    sections = []
    if len(outside) < len(samples):
        sections.append("The owner asked for this turn. Work through HEARTBEAT.md and PROGRESS.md.")
    if total > len(samples):
        counts = [f"{one_line(name, 60)}: {number}" for name, number in types[::-1][:_TYPES]]
        sections.append(
            f"{count(total, 'event')} of {count(len(types), 'type')} came in. Only samples follow; "
            f"the events tool reads the rest. The commonest types:\n"
            + clip(quote("\n".join(counts)), room // 4)
        )
    if outside:
        texts = [outside_event(event, zone, room) for event in outside]
        rooms = shares([size(text) for text in texts], room - sum(map(size, sections)))
        sections.append("Urgent events:" if turn.cause is Queue.URGENT else "Events:")
        sections += [clip(text, r) for text, r in zip(texts, rooms, strict=True)]
        if sum(rooms) < sum(map(size, texts)) or room - 4 <= size(texts[0]):
            sections.append("Those that end in … are cut short; events(id=...) opens one whole.")
        if known := [f"{i.key}: {one_line(i.title)}" for i in tx.incidents.latest(_INCIDENTS)]:
            listed = clip(quote("\n".join(known)), room // 4)
            sections.insert(0, f"Open incidents, by their key for notify:\n{listed}")
    text = "\n\n".join(sections)
    return Part(text, bool(outside) or total > len(samples), links_in(text))


def standing_work(tx: Tx, event: Event, zone: tzinfo, room: int) -> Part:
    """A job, a task, a wake or the checklist's new lines."""
    sections = [clip(event.text, room)]
    if event.queue is Queue.JOB:
        job: JobData = event.data
        late = f" It is late: it was due {moment(job['due'], zone)}." * (tx.now - job["due"] > LATE)
        sections.insert(0, f"[The job {job['name']} is due.{late} Do it now:]")
    elif event.queue is Queue.CHECKLIST:
        sections.insert(0, f"[{_CHECKLIST}]")
    elif event.queue is Queue.AUTONOMY:
        sections = [f"[{_WAKE}]", *sections, clip(_last_wakes(tx, zone), room)]
    else:
        sections.insert(0, f"[{_TASK}]")
    if event.quoted:
        source = "Its check printed" if event.queue is Queue.JOB else "Your note on what is left"
        sections.append(f"[{source}:]\n{cut(quote(event.quoted), room, event)}")
    links = links_in(event.text + "\n" + event.quoted * (event.queue is Queue.JOB))
    return Part("\n\n".join(sections), bool(event.quoted), links)


def _last_wakes(tx: Tx, zone: tzinfo) -> str:
    lines = []
    for turn in (turn for turn in tx.turns.wakes(_WAKES_SHOWN + 1) if turn.ended_at):
        told = [m.text for m in tx.outbox.of_turns([turn.id]) if m.kind is Kind.NOTIFY]
        did = [count(len(told), "message"), "changed files" if turn.changed else "no file changed"]
        if turn.exposed:
            did.append(f'history(open="t{turn.id}") shows it')
        else:
            did += [f'told "{one_line(text, 120)}"' for text in told] + [
                one_line(turn.summary, 200)
            ]
        woken = "".join(f", {event.type}" for event in tx.inbox.of_turn(turn.id, 1))
        lines.append(f"- {moment(turn.started_at, zone)}{woken}: {'; '.join(filter(None, did))}")
    return "\n".join(["Your last wakes:", *lines]) if lines else "This is your first wake."


def earlier_attempts(tx: Tx, turn: Turn, room: int) -> Part:
    """Also the turn's own earlier rounds."""
    calls = tx.calls.of_turns(turn.attempts)
    if not calls:
        return Part()
    each = max(160, min(1000, room // len(calls)))
    shown = calls[-max(1, room // each) :]
    left_out = f" (the last {len(shown)} of {len(calls)})" if len(shown) < len(calls) else ""
    own = calls[-1].turn == turn.id
    before = "This is a further round, after" if own else "A turn for this was cut off after"
    text = (
        f"{before} these tool calls{left_out}. Go on from there, "
        "and send nothing again that was sent:\n"
        + quote("\n".join(tool_call(call, each) for call in shown))
    )
    return Part(text, any(t and t.exposed for t in map(tx.turns.get, turn.attempts)))
