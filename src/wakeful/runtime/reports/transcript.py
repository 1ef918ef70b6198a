"""Tells what happened in a turn, in order: as structured events, and as text."""

from typing import Any

from wakeful.domain.text import clip, iso, quote, usd
from wakeful.domain.turns import ROUND, Turn
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx

Entry = dict[str, Any]
_MOST_CAUSES = 50


def events(tx: Tx, agent: Agent, turn: Turn) -> list[Entry]:
    seqs = tx.inbox.seqs_of_turn(turn.id)
    causes = [event.id for event in map(tx.inbox.by_seq, seqs[:_MOST_CAUSES]) if event]
    found: list[Entry] = [
        {"event": "started", "at": turn.started_at, "reason": turn.reason, "inbox": causes}
        | {"inbox_count": len(seqs)}
    ]
    found += [{"event": "request", **request} for request in tx.ledger.requests(turn.id)]
    round_number = 1
    for call in tx.calls.of_turns([turn.id]):
        entry: Entry = {"event": "call", "tool": call.tool, "arguments": call.arguments}
        if call.tool == ROUND:
            entry = {"event": "round", "number": (round_number := round_number + 1)}
        found.append(entry | {"at": call.at, "result": call.result, "replaced": call.replaced})
    found += [
        {"event": "message", "at": m.at, "kind": m.kind, "state": m.state, "text": m.text}
        for m in tx.outbox.of_turns([turn.id])
    ]
    if turn.ended_at and not turn.is_lost:
        ending = {
            "outcome": turn.outcome,
            "state": turn.state,
            "detail": turn.detail,
            "text": turn.summary,
        }
        found.append({"event": "ended", "at": turn.ended_at} | ending)
    found.sort(key=lambda entry: entry["at"])
    return [entry | {"at": iso(entry["at"], agent.settings.zone)} for entry in found]


def as_text(entries: list[Entry]) -> str:
    return "\n".join(f"{entry['at'][11:19]} {_said(entry)}" for entry in entries)


def _said(entry: Entry) -> str:
    match entry["event"]:
        case "request":
            tokens = f"{entry['input_tokens']:,} tokens in, {entry['output_tokens']:,} out"
            return f"Request: {tokens}, {usd(entry['usd'])} {entry['state']}"
        case "call":
            replaced = entry["replaced"] and f"\nIt replaced:\n{quote(entry['replaced'])}"
            result = quote(clip(entry["result"] or "(no result)", 2000))
            return f"{entry['tool']} {entry['arguments']}\n{result}{replaced or ''}"
        case "round":
            return f"Round {entry['number']}, after:\n{quote(entry['result'])}"
        case "message":
            return f"Message ({entry['kind']}, {entry['state']}):\n{quote(entry['text'])}"
        case "ended":
            return f"Ended: {entry['state']}. Its own account:\n{quote(entry['text'])}"
    return "Started"
