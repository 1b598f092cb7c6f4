"""Picks the process that a failure began in, among all those of a command."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from whycuda.knowledge.libraries import parse_name
from whycuda.model.trace import Frame, RaisedError, Trace, TracedProcess
from whycuda.observe.trace.statuses import KILLED, is_refused

# A hang-up, Ctrl-C, a closed pipe and a request to end: each comes from another process.
_ENDED_BY_OTHERS = (129, 130, 141, 143)
_OF_EXIT_MINUS_ONE = 255
_INSTALLED = re.compile(r"[\\/](?:(?:site|dist)-packages|lib(?:64)?[\\/]python[\d.t]+|Lib)[\\/]")
_LAUNCHER = re.compile(r"<frozen |.*[\\/](?:bin|Scripts)[\\/](?:[^\\/.]+$|[^\\/]+\.exe)")
_MINDS_CHILDREN = re.compile(r"[\\/](?:subprocess\.py|multiprocessing[\\/]|concurrent[\\/])")
_CHILD_FAILED = re.compile(
    r"Child|Process|[Ww]orker|non-?zero|(?:exit|return) ?(?:code|status)|exited|signal|\bdied"
)
_NOT_STARTED = re.compile(
    r"(?m): (?:command )?not found$|: cannot execute|: bad interpreter"
    r"|^(?:\S*env|g?make\S*|\S+: line \d+): \S+: No such file or directory$"
)
_SYSTEM_PROGRAM = re.compile(r"/(?:usr/)?(?:s?bin|lib|libexec)/|[A-Za-z]:\\(?i:windows)\\")


def failed_process(trace: Trace) -> TracedProcess | None:
    """Return the process that failed first, rather than one that only reports or shares that.

    In a hang it is the one that the others wait for, and with no failure the one at work.
    """
    if not trace.processes:
        return None
    if trace.hung:
        return _stuck(trace.processes)
    if trace.stopped or not trace.ending.status:
        return max(trace.processes, key=_claim_to_the_work)
    process = trace.processes[0]
    if has_not_started_a_program(trace) and not any(it.is_passed_over for it in trace.processes):
        return process
    while below := _failure_below(process, trace):
        process = below
    return process


def has_not_started_a_program(trace: Trace) -> bool:
    """Whether a shell or the like has failed since a program was missing or could not be run."""
    if not (trace.processes and trace.ending.status) or trace.processes[0].is_python:
        return False
    lines = trace.output.splitlines()
    if trace.has_lost_status:  # the script went on
        is_only_loss = not any(it.is_passed_over for it in trace.processes)
        return is_only_loss and bool(_NOT_STARTED.search(trace.output))
    own = (it for it in reversed(lines) if not re.match(r"g?make\S*: (\*\*\*|Leaving)", it))
    is_shells_status = trace.ending.status in (126, 127) or "] Error 127" in trace.output
    # A pipe or a later test may give another status. It counts if nothing else can have failed.
    has_other_failure = any(may_be_users(it) and it.status != 0 for it in trace.processes)
    is_last_word = bool(_NOT_STARTED.search(next(own, "")))
    return is_last_word and (is_shells_status or not has_other_failure)


def python_above(process: TracedProcess, trace: Trace) -> TracedProcess | None:
    """Return the nearest Python that started a process, perhaps through others, or became it."""
    pids = {process.pid, process.parent}
    for earlier in reversed(list(takewhile(lambda it: it is not process, trace.processes))):
        if earlier.pid in pids:
            if earlier.is_python:
                return earlier
            pids.add(earlier.parent)
    # A short program's parent is often unknown, but all descend from the first process.
    return next((it for it in trace.processes[:1] if it.is_python and it is not process), None)


def is_shown(error: RaisedError, output: str) -> bool:
    """Whether the output holds an exception's words."""
    return (error.message.strip().partition("\n")[0][:60] or error.type) in output


def has_told_its_error(process: TracedProcess, trace: Trace) -> bool:
    """Whether its exception was printed or logged. One that is expected is mostly hidden."""
    may_have_scrolled_away = trace.is_output_cut and process.errors_go_to != "nowhere"
    if process.errors_go_to == "file" or may_have_scrolled_away:
        return bool(process.errors)
    return any(is_shown(error, trace.output) for error in process.errors)


def _failure_below(process: TracedProcess, trace: Trace) -> TracedProcess | None:
    """Return the descendant whose failure this process's own is an echo of."""
    failed = [it for it in _nearest_failed(process, trace) if _is_echo(process, it)]
    shown = [it for it in failed if _is_certain(it, trace)]
    if not (shown or process.is_python or _has_cuda(process) or process.crashed_in):
        # A shell tells nobody how its programs end, so the last may have failed unseen.
        unsure = (it for it in _descendants(process, trace) if it.status is None)
        failed += filter(may_be_users, unsure)
    if not (suspects := shown or failed):
        return None
    # Those that ended before the last began were put up with. Of the rest, the first broke all.
    # Short programs get their times from files, and so several may have the very same.
    last = max(reversed(suspects), key=lambda it: it.ended)
    if cause := next((it for it in suspects if _may_have_caused(it, last)), None):
        return cause
    together = (it for it in suspects if it.ended > last.began or it is last)
    return min(together, key=lambda it: (it.status in (None, KILLED), it.ended))


def _may_have_caused(step: TracedProcess, last: TracedProcess) -> bool:
    """Whether a script's earlier step has died, and the last one may only lack its results."""
    if not (step.is_python and step.is_passed_over) or step.ended >= last.began:
        return False
    lacks_input = not last.errors or last.errors[-1].type == "FileNotFoundError"
    return lacks_input or any(it.module for it in step.errors)


def _nearest_failed(process: TracedProcess, trace: Trace) -> Iterator[TracedProcess]:
    """Yield the descendants that failed, but none below those. A compiler's is its parent's."""
    for child in _children(process, trace):
        is_crash = (child.status or 0) > 128 and child.status != _OF_EXIT_MINUS_ONE
        has_failed = bool(child.errors or child.stack or child.status)
        is_notable = child.is_python or is_crash or _has_cuda(child) or is_refused(child)
        if has_failed and is_notable and child.status not in _ENDED_BY_OTHERS:
            yield child
        elif child.status != 0:
            yield from _nearest_failed(child, trace)


def _is_echo(parent: TracedProcess, child: TracedProcess) -> bool:
    """Whether the parent's failure may only be its word that the child has failed."""
    if not parent.errors:
        has_crashed = parent.is_python and (parent.status or 0) > 128 and parent.stack
        return not (has_crashed and parent.status != child.status)
    return any(
        _CHILD_FAILED.search(f"{error.type} {error.message[:300]}")
        or any(is_shown(it, error.message) for it in child.errors)
        for error in parent.errors
    )


def _is_certain(process: TracedProcess, trace: Trace) -> bool:
    """Whether it crashed, or made its error known."""
    is_crash = (process.status or 0) > 128 or is_refused(process)
    return is_crash or has_told_its_error(process, trace)


def _children(process: TracedProcess, trace: Trace) -> list[TracedProcess]:
    """Return its children, with the program that it became. Orphans are the first process's."""
    later = trace.processes[next(n for n, it in enumerate(trace.processes) if it is process) + 1 :]
    if successor := next((it for it in later if it.pid == process.pid), None):
        return [successor]
    pids = {it.pid for it in trace.processes}
    adopts = process.pid == trace.processes[0].pid
    found = (it for it in later if it.parent == process.pid or (adopts and it.parent not in pids))
    return list({it.pid: it for it in reversed(list(found))}.values())[::-1]


def _descendants(process: TracedProcess, trace: Trace) -> Iterator[TracedProcess]:
    for child in _children(process, trace):
        yield child
        if child.status != 0 and not child.is_python:
            yield from _descendants(child, trace)


def _stuck(processes: Sequence[TracedProcess]) -> TracedProcess:
    """Return the first process whose own code waits for no child, or else the latest to start."""
    busy = [it for it in processes if it.stack and not _waits_for_child(it.stack)]
    in_users_code = (it for it in busy if any(map(is_users_frame, it.stack)))
    running = [it for it in processes if it.status is None and may_be_users(it)]
    return next(in_users_code, (running or processes)[-1])


def _waits_for_child(stack: Sequence[Frame]) -> bool:
    last_own = max((at for at, frame in enumerate(stack) if is_users_frame(frame)), default=0)
    return any(_MINDS_CHILDREN.search(frame.file) for frame in stack[last_own:])


def _claim_to_the_work(process: TracedProcess) -> tuple[bool, bool, bool, float]:
    runs_users_code = any(it.importer and is_users_frame(it.importer) for it in process.imports)
    seconds = process.ended - process.began
    return _has_cuda(process), runs_users_code, may_be_users(process), seconds


def is_users_frame(frame: Frame) -> bool:
    """Whether its file is neither installed nor a launcher, as far as its path tells."""
    return not (_INSTALLED.search(frame.file) or _LAUNCHER.match(frame.file))


def may_be_users(process: TracedProcess) -> bool:
    """Whether it is a Python, or any program but the system's own tools."""
    is_own = os.path.isabs(process.executable) and not _SYSTEM_PROGRAM.match(process.executable)
    return process.is_python or process.used_gpu or is_own


def _has_cuda(process: TracedProcess) -> bool:
    """Whether it asked for one of NVIDIA's libraries, other than as a tool that lists the GPUs."""
    return may_be_users(process) and any(parse_name(it.name).family for it in process.loads)
