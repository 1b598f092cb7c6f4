"""Finds the failure in a script that ends with 0, as after `python train.py | tee log`."""

from msgspec.structs import replace

from whycuda.host.shell.python_words import main_of
from whycuda.model.results.run import Ending
from whycuda.model.trace import Trace, TracedProcess
from whycuda.observe.trace.blame import has_told_its_error, python_above
from whycuda.observe.trace.statuses import has_crashed


def with_lost_status(trace: Trace) -> Trace:
    """Return the trace with the status of the first Python whose failure a script passed over."""
    if trace.ending.status or trace.hung or trace.stopped:
        return trace
    for process in trace.processes[1:]:
        if process.status and _has_died(process, trace) and not _is_expected(process, trace):
            return replace(trace, ending=Ending(status=process.status), has_lost_status=True)
    return trace


def _has_died(process: TracedProcess, trace: Trace) -> bool:
    return process.is_python and (has_told_its_error(process, trace) or has_crashed(process))


def _is_expected(process: TracedProcess, trace: Trace) -> bool:
    """Whether it is a one-line probe, a Python's to judge, or was run again with success."""
    is_probe = main_of(process.arguments[1:]).kind == "code"
    later = (it for it in trace.processes if it.is_python and it.began > process.ended)
    is_retried = any(_files_run(it) == _files_run(process) and not it.status for it in later)
    return is_probe or is_retried or python_above(process, trace) is not None


def _files_run(python: TracedProcess) -> list[str]:
    """Return its script or module, and the scripts that it is given, as a launcher is."""
    main = main_of(python.arguments[1:])
    return [main.value, *(word for word in main.arguments if word.endswith(".py"))]
