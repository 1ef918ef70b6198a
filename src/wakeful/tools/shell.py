"""The shell tool: in the sandbox, or outside it with the owner's approval."""

import asyncio
import shlex
import sys
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from wakeful.checks.probes import Prober
from wakeful.config.grants import Grant
from wakeful.domain.approvals import OtherAction
from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line, quote, span
from wakeful.policy.permissions import Act, Ruling
from wakeful.policy.trust import granted_command
from wakeful.sandbox import backends, gate
from wakeful.sandbox.changes import watching
from wakeful.sandbox.process import Launch, scratch_folder, started, tail
from wakeful.sandbox.view import View, view_for
from wakeful.snapshots.keeping import keeping
from wakeful.tools.approvals import ask, is_asking_for
from wakeful.tools.tool import Result, RunProgram, Scope, Tool, TurnScope
from wakeful.workspace.places import as_typed

_SECONDS = 600
_KEPT_BYTES = 100_000


class Shell(BaseModel):
    command: str
    cwd: str = "."
    outside: bool = False


async def _shell(scope: Scope, wanted: Shell) -> Result:
    turn, grant, command = scope.turn, scope.grant, wanted.command
    if "\0" in command or len(command) > _KEPT_BYTES:
        raise BadInput("a command has at most 100,000 characters, and no NUL")
    if not (folder := scope.workspace.locate(wanted.cwd)).is_dir():
        raise BadInput("cwd is not a folder")
    if wanted.outside or not backends.find():
        ruling = scope.allow_or_ask(Act.LEAVE_SANDBOX)
        return _ask(scope, ruling, command, folder, "outside the sandbox, as you")
    view = _view(scope, exposed=turn.exposed, granted=grant.dirs)
    # What it would get from a host, or read among marked files, is outside text.
    exposing = bool(grant.hosts) or any(map(folder.is_relative_to, view.hidden))
    ruling = scope.allow_or_ask(
        Act.RUN_EXPOSING_COMMAND if exposing else Act.RUN_COMMAND,
        granted=granted_command(command, grant.commands),
    )
    if ruling.asks or is_asking_for(scope, folder):
        return _ask(scope, ruling, command, folder, "in the sandbox")
    if exposing and not view.exposed:
        view = _view(scope, exposed=True, granted=grant.dirs)
    async with _undoable(scope, folder, view.writable), watching(scope.store, view, turn.id):
        output = await _confined(command, folder, view, grant, scope.prober)
    text = scope.redact(output)
    text = text if len(text) <= scope.room // 2 else "…" + text[-scope.room // 2 :]
    return Result(quote(text), exposes=True) if view.exposed else Result(text)


def _ask(scope: Scope, ruling: Ruling, command: str, folder: Path, where: str) -> Result:
    arguments = {"command": command, "folder": str(folder), "runs": where}
    within = None if where.startswith("outside") else folder
    return ask(scope, ruling, OtherAction(tool="shell", arguments=arguments), within=within)


def _undoable(
    scope: TurnScope, cwd: Path, folders: Sequence[Path]
) -> AbstractAsyncContextManager[None]:
    """Also names the command's own project, in case the folder around it is too large to keep."""
    project = scope.workspace.project_of(cwd)
    own = [project] if project and any(map(project.is_relative_to, folders)) else []
    return keeping(scope.store, scope.workspace, scope.turn, [*folders, *own])


def _view(scope: TurnScope, *, exposed: bool, granted: Sequence[str]) -> View:
    with scope.store.read() as tx:
        return view_for(tx, scope.workspace, replace(scope.facts, exposed=exposed), granted)


async def _confined(command: str, folder: Path, view: View, grant: Grant, prober: Prober) -> str:
    env = {name: value for name in grant.secrets if (value := prober.secrets.get(name))}
    if sys.platform == "linux":
        # This lets ~/project be found. The rest of that folder is empty there, and thrown away.
        env["HOME"] = str(Path.home().resolve())
    with scratch_folder() as scratch:
        async with gate.opened(scratch, None, grant.hosts) as entry:
            if grant.hosts:
                proxy = f"http://wakeful:{entry.token}@127.0.0.1:{entry.port}"
                env |= {"HTTPS_PROXY": proxy, "https_proxy": proxy}
            launch = Launch(["/bin/sh", "-c", f"exec 2>&1 </dev/null\n{command}"], env)
            async with started(
                launch, folder, scratch, view, entry if grant.hosts else None
            ) as process:
                assert process.stdout and process.stderr
                try:
                    async with asyncio.timeout(_SECONDS):
                        output = await tail(process.stdout, _KEPT_BYTES)
                        output += await tail(process.stderr, 1000)
                        code = await process.wait()
                except TimeoutError:
                    return f"[Stopped after {span(_SECONDS)}]"
    return f"{output}\n[Exit status {code}]".strip()


async def _run_approved(scope: TurnScope, arguments: dict[str, str]) -> tuple[bool, str]:
    """Runs a command with the grant of the turn that asked. It may write where it runs."""
    grant, prober = scope.grant, scope.prober
    folder, command = Path(arguments["folder"]), arguments["command"]
    outside = arguments["runs"].startswith("outside")
    if outside and scope.may(Act.LEAVE_SANDBOX).refuses:
        raise BadInput("this agent may no longer run commands outside the sandbox")
    if folder != folder.resolve() or not folder.is_dir():
        raise BadInput(f"{folder} is gone, or leads somewhere else now")
    if outside:
        script = f"cd {shlex.quote(str(folder))} || exit\n{command}"
        async with _undoable(scope, folder, [scope.workspace.root, *scope.workspace.dirs]):
            ran = await prober.run(script, (), _SECONDS)
        return not ran.trouble, ran.account
    if not backends.find():
        raise BadInput(f"there is no sandbox now; {backends.FIX}")
    workspace = scope.workspace.with_dirs(grant.dirs)
    if not workspace.allows(folder):
        raise BadInput(f"{folder} is no longer one of the agent's folders")
    around = max(f for f in (workspace.root, *workspace.dirs) if folder.is_relative_to(f))
    scope = replace(scope, workspace=workspace)
    view = _view(scope, exposed=True, granted=[*grant.dirs, str(around)])
    async with _undoable(scope, folder, view.writable), watching(scope.store, view, None):
        output = await _confined(command, folder, view, grant, prober)
    return output.endswith("[Exit status 0]"), prober.secrets.redact(output)


def _describe(arguments: dict[str, str]) -> str:
    command = one_line(arguments["command"], 200)
    return f"run `{command}` in {as_typed(Path(arguments['folder']))}, {arguments['runs']}"


SHELL = Tool(
    "shell",
    "Run a command in a sandbox with no network. `outside` asks the owner to run it without one.",
    Shell,
    _shell,
    effects=True,
    writes_files=True,
    describe=_describe,
    details=lambda action: {"The command": action["arguments"]["command"]},
    run_approved=RunProgram(_run_approved, lambda stored: not stored["runs"].startswith("outside")),
)
