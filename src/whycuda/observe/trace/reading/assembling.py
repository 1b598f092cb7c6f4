"""Makes the Trace of a command that has ended."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.host.files import names_or_empty, read_or_empty
from whycuda.model.command import Command
from whycuda.model.results.run import Ending
from whycuda.model.trace import Trace
from whycuda.observe.command.programs import StartedProgram
from whycuda.observe.command.transcript import TAIL
from whycuda.observe.trace.folder import TraceFolder
from whycuda.observe.trace.reading.endings import with_endings
from whycuda.observe.trace.reading.loader_logs import read_loader_logs
from whycuda.observe.trace.reading.lost_status import with_lost_status
from whycuda.observe.trace.reading.notes import read_notes
from whycuda.observe.trace.reading.processes import Joined, joined_processes
from whycuda.observe.trace.reading.relayed import with_relayed_errors
from whycuda.observe.trace.reading.workers import with_workers_error
from whycuda.observe.trace.variables import TraceVariables

_LINES_OF_EACH_LOG, _LINES_OF_ALL_LOGS = 100, 400


class Witnessed(NamedTuple):
    """What could be seen of a command from outside."""

    ending: Ending
    began: float
    """By `time.time`."""
    seconds: float
    output: bytes
    members: Sequence[StartedProgram]
    hung: bool = False
    stopped: bool = False


def read_trace(
    command: Command, folder: TraceFolder, variables: TraceVariables, witnessed: Witnessed
) -> Trace:
    """Return the trace. `command` is without the trace's variables."""
    trace = Trace(
        ending=witnessed.ending,
        seconds=witnessed.seconds,
        output=witnessed.output.decode("utf-8", "replace").replace("\r\n", "\n"),
        is_output_cut=len(witnessed.output) >= TAIL,
        nvidia_log=_nvidia_log(folder.nvidia_logs),
        hung=witnessed.hung,
        stopped=witnessed.stopped,
    )
    notes, logs = read_notes(folder.notes), read_loader_logs(folder.loader_logs)
    joined = _in_order(list(joined_processes(command, variables, notes, logs, witnessed.members)))
    ended = [with_workers_error(it, joined) for it in with_endings(joined, trace)]
    processes = (
        replace(it, began=it.began - witnessed.began, ended=it.ended - witnessed.began)
        for it in with_relayed_errors(ended, notes)
    )
    return with_lost_status(replace(trace, processes=tuple(processes)), command)


def _in_order(joined: list[Joined]) -> list[Joined]:
    """Return the processes in the order of their start.

    One is noticed some time after it starts, and a short one at its end. But no child is older than
    its parent, and Linux numbers processes in order, until the numbers run out.
    """
    pids = [process.pid for process, _, _ in joined]
    if os.name != "nt" and pids and max(pids) - min(pids) < _pid_limit() // 2:
        return sorted(joined, key=lambda it: it[0].pid)
    began = {process.pid: process.began for process, _, _ in reversed(joined)}
    parents = {process.pid: process.parent for process, _, _ in joined}

    def lineage(pid: int | None, depth: int = 0) -> list[float]:
        is_known = pid in began and depth < len(began)
        return [*lineage(parents[pid], depth + 1), began[pid]] if pid and is_known else []

    return sorted(joined, key=lambda it: (max(times := lineage(it[0].pid)), len(times)))


def _pid_limit() -> int:
    return int(read_or_empty("/proc/sys/kernel/pid_max") or 1 << 15)


def _nvidia_log(folder: str) -> tuple[str, ...]:
    lines = []
    for name in sorted(names_or_empty(folder)):
        text = read_or_empty(os.path.join(folder, name)).decode("utf-8", "replace")
        lines += [line for line in text.splitlines() if line.strip()][-_LINES_OF_EACH_LOG:]
    return tuple(lines[-_LINES_OF_ALL_LOGS:])
