"""The shell tool: in the sandbox, or outside it with the owner's approval."""

import asyncio
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from wakeful.checks.probes import Prober
from wakeful.config.grants import Grant
from wakeful.domain.approvals import Action, OtherAction
from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line, quote, span
from wakeful.policy.permissions import Act, Ruling
from wakeful.policy.trust import granted_command
from wakeful.sandbox import backends, gate, outside
from wakeful.sandbox.changes import watching, watching_outside
from wakeful.sandbox.process import Launch, started, tail
from wakeful.sandbox.reach import named_paths, projects_of, reaches
from wakeful.sandbox.scratch import scratch_folder
from wakeful.sandbox.staging import staged
from wakeful.sandbox.view import View, marked_in, view_for
from wakeful.snapshots.keeping import keeping
from wakeful.tools.approvals import ask, is_asking_for
from wakeful.tools.tool import Result, RunProgram, Scope, Tool, TurnScope
from wakeful.workspace.files import printed
from wakeful.workspace.places import HOW_TO_OPEN, as_typed

_SECONDS = 600
_KEPT_BYTES = 100_000
# The last is how Seatbelt refuses.
_READ_ONLY = re.compile(r"read-only file ?system|readonly database|erofs|operation not permitted")


class Shell(BaseModel):
    command: str
    cwd: str = "."
    outside: bool = False


async def _shell(scope: Scope, wanted: Shell) -> Result:
    turn, grant, command, workspace = scope.turn, scope.grant, wanted.command, scope.workspace
    if "\0" in command or len(command) > _KEPT_BYTES:
        raise BadInput("a command has at most 100,000 characters, and no NUL")
    if not (folder := workspace.locate(wanted.cwd)).is_dir():
        raise BadInput("cwd is not a folder")
    if wanted.outside or backends.trouble():
        return await _ask_to_leave(scope, command, folder)
    named = await asyncio.to_thread(named_paths, command, folder, workspace.home)
    projects = projects_of(workspace, [folder, *named])
    with scope.store.read() as tx:
        marked = [] if turn.exposed else marked_in(tx, workspace)
    exposed = turn.exposed or bool(grant.hosts) or reaches(workspace, marked, folder, named)
    privileged = grant.hosts or (exposed and grant.secrets)
    ruling = scope.allow_or_ask(
        Act.RUN_EXPOSING_COMMAND if privileged else Act.RUN_COMMAND,
        granted=granted_command(command, grant.commands),
    )
    waiting = [place for place in (folder, *projects) if is_asking_for(scope, place)]
    if ruling.asks or waiting:
        return _ask(scope, ruling, command, folder, next(iter(waiting + projects), folder))

    # A turn that was not exposed when it chose the command may write where the command works.
    chosen = [] if turn.exposed else [workspace.root, *projects]
    view = _view(scope, exposed=exposed, opened=chosen)
    async with (
        _undoable(scope, folder, view.writable, view.unwritable),
        watching(scope.store, view, turn.id),
    ):
        _, output = await _confined(command, folder, view, grant, scope.prober)
    text = scope.redact(output)
    text = text if len(text) <= scope.room // 2 else "…" + text[-scope.room // 2 :]
    exposes = exposed or _names_any(output, marked)
    text = quote(text) if exposes else text
    if any(map(workspace.is_closed, named)):
        text += f"\n[A secret file reads as empty here; {HOW_TO_OPEN}.]"
    closed = [one for one in projects if not any(map(one.is_relative_to, view.writable))]
    if closed and turn.asked and _met_read_only(output):
        question = _ask(scope, scope.allow_or_ask(Act.WRITE_DIRS), command, folder, closed[0])
        text += f"\n[It could not write in {as_typed(closed[0])}.] {question.text}"
    return Result(text, exposes=exposes)


def _names_any(output: str, marked: Sequence[Path]) -> bool:
    """Says whether the output has a marked file's name, which can be outside text too."""
    names = {path.name for path in marked if path.name in output}
    return any(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", output) for name in names)


def _met_read_only(output: str) -> bool:
    """Says whether a write was refused. The exit status does not tell: a pipe can swallow it."""
    lines = output.lower().splitlines()
    return any(_READ_ONLY.search(line) and "warning" not in line for line in lines)


def _ask(scope: Scope, ruling: Ruling, command: str, folder: Path, within: Path) -> Result:
    arguments = {"command": command, "folder": str(folder), "runs": "in the sandbox"}
    return ask(scope, ruling, OtherAction(tool="shell", arguments=arguments), within=within)


def _undoable(
    scope: TurnScope, cwd: Path, folders: Sequence[Path], locked: Sequence[Path] = ()
) -> AbstractAsyncContextManager[None]:
    """Also names the command's own project, in case the folder around it is too large to keep."""
    project = scope.workspace.project_of(cwd)
    own = [project] if project and any(map(project.is_relative_to, folders)) else []
    return keeping(scope.store, scope.workspace, scope.turn, [*folders, *own], locked)


async def _ask_to_leave(scope: Scope, command: str, folder: Path) -> Result:
    ruling = scope.allow_or_ask(Act.LEAVE_SANDBOX)
    where = "outside the sandbox, as you"
    arguments: dict[str, Any] = {"command": command, "folder": str(folder), "runs": where}
    if shown := await asyncio.to_thread(
        outside.to_show, scope.store, scope.workspace, command, folder, scope.redact
    ):
        arguments["marked"] = shown
    return ask(scope, ruling, OtherAction(tool="shell", arguments=arguments))


def _view(scope: TurnScope, *, exposed: bool, opened: Sequence[Path]) -> View:
    """Returns a command's view, in which it may write in `opened` as well as where granted."""
    granted = [*scope.grant.dirs, *map(str, opened)]
    workspace, facts = scope.workspace.with_dirs(granted), replace(scope.facts, exposed=exposed)
    with scope.store.read() as tx:
        return view_for(tx, workspace, facts, granted, shell=True)


async def _confined(
    command: str, folder: Path, view: View, grant: Grant, prober: Prober
) -> tuple[bool, str]:
    """Runs a command in the sandbox. Returns whether it worked, and its output and exit status."""
    env = {name: value for name in grant.secrets if (value := prober.secrets.get(name))}
    if sys.platform == "linux":
        # This lets ~/project be found. The rest of that folder is empty there, and thrown away.
        env["HOME"] = str(Path.home().resolve())
    with scratch_folder() as scratch, staged(view) as stage:
        async with gate.opened(scratch, None, grant.hosts) as entry:
            if grant.hosts:
                proxy = f"http://wakeful:{entry.token}@127.0.0.1:{entry.port}"
                env |= {"HTTPS_PROXY": proxy, "https_proxy": proxy}
            argv = ["/bin/sh", "-c", f"exec 2>&1 </dev/null\n{command}"]
            launch = Launch(argv, env, stage=stage)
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
                    return False, f"[Stopped after {span(_SECONDS)}]"
    if stage and stage.refused:
        names = one_line(printed(", ".join(stage.refused)), 300)
        output += f"\n[Not kept: {names}. Change a standing file with the write tool.]"
    return code == 0, f"{output}\n[Exit status {code}]".strip()


async def _run_approved(scope: TurnScope, arguments: dict[str, Any]) -> tuple[bool, str]:
    """Runs a command with the grant of the turn that asked. It may write where it runs."""
    grant, prober = scope.grant, scope.prober
    folder, command = Path(arguments["folder"]), arguments["command"]
    scope = replace(scope, workspace=(workspace := scope.workspace.with_dirs(grant.dirs)))
    if folder != folder.resolve() or not folder.is_dir():
        raise BadInput(f"{folder} is gone, or leads somewhere else now")
    if arguments["runs"].startswith("outside"):
        return await _run_outside(scope, command, folder, arguments.get("marked"))
    if trouble := backends.trouble():
        raise BadInput(f"there is no sandbox now; {trouble}")
    if not workspace.allows(folder):
        raise BadInput(f"{folder} is no longer one of the agent's folders")
    view = _view(scope, exposed=True, opened=[workspace.project_of(folder) or workspace.root])
    async with (
        _undoable(scope, folder, view.writable, view.unwritable),
        watching(scope.store, view, None),
    ):
        worked, output = await _confined(command, folder, view, grant, prober)
    return worked, prober.secrets.redact(output)


async def _run_outside(
    scope: TurnScope, command: str, folder: Path, shown: outside.Shown | None
) -> tuple[bool, str]:
    store, workspace = scope.store, scope.workspace
    if scope.may(Act.LEAVE_SANDBOX).refuses:
        raise BadInput("this agent may no longer run commands outside the sandbox")
    used = await asyncio.to_thread(outside.marked_used, store, workspace, command, folder)
    if names := outside.unshown(used, shown["fingerprints"] if shown else {}):
        raise BadInput(f"{names} changed after the question was put, so it must be asked again")
    projects = projects_of(workspace, [folder, *named_paths(command, folder, workspace.home)])
    undoable = _undoable(scope, folder, [workspace.root, *projects])
    async with undoable, watching_outside(store, workspace, projects):
        script = f"cd {shlex.quote(str(folder))} || exit\n{command}"
        ran = await scope.prober.run(script, (), _SECONDS)
    # The status comes last, where it is kept when long output is cut.
    status = ran.trouble or "exit status 0"
    lines = [ran.errors, ran.out, f"[{status[0].upper()}{status[1:]}]"]
    return not ran.trouble, "\n".join(filter(None, lines))


def _details(action: Action) -> dict[str, str]:
    arguments = action["arguments"]
    return {"The command": arguments["command"], **arguments.get("marked", {}).get("details", {})}


def _describe(arguments: dict[str, str]) -> str:
    command = one_line(arguments["command"], 200)
    # Where it runs comes first, so that no command can be made to read as the end of this.
    return f"run {arguments['runs']}, in {as_typed(Path(arguments['folder']))}: `{command}`"


SHELL = Tool(
    "shell",
    "Run a command in a sandbox with no network. `outside` asks the owner to run it without one.",
    Shell,
    _shell,
    effects=True,
    writes_files=True,
    describe=_describe,
    details=_details,
    run_approved=RunProgram(_run_approved, lambda stored: not stored["runs"].startswith("outside")),
)
