"""The one request that adds highlights to a digest. However its turn ends, the digest goes out."""

import asyncio
import logging

from wakeful.domain.errors import StoreError
from wakeful.domain.turns import Outcome, Turn
from wakeful.minds.mind import Mind, MindError
from wakeful.runtime.agent import Agent
from wakeful.runtime.delivery import digests
from wakeful.runtime.turns.answer_only import AnswerOnlySession
from wakeful.runtime.turns.briefing_log import BriefingRecord
from wakeful.runtime.turns.end import end_turn
from wakeful.runtime.turns.spending import Spender, SpendingRefused
from wakeful.store.turns import TurnOver

log = logging.getLogger(__name__)

_DEADLINE_SECONDS = 20


async def run(agent: Agent, spender: Spender, mind: Mind, turn: Turn) -> None:
    outcome, detail, text = Outcome.DONE, "", ""
    record = BriefingRecord(agent, turn.id)
    try:
        with agent.store.write() as tx:
            tx.turns.change(turn.id, exposed=True)
            briefing = digests.briefing(tx, agent, spender.mind)
        record.note(briefing)
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                text = await mind.run(briefing, AnswerOnlySession(agent, spender, turn))
        except TimeoutError:
            outcome, detail = Outcome.INTERRUPTED, f"no answer in {_DEADLINE_SECONDS} s"
        except SpendingRefused as error:
            outcome, detail = Outcome.HELD, str(error)
        except MindError as error:
            outcome, detail = Outcome.FAILED, agent.secrets.redact(str(error))
        with record.committing() as tx:
            end_turn(tx, agent, turn.id, outcome, detail, text=text)
    except (TurnOver, StoreError) as error:
        log.warning("The digest goes out without highlights: %r", error)
    finally:
        record.flush()
