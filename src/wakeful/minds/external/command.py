"""Runs the `command` mind: the briefing goes to standard input, and the reply is the output."""

import asyncio

from wakeful.minds.external.driver import NoAnswer, Setup, provider_env, write
from wakeful.minds.mind import Billing, MindError, Session, Trouble
from wakeful.sandbox.process import Launch, tail

_REPLY_BYTES = 200_000
_EX_TEMPFAIL = 75


class Command:
    def launch(self, setup: Setup) -> Launch:
        return Launch(setup.argv, provider_env(setup))

    async def converse(
        self, process: asyncio.subprocess.Process, setup: Setup, session: Session
    ) -> str:
        assert process.stdout
        write(process, f"{setup.briefing.system}\n\n{setup.conversation}\n", last=True)
        reply = await tail(process.stdout, _REPLY_BYTES)
        if (code := await process.wait()) == _EX_TEMPFAIL:
            raise MindError(Trouble.OUTAGE, Billing.UNKNOWN, "the command asked to be tried later")
        if code:
            raise NoAnswer
        return reply
