"""Judges a trial by the failure that it is to mend: the one definition of "later"."""

import ast

from whycuda.experiment.failures import Failure
from whycuda.experiment.ownership import is_users
from whycuda.experiment.sources import statements_around
from whycuda.host.shell.installer_words import installer_in
from whycuda.model.results.solve import TrialVerdict
from whycuda.model.trace import Frame, Trace, TracedProcess
from whycuda.observe.trace.blame import has_not_started_a_program


def judge(
    before: Failure, trace: Trace, after: Failure | None, *, runs_at_first: bool = False
) -> TrialVerdict:
    """Return how a trial, with its own failure if it had one, compares with an earlier failure.

    With `runs_at_first`, the failing line is known to finish a few times before it fails.
    """
    if after is None and _is_swallowed(before, trace):
        return "same"
    if after is None:
        return "passes" if not trace.stopped or _has_outrun(before, trace) else "undecided"
    if _is_past(before, after, runs_at_first):
        return "past"
    if not before.says_the_same(after) and _is_further(before, after):
        return "further"
    return "same" if before.is_like(after) else "other"


def _is_swallowed(before: Failure, trace: Trace) -> bool:
    """Whether the line never finished in a run that ended well, and the same error was printed."""
    is_printed = before.errors and before.words in trace.output
    return bool(before.is_watched and is_printed) and not trace.got_past


def _has_outrun(before: Failure, trace: Trace) -> bool:
    """Whether a trial that was stopped had left the failure behind, and was not merely slow."""
    if before.kind == "no-gpu" or trace.got_past:
        return True
    if before.is_in_install:  # it prints a build's output only when that fails
        return len(trace.processes) > len(before.trace.processes)
    if (
        before.kind == "status"
        and not before.is_watched
        and _loads_in(trace) > _loads_in(before.trace)
    ):
        return True  # its output may still lie in a buffer
    return trace.output.count("\n") > before.trace.output.count("\n")


def _loads_in(trace: Trace) -> int:
    return sum(bool(it.path and not it.failed) for each in trace.processes for it in each.loads)


def _is_past(before: Failure, after: Failure, runs_at_first: bool) -> bool:
    """Whether the later failure comes after the line of the user's code that held the first."""
    if after.kind == "no-gpu":
        return before.kind != "no-gpu"
    if before.is_in_install:
        ended = (it.status for it in after.trace.processes if installer_in(it.arguments))
        return bool(after.place) and not (after.is_in_install or any(ended))
    if has_not_started_a_program(before.trace):
        earlier = [it.arguments for it in before.trace.processes]
        return bool(after.process and after.errors and after.process.arguments not in earlier)
    if not (before.place and before.process) or before.place == after.place:
        return False
    old, new = _parting(before, after)
    if not (old and new and _is_same_code(old, new) and is_users(old.file, before.process)):
        return after.trace.got_past
    if not _share_a_loop(before, before.process, old, new):
        return new.line > old.line
    # The new failure may come in an earlier turn, unless the old one came in the first.
    return not runs_at_first and (after.trace.got_past or new.line > old.line)


def _parting(before: Failure, after: Failure) -> tuple[Frame, Frame] | tuple[None, None]:
    """Return the outermost frames in which two failures differ."""
    pairs = zip(before.frames, after.frames, strict=False)
    return next(((old, new) for old, new in pairs if old != new), (None, None))


def _is_same_code(old: Frame, new: Frame) -> bool:
    return (old.file, old.function) == (new.file, new.function)


def _share_a_loop(before: Failure, process: TracedProcess, old: Frame, new: Frame) -> bool:
    """Whether a loop of the user's holds both lines, or a call that leads to both."""

    def loops_around(frame: Frame) -> set[int]:
        around = statements_around(frame, process) if is_users(frame.file, process) else []
        return {it.lineno for it in around if isinstance(it, ast.For | ast.AsyncFor | ast.While)}

    callers = before.frames[: before.frames.index(old)]
    return any(map(loops_around, callers)) or bool(loops_around(old) & loops_around(new))


def _is_further(before: Failure, after: Failure) -> bool:
    """Whether a different failure came later, as far as the traces can tell."""
    if before.kind == "no-gpu" or not (before.process and after.process):
        return False
    is_reworded = before.names and before.names == after.names
    if is_reworded and before.frames == after.frames and before.frames[-1:] == (before.place,):
        return False  # the same call stumbles over the same name, in another release's words
    old, new = _parting(before, after)
    if old and new:
        if old.file == new.file and is_users(old.file, before.process):
            return False
        # Another release numbers its lines anew, and a handler lies below what it guards.
        is_same_text = before.placed.get(old.file) == after.placed.get(old.file)
        is_handled = any(it.frames[:1] == (old,) for it in after.errors[1:])
        if is_same_text and _is_same_code(old, new) and new.line > old.line and not is_handled:
            return True
    return _progress(after.process) > _progress(before.process)


def _progress(process: TracedProcess) -> tuple[int, int, int]:
    """Return how much a process got done: its imports, its loads and the programs that it ran."""
    imports = sum(it.succeeded for it in process.imports)
    return imports, sum(bool(it.path) for it in process.loads), len(process.started)
