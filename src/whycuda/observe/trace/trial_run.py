"""A trial: a command under the trace, with no terminal, and stopped once it has shown enough."""

import sys
import time
from collections.abc import Callable, Iterable
from typing import Literal

from msgspec.structs import replace

from whycuda.host.processes.starting import OutputTail
from whycuda.model.command import Command
from whycuda.model.results.run import Ending
from whycuda.model.trace import Trace, Watch
from whycuda.observe.command.outcome import CannotStart
from whycuda.observe.command.programs import StartedProgram
from whycuda.observe.command.transcript import TAIL
from whycuda.observe.trace.folder import TraceFolder
from whycuda.observe.trace.pruning import pruning
from whycuda.observe.trace.reading.assembling import Witnessed, read_trace
from whycuda.observe.trace.statements import Statement, statement_at
from whycuda.observe.trace.variables import MARK, TraceVariables

if sys.platform == "win32":
    from whycuda.observe.command.windows.unattended import Unattended
else:
    from whycuda.observe.command.linux.unattended import Unattended

_PAUSE_SECONDS = 0.02
_PATIENCE_SECONDS = 3


def run_trial(
    command: Command,
    watch: Watch,
    folder: str,
    wrap: Callable[[Command], Command] = lambda it: it,
    bytecode_folder: str | None = None,
) -> Trace:
    """Run a command under the trace, and end all that it started. Any thread may call this.

    `folder` is an empty one for the trace's files. `wrap` gets the command with the trace's
    variables, and returns the command that runs it in isolation. Trials with the same
    `bytecode_folder` compile each module only once.
    """
    files = TraceFolder(folder)
    variables = TraceVariables(command, files, may_hang=bool(watch.silence))
    statement = statement_at(watch.place, command) if watch.place else None
    files.prepare(
        {
            "leaving-programs": variables.leaving_programs,
            "may-hang": [watch.silence] if watch.silence else [],
            "ignored-settings": watch.ignored_settings,
            "place": statement or (),
            "bytecode": [bytecode_folder] if bytecode_folder else [],
        }
    )
    wrapped = wrap(replace(command, environ=command.environ | variables.added))
    wrapped = replace(wrapped, soft_limits=command.soft_limits | wrapped.soft_limits)
    try:
        with pruning(files):
            witnessed = _witness(wrapped, watch, files)
    except CannotStart as error:
        return Trace(ending=Ending(status=error.status), seconds=0.0, output=f"{error}\n")
    trace = read_trace(command, files, variables, witnessed)
    is_past = bool(statement and files.is_past and not _failed_in(statement, trace))
    return replace(
        trace, reached_place=files.is_reached, finished_place=files.is_past, got_past=is_past
    )


def _witness(command: Command, watch: Watch, files: TraceFolder) -> Witnessed:
    began, running = time.time(), Unattended(command)
    try:
        output = OutputTail(running.output, TAIL)
        reason = _follow(running, output, watch, files)
        seconds = time.time() - began
        if reason == "hung":
            running.ask_for_stacks()
            files.await_stacks()
    finally:
        ending = running.end()
    members = tuple(_traced(running.tree.members))
    hung, stopped = reason == "hung", reason == "stopped"
    printed = output.take(_PATIENCE_SECONDS)
    return Witnessed(ending, began, seconds, printed, members, hung, stopped)


def _follow(
    running: Unattended, output: OutputTail, watch: Watch, files: TraceFolder
) -> Literal["ended", "hung", "stopped"]:
    """Wait until the command ends or must be ended, and return which it is."""
    began = time.monotonic()
    while running.follow(_PAUSE_SECONDS):
        now = time.monotonic()
        if watch.silence and now > output.heard_at + watch.silence:
            return "hung"
        has_run_enough = watch.enough is not None and now > began + watch.enough
        if now > began + watch.seconds or (has_run_enough and files.is_past):
            return "stopped"
    return "ended"


def _traced(members: Iterable[StartedProgram]) -> Iterable[StartedProgram]:
    """Return the programs without those that only start the command, such as its isolation."""
    return (it for it in members if any(MARK in each.environ for each in (it, *it.ancestors)))


def _failed_in(statement: Statement, trace: Trace) -> bool:
    """Whether a trial failed in the statement after all, as in a later turn of its loop."""
    if not trace.ending.status or trace.stopped:
        return False
    stacks = [process.stack for process in trace.processes]
    stacks += (error.frames for process in trace.processes for error in process.errors)
    return any(statement.holds(frame) for stack in stacks for frame in stack)
