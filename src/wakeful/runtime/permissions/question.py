"""Words an approval as a question: what is wanted and why, every action, and then the details."""

from dataclasses import dataclass
from pathlib import Path

from wakeful.domain.approvals import OPENING, Action, Approval, opened_by
from wakeful.domain.causes import Lane
from wakeful.domain.events import RUNTIME
from wakeful.domain.text import clip, one_line, quote, shares, size, visible
from wakeful.domain.turns import Turn
from wakeful.runtime.permissions import grants
from wakeful.runtime.permissions.toolbox import tool_of
from wakeful.store.transaction import Tx
from wakeful.tools.tool import RunProgram
from wakeful.workspace.places import as_typed

_SENTENCE_BYTES = 400
_SUBJECT_BYTES = 100
# A shorter message, such as "Yes, do that", does not say what the work is.
_LEAST_WORDS = 4


@dataclass(frozen=True)
class Detail:
    label: str
    text: str
    is_diff: bool


@dataclass(frozen=True)
class Step:
    sentence: str
    details: list[Detail]
    on_file: bool
    lasting: bool
    """Whether it can have effects that `undo` does not take back."""


@dataclass(frozen=True)
class Parts:
    """What a question consists of. In all of it, invisible characters are spelled out."""

    wish: str
    """This completes "May I", and `purpose` follows it."""
    purpose: str
    steps: list[Step]
    numbered: bool
    """Whether the steps are listed. If not, the wish names the only one."""


@dataclass(frozen=True)
class Question:
    text: str
    whole: bool
    """Whether it shows all that would be done."""


def sentence(action: Action) -> str:
    """Says on one line what an action does. Nothing in it can pass for another line."""
    return visible(tool_of(action).describe(action["arguments"])).replace("\n", "⏎")


def headline(approval: Approval) -> str:
    return "; ".join(clip(sentence(action), _SENTENCE_BYTES) for action in approval.actions)


def reaches_further(action: Action) -> bool:
    way = tool_of(action).run_approved
    return isinstance(way, RunProgram) and not way.contained(action["arguments"])


def parts(tx: Tx, approval: Approval, *, clipped: bool = False) -> Parts:
    """Returns the question's parts. With `clipped`, a long sentence is cut short."""
    steps = [_step(action, clipped) for action in approval.actions if action["tool"] != OPENING]
    wish = _wish(approval, [step.sentence for step in steps])
    return Parts(wish, _purpose(tx, approval), steps, numbered=len(approval.actions) > 1)


def _step(action: Action, clipped: bool) -> Step:
    named = clip(sentence(action), _SENTENCE_BYTES) if clipped else sentence(action)
    diff = action.get("diff") or action["arguments"].get("diff")
    details = [
        Detail(label, shown, is_diff=text == diff)
        for label, text in tool_of(action).details(action).items()
        # What the sentence has shown whole is not shown again.
        if text and f"`{(shown := visible(text))}`" not in named
    ]
    return Step(named, details, on_file="path" in action, lasting=reaches_further(action))


def word(tx: Tx, approval: Approval, room: int | None = None) -> Question:
    """Words the question. With `room`, the details take at most that many bytes."""
    asked = parts(tx, approval, clipped=bool(room))
    lines, details = [f"May I {asked.wish}{asked.purpose}?"], []
    for number, step in enumerate(asked.steps, 1):
        if asked.numbered:
            lines.append(f"{number}. {step.sentence[0].upper()}{step.sentence[1:]}")
        prefix = f"About {number}. " if asked.numbered else ""
        details += [(f"{prefix}{one.label}:", quote(one.text)) for one in step.details]
    needs = [size(text) for _, text in details]
    given = shares(needs, room) if room else needs
    for (label, text), most in zip(details, given, strict=True):
        lines += ["", label, clip(text, most)]
    steps = (action for action in approval.actions if action["tool"] != OPENING)
    whole = given == needs and all(size(sentence(one)) <= _SENTENCE_BYTES for one in steps)
    if room and not whole:
        lines += ["", f"That is not all of it. Read the whole with /approvals {approval.id}"]
    return Question("\n".join(lines), whole)


def _wish(approval: Approval, sentences: list[str]) -> str:
    openings = [sentence(action) for action in approval.actions if action["tool"] == OPENING]
    if openings:
        return " and ".join(openings)
    return sentences[0] if len(sentences) == 1 else f"do these {len(sentences)} things"


def _purpose(tx: Tx, approval: Approval) -> str:
    """Says what the work is for, in words that the runtime has and the model did not choose."""
    turn = tx.turns.get(approval.turn)
    events = tx.inbox.of_turn(approval.turn, 1)
    if not turn or not events:
        return ""
    event = events[0]
    data = event.data if event.channel == RUNTIME and isinstance(event.data, dict) else {}
    if turn.lane is Lane.CONVERSATION:
        return _purpose_in_conversation(tx, turn)
    if "title" in data:
        return f', for the task "{_short(data["title"])}"'
    if "name" in data:
        return f", for the job {data['name']}"
    if event.outside and event.channel != RUNTIME:
        return f', after the event "{_short(f"{event.type}: {event.text}".strip(": "))}"'
    return f", since {turn.reason.sentence}"


def _purpose_in_conversation(tx: Tx, turn: Turn) -> str:
    """Quotes the owner. After a few words, it adds the message that they may have answered."""
    written = tx.inbox.conversation(turn.conversation or "", 5, turn.started_at + 0.001)
    last = next((event for event in written if event.channel != RUNTIME), None)
    if not last or not last.text:
        return ""
    purpose = f', for "{_short(last.text)}"'
    if _says_enough(last.text):
        return purpose
    told = [
        one
        for where in (None, turn.conversation)
        for one in tx.outbox.conversation(where, 1, last.at)
        if turn.conversation in (one.conversation, one.route)
    ]
    answered = max(told, key=lambda message: message.id, default=None)
    recent = answered and answered.kind.from_model and last.at - answered.at < 86400
    if answered and recent and _says_enough(answered.text):
        return f'{purpose}, after I wrote "{_short(answered.text)}"'
    return purpose


def _says_enough(text: str) -> bool:
    return len(text.split()) >= _LEAST_WORDS


def _short(text: str) -> str:
    line = one_line(text, _SUBJECT_BYTES)
    if line.endswith("…") and " " in line:
        line = f"{line.rpartition(' ')[0]} …"
    return visible(line)


def what_this_task_opens(tx: Tx, approval: Approval) -> str:
    """Says which folders a yes opens, and for how long. It is empty if it opens none."""
    turn = tx.turns.get(approval.turn)
    own_work = grants.work_of(tx, turn) if turn else None
    lengths: dict[str, dict[str, None]] = {}
    for opening in (one["arguments"] for one in approval.actions if one["tool"] == OPENING):
        length = grants.how_long(opening.get("work", own_work))
        lengths.setdefault(length, {})[as_typed(Path(opening["folder"]))] = None
    parts = [f"{' and '.join(folders)} {length}" for length, folders in lengths.items()]
    return f'"This task" opens {", and ".join(parts)}.' if parts else ""


def how_to_answer(tx: Tx, approval: Approval, *, whole: bool) -> tuple[str, list[tuple[str, str]]]:
    """Returns the question's last paragraph, and its buttons."""
    yes, no = f"/approve {approval.id}", f"/deny {approval.id}"
    plain = "Say yes or no, or send" if whole else "Send"
    folders = opened_by(approval.actions)
    if not folders:
        return f"{plain} {yes} or {no}", [("Yes", yes), ("No", no)]
    names = " and ".join(map(as_typed, folders))
    line = f"{plain} {yes} for this task, {yes} always for all that you ask for in {names}, or {no}"
    paragraph = f"{what_this_task_opens(tx, approval)}\n{line}"
    return paragraph, [("This task", yes), ("Always", f"{yes} always"), ("No", no)]
