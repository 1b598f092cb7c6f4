"""Joins what the hook, the loader and the sampling each know of a process."""

import os
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from whycuda.host.environ import which
from whycuda.host.shell.python_words import is_python
from whycuda.loaders.view import FileView
from whycuda.model.command import Command
from whycuda.model.trace import TracedLoad, TracedProcess
from whycuda.observe.command.programs import StartedProgram
from whycuda.observe.trace.reading.loader_logs import Logged, loads_of
from whycuda.observe.trace.reading.notes import Noted
from whycuda.observe.trace.variables import TraceVariables

_COMPLAINTS_KEPT = 200
_OF_SITE = ("sitecustomize", "usercustomize")

Joined = tuple[TracedProcess, Noted | None, Logged | None]


def joined_processes(
    command: Command,
    variables: TraceVariables,
    notes: Sequence[Noted],
    logs: Mapping[int, Logged],
    members: Sequence[StartedProgram],
) -> Iterator[Joined]:
    """Yield each process, as yet without its ending, and with the notes and the log of it.

    A process counts once, as its last program, but each Python that it was before counts too.
    """
    seen = [(pid, member) for member in members for pid in member.sightings]
    sampled = dict(sorted(seen, key=lambda it: it[1].sightings[it[0]].last))
    latest = {noted.pid: noted for noted in notes}
    hooked, loads = set[int](), dict[int | None, tuple[TracedLoad, ...]]()
    for noted in notes:
        log = logs.get(noted.pid)
        is_last = latest[noted.pid] is noted and not noted.is_replaced
        if noted.is_fork and not (is_last and not (log and log.program.name)):
            continue  # it was only on its way to start a program
        process = _of_notes(noted, variables)
        if is_last:
            hooked.add(noted.pid)
            process = _with_loads(process, log, sampled.get(noted.pid))
            if noted.is_fork and noted.parent in logs:
                process = replace(process, loads=loads.get(noted.parent, ()) + process.loads)
            loads[noted.pid] = process.loads
        yield process, noted, log if is_last else None
    for pid in sorted((sampled.keys() | logs.keys()) - hooked):
        log, member = logs.get(pid), sampled.get(pid)
        if member and _is_same_program(member, log):
            process = _of_sampling(pid, member, variables)
            if log and not member.environ:  # /proc shows none just as a program starts or ends
                process = replace(process, environ=_of_log(log, command, None, variables).environ)
        elif log and log.program.name:
            process = _of_log(log, command, member, variables)
        else:
            continue
        yield _with_loads(process, log, member), None, log


def _of_notes(noted: Noted, variables: TraceVariables) -> TracedProcess:
    settings = (it for it in noted.settings if not variables.is_own(it.name, it.value))
    plain = (replace(it, value=it.value and variables.value_without(it.value)) for it in settings)
    return TracedProcess(
        pid=noted.pid,
        parent=noted.parent,
        executable=os.path.normpath(noted.executable),
        arguments=noted.arguments or (noted.executable,),
        environ=variables.without(noted.environ),
        working_folder=noted.working_folder,
        limits=noted.limits,
        is_python=True,
        import_path=noted.import_path,
        imports=tuple(it for it in noted.imports.values() if it.module not in _OF_SITE),
        settings=tuple(reversed(dict.fromkeys(reversed(list(plain))))),
        variables_read=noted.variables_read,
        files_opened=tuple(noted.files_opened),
        started=tuple(noted.started),
        modules_missed=noted.modules_missed,
        programs_missed=noted.programs_missed,
        errors_go_to=noted.errors_go_to,
        used_gpu=noted.used_gpu,
        began=noted.began,
        ended=noted.failed_at or noted.last_heard,
    )


def _is_same_program(member: StartedProgram, log: Logged | None) -> bool:
    """Whether the sampling saw the process's last program, and not only the shell that it was."""
    return not (log and log.program.name) or log.program.name == member.arguments[0]


def _of_sampling(pid: int, member: StartedProgram, variables: TraceVariables) -> TracedProcess:
    parent, began, ended = member.sightings[pid]
    return TracedProcess(
        pid=pid,
        parent=parent or None,
        executable=member.executable,
        arguments=member.arguments,
        environ=variables.without(member.environ),
        working_folder=member.working_folder,
        limits=member.limits or (),
        is_python=member.is_python,
        began=began,
        ended=ended,
    )


def _of_log(
    log: Logged, command: Command, earlier: StartedProgram | None, variables: TraceVariables
) -> TracedProcess:
    """Return a process that ended unseen. It is taken to have had its forerunner's variables."""
    pid, name = log.program.pid, log.program.name or ""
    environ = variables.without(earlier.environ) if earlier else command.environ
    folder = earlier.working_folder if earlier else command.working_folder
    if log.program.library_path and "LD_LIBRARY_PATH" not in environ:
        environ = environ | {"LD_LIBRARY_PATH": log.program.library_path}
    path = which(FileView(), name, environ, folder)
    return TracedProcess(
        pid=pid,
        parent=earlier.sightings[pid].parent if earlier else None,
        executable=os.path.normpath(path) if path else name,
        arguments=command.words if name == command.words[0] else (name,),
        environ=environ,
        working_folder=folder,
        is_python=is_python(name),
        began=earlier.sightings[pid].first if earlier else log.last_heard,
        ended=log.last_heard,
    )


def _with_loads(
    process: TracedProcess, log: Logged | None, member: StartedProgram | None
) -> TracedProcess:
    """Return the process with its loads. With no log, those are the files that it mapped."""
    if member:
        process = replace(process, used_gpu=process.used_gpu or member.reached_gpu)
    if not log:
        mapped = sorted(member.mapped) if member else ()
        loads = (TracedLoad(name=os.path.basename(path), path=path) for path in mapped)
        return replace(process, loads=tuple(loads))
    return replace(
        process,
        loads=loads_of(log.program, process.executable, process.working_folder),
        loader_errors=tuple(dict.fromkeys(log.program.complaints))[-_COMPLAINTS_KEPT:],
        ended=process.ended if process.is_python else max(process.ended, log.last_heard),
    )
