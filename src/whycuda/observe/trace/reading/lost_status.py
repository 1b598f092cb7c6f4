"""Finds the failures that a script passes over, as in `python train.py | tee log`."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from whycuda.host.shell.python_words import main_of
from whycuda.host.shell.scripts import ShellStatement
from whycuda.model.command import Command
from whycuda.model.results.run import Ending
from whycuda.model.trace import Trace, TracedProcess
from whycuda.observe.trace.blame import has_told_its_error, python_above
from whycuda.observe.trace.shell_scripts import files_run_by, starts, statements_in_scripts
from whycuda.observe.trace.statuses import NOT_FOUND, has_crashed, is_refused

_NOT_FOUND = re.compile(r": (\S+): (?:(?:command )?not found|No such file or directory)$", re.M)


def with_lost_status(trace: Trace, command: Command) -> Trace:
    """Return the trace with those failures marked. A status of 0 gives way to the first one's."""
    failed = [it for it in trace.processes[1:] if it.status and not python_above(it, trace)]
    if trace.hung or trace.stopped or not (failed or _NOT_FOUND.search(trace.output)):
        return trace
    script = [statement for _, statement in statements_in_scripts(command, trace)]
    lost = [it for it in failed if _is_passed_over(it, trace, script)]
    marked = (replace(it, is_passed_over=True) if it in lost else it for it in trace.processes)
    trace = replace(trace, processes=tuple(marked))
    if trace.ending.status:
        return trace
    status = lost[0].status if lost else NOT_FOUND * _has_skipped_its_python(trace, script)
    return replace(trace, ending=Ending(status=status), has_lost_status=True) if status else trace


def _is_passed_over(process: TracedProcess, trace: Trace, script: Sequence[ShellStatement]) -> bool:
    """Whether it failed, and was neither a probe nor run again with success."""
    later = [it for it in trace.processes if it.began > process.began and not it.status]
    if not process.is_python:
        return is_refused(process) and all(it.executable != process.executable for it in later)
    pythons = [it for it in later if it.is_python and not python_above(it, trace)]
    is_retried = any(files_run_by(it) == files_run_by(process) for it in pythons)
    if is_retried or main_of(process.arguments[1:]).kind == "code":
        return False
    own = [it for it in script if starts(it, process)]
    is_tested = any(it.is_tested for it in own)
    if has_told_its_error(process, trace) or has_crashed(process):
        return not (is_tested and pythons)
    # A mere status may be a tool's answer, as pip's is. So only that of the last step counts.
    is_users = files_run_by(process)[-1].endswith(".py")
    return bool(own and is_users) and not (is_tested or pythons or process.errors)


def _has_skipped_its_python(trace: Trace, script: Sequence[ShellStatement]) -> bool:
    """Whether a Python file was never run, since the shell did not find the program for it."""
    missing = set(_NOT_FOUND.findall(trace.output))
    steps = (it for it in script if it.words and it.words[0] in missing and not it.is_tested)
    pythons = [it for it in trace.processes if it.is_python]
    return any(
        any(word.endswith(".py") for word in step.words)
        and not any(starts(step, it) or not it.arguments[1:] for it in pythons)
        for step in steps
    )
