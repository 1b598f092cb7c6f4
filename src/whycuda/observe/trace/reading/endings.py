"""Tells how each process ended: its status, its exception or its stack, and where it crashed."""

import os
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from whycuda.host.shell.python_words import main_of
from whycuda.model.trace import Frame, RaisedError, Trace, TracedProcess
from whycuda.observe.command.printed import Dump, last_dump, plain_lines, printed_errors
from whycuda.observe.trace.blame import is_shown
from whycuda.observe.trace.reading.lacking import with_what_lacks
from whycuda.observe.trace.reading.loader_logs import Logged
from whycuda.observe.trace.reading.notes import Noted
from whycuda.observe.trace.reading.processes import Joined
from whycuda.observe.trace.statements import ends_the_program
from whycuda.observe.trace.statuses import REFUSED_BY_LOADER, has_crashed


def with_endings(joined: Sequence[Joined], trace: Trace) -> list[TracedProcess]:
    """Return the processes with their endings. The first of them is the command itself."""
    codes = {pid: code for _, noted, _ in joined if noted for pid, code in noted.children.items()}
    statuses = {pid: 128 - code if code < 0 else code for pid, code in codes.items()}
    if joined and not (trace.hung or trace.stopped):
        statuses[joined[0][0].pid] = trace.ending.status
    processes = [_with_own_ending(*each, statuses, trace) for each in joined]
    if not (trace.hung or trace.stopped):
        told = _with_printed(processes, [noted for _, noted, _ in joined], trace)
        processes = told if trace.ending.status else list(map(_if_uncaught, processes, told))
    return [
        _with_crash_site(_with_lacking(process), log, trace)
        for process, (_, _, log) in zip(processes, joined, strict=True)
    ]


def _with_own_ending(
    process: TracedProcess,
    noted: Noted | None,
    log: Logged | None,
    statuses: Mapping[int, int],
    trace: Trace,
) -> TracedProcess:
    status = None if noted and noted.is_replaced else statuses.get(process.pid)
    if log and (not log.program.has_started or log.program.ends_in_complaint):
        # `ldd` leaves such a log too, but the loader then has no message for the program.
        is_refused = f"{log.program.name}: " in trace.output
        status = status or (REFUSED_BY_LOADER if is_refused else status)
    if not noted:
        return replace(process, status=status)
    status = noted.status if status is None else status
    process = replace(process, status=status)
    if status != 0:
        shown = (it for it in reversed(noted.printed) if it and is_shown(it[0], trace.output))
        # With no sign of its own of failing, it has printed an error and gone on.
        has_failed = noted.has_ended and (status or noted.stack) and not has_crashed(process)
        errors = noted.errors or (next(shown, ()) if has_failed else ())
        process = replace(process, errors=errors, stack=noted.stack)
    dump = last_dump(noted.dump.splitlines(), noted.working_folder)
    return _with_dump(process, dump) if dump else process


def _with_dump(process: TracedProcess, dump: Dump) -> TracedProcess:
    status = process.status if has_crashed(process) or not dump.signal else 128 + dump.signal
    return replace(process, stack=dump.stack, crashed_in=dump.library, status=status)


def _with_printed(
    processes: list[TracedProcess], notes: Sequence[Noted | None], trace: Trace
) -> list[TracedProcess]:
    """Give the Pythons that left no word of their failure what the output shows of it."""
    silent = [
        at
        for at, (process, noted) in enumerate(zip(processes, notes, strict=True))
        if process.is_python and process.status != 0 and not process.errors
        if not (noted and (noted.is_replaced or noted.dump.strip()))
    ]
    if not silent:
        return processes
    processes, lines = list(processes), plain_lines(trace.output)
    folder = processes[silent[-1]].working_folder
    cut_short = [at for at in silent if not ((noted := notes[at]) and noted.has_ended)]
    if cut_short and (dump := last_dump(lines, folder)) and dump.signal:
        at = (_authors(dump.stack, cut_short, processes) or cut_short)[-1]
        processes[at] = _with_dump(processes[at], dump)
    if trace.ending.signal:  # then a traceback is of an error that it survived
        return processes
    known = {_gist(error) for process in processes for error in process.errors}
    silent = [at for at in silent if not has_crashed(processes[at])]
    for chain in (it for it in printed_errors(lines, folder) if _gist(it[0]) not in known):
        for at in _authors(chain[0].frames, silent, processes) or ([] if known else silent[-1:]):
            processes[at] = replace(processes[at], errors=chain)
    return processes


def _if_uncaught(process: TracedProcess, told: TracedProcess) -> TracedProcess:
    """Return a Python without the hook as failed, if nothing can have caught what it printed."""
    outermost = next((frame for it in told.errors[:1] for frame in it.frames), None)
    is_uncaught = outermost and not process.import_path and ends_the_program(outermost)
    return replace(told, status=told.status or 1) if is_uncaught else process


def _gist(error: RaisedError) -> tuple[str, str]:
    return error.type, error.message.strip().partition("\n")[0]


def _authors(
    frames: Sequence[Frame], among: Sequence[int], processes: Sequence[TracedProcess]
) -> list[int]:
    """Return the indices of the Pythons whose script or module these frames begin in."""
    file = frames[0].file if frames else ""
    return [at for at in among if _is_main_file(file, processes[at].arguments[1:])]


def _is_main_file(file: str, words: Sequence[str]) -> bool:
    main = main_of(words)
    if main.kind == "module":
        return f"{os.sep}{main.value.replace('.', os.sep)}" in file
    if main.kind == "code":
        return file == "<string>"
    return os.path.basename(main.value) == os.path.basename(file)


def _with_lacking(process: TracedProcess) -> TracedProcess:
    errors = (with_what_lacks(error, process.imports) for error in process.errors)
    return replace(process, errors=tuple(errors))


def _with_crash_site(process: TracedProcess, log: Logged | None, trace: Trace) -> TracedProcess:
    """Return the process with the library that was being loaded as it died, if one was."""
    may_have_crashed = has_crashed(process) or (process.status is None and trace.ending.signal)
    if process.crashed_in or not may_have_crashed:
        return process
    if log and (loading := log.program.at_work_in):
        name = os.path.basename(loading)
        paths = (it.path for it in reversed(process.loads) if it.path)
        return replace(process, crashed_in=next((it for it in paths if it.endswith(name)), loading))
    # An extension crashed in the function that makes its module, if no other import has begun.
    last = process.imports[-1] if process.imports and has_crashed(process) else None
    is_extension = last and not last.succeeded and (last.file or "").endswith((".so", ".pyd"))
    is_in_it = last and is_extension and process.stack[-1:] == (last.importer,)
    return replace(process, crashed_in=last.file) if last and is_in_it else process
