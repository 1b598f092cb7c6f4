"""What the rules and the signatures make of the first failure, with the trace's help."""

import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.diagnosis.deaths import with_printed_signal
from whycuda.diagnosis.symptoms.endings import with_death
from whycuda.experiment.installing import installer_of, isolating_installer, python_served_by
from whycuda.experiment.intended_environment import python_lacking_a_program
from whycuda.features.check.examining import report_on, with_modules_asked, with_suspects_hashed
from whycuda.features.check.presenting import without_causes
from whycuda.features.run.explaining import explain_ending, is_build_to_examine, with_limits_hit
from whycuda.features.run.target import Checked, check_suspect, for_target
from whycuda.loaders.view import FileView
from whycuda.logs.scanner import Explanation
from whycuda.model.base import WhycudaError
from whycuda.model.command import Command
from whycuda.model.findings import Report
from whycuda.model.guard import guarded
from whycuda.model.observed.target import Target
from whycuda.model.request import Request
from whycuda.model.snapshot import Snapshot
from whycuda.model.trace import Trace, TracedProcess
from whycuda.model.what_if import WhatIf
from whycuda.observe.command.outcome import CommandOutcome
from whycuda.observe.command.programs import StartedProgram
from whycuda.observe.command.suspects import (
    Suspect,
    application_in,
    builder,
    prime_suspect,
    suspect_for,
)
from whycuda.observe.command.tracebacks import failed_imports
from whycuda.observe.command.transcript import NAME
from whycuda.observe.projects.finding import find_project
from whycuda.observe.trace.blame import failed_process, may_be_users, python_above
from whycuda.observe.trace.examining.real_imports import fatal_imports
from whycuda.observe.trace.examining.snapshot import take_traced_snapshot
from whycuda.observe.trace.real_run import RealRun


class Examined(NamedTuple):
    request: Request | None
    """Names the Python or program to repair, with its variables, folder and limits."""
    snapshot: Snapshot | None
    """It has every system of the target, and the report only those that the process used."""
    report: Report


def examine_failure(run: RealRun, what_if: WhatIf, ignored: Collection[str] = ()) -> Examined:
    """Examine the process that failed. A command that ended well is taken to have lost the GPU."""
    if examined := _environment_lacking_a_program(run, what_if):
        return examined
    explanation, tail = run.outcome.transcript.finish()
    ending = with_printed_signal(run.outcome.ending, explanation.report.errors, tail)
    outcome, trace = run.outcome._replace(ending=ending), replace(run.trace, ending=ending)
    suspect, checked = None, Checked(None, Report(target=NAME), [])
    for suspect, process in _suspects(outcome, trace, explanation, tail):
        if (checked := _check(suspect, process, trace, what_if)).snapshot:
            break
    request = suspect.request if suspect and checked.snapshot else None
    report = explain_ending(outcome, explanation, tail, suspect, lambda *_: checked)
    if report is None:
        proven = (it for it in checked.report.errors if it.certainty == "proven")
        of_loads = [it for it in proven if "from-load" in it.traits]
        report = checked.report.with_findings(with_death(of_loads, ending))
        report = for_target(checked.snapshot, report, request)
    report = with_limits_hit(report, ending, suspect, tail)
    if what_if != WhatIf():  # it has never run on that machine
        report = replace(report, last_good=None)
    examined = Examined(request, checked.snapshot, without_causes(report, ignored))
    return _with_python_above(_without_bystander(examined, trace), trace, explanation, tail)


def target_at_work(run: RealRun) -> Request | None:
    """Return the Python or the CUDA program that did the work of a command that succeeded."""
    explanation, tail = run.outcome.transcript.finish()
    process = failed_process(run.trace)
    if process and process.is_python and not application_in(run.outcome):
        return _suspect(process, explanation, tail).request
    suspect = prime_suspect(run.outcome, tail)
    return suspect.request if suspect else None


def _environment_lacking_a_program(run: RealRun, what_if: WhatIf) -> Examined | None:
    """Return the environment from which a program is missing. None of its code has failed."""
    environ, folder = run.outcome.environ, run.outcome.working_folder
    python = python_lacking_a_program(Command(run.outcome.command, environ, folder), run.trace)
    if not python:
        return None
    request = Request(python=python, depth="static", environ=environ, working_folder=folder)
    snapshot, report, _ = check_suspect(Suspect(request), (), what_if)
    bare = Report(target=report.target, machine=report.machine)
    return Examined(request, snapshot, bare) if snapshot else None


def _without_bystander(examined: Examined, trace: Trace) -> Examined:
    """Drop a Python that was examined only for a build's tools. The command never ran it."""
    snapshot = examined.snapshot
    has_python = not trace.processes or any(it.is_python for it in trace.processes)
    if has_python or not (snapshot and snapshot.target.kind == "python"):
        return examined
    program, folder = trace.processes[0].executable, trace.processes[0].working_folder
    target = Target(kind="program", executable=program, working_folder=folder)
    snapshot = replace(snapshot, target=target, systems=(), pins=())
    return Examined(None, snapshot, replace(examined.report, target=program))


def _with_python_above(
    examined: Examined, trace: Trace, explanation: Explanation, tail: str
) -> Examined:
    """Put the Python that started a failing program in its place, since only that can be pinned."""
    is_program = examined.snapshot and examined.snapshot.target.kind == "program"
    program = failed_process(trace) if is_program else None
    if program and (python := python_above(program, trace)):
        request = _suspect(python, explanation, tail).request
        with guarded("the trace", []), suppress(WhycudaError):
            snapshot, _ = take_traced_snapshot(request, python, trace)
            return examined._replace(request=request, snapshot=snapshot)
    return examined


def with_named_project(examined: Examined, project: str | None) -> Examined:
    """Return the failure's target as made from the project that the user has named."""
    request, snapshot = examined.request, examined.snapshot
    if project is None or not (request and snapshot):
        return examined
    named = find_project(FileView(), snapshot.target, {}, project)
    snapshot = replace(snapshot, target=replace(snapshot.target, made_from=named))
    return examined._replace(request=replace(request, project=project), snapshot=snapshot)


def _suspects(
    outcome: CommandOutcome, trace: Trace, explanation: Explanation, tail: str
) -> Iterator[tuple[Suspect, TracedProcess | None]]:
    """Yield what to examine: the process that failed, then others in case that cannot be."""
    blamed = failed_process(trace)
    if application := application_in(outcome):
        yield application._replace(expects_gpu=not outcome.ending.status), blamed
    if isolating_installer(blamed) and (installer := installer_of(blamed, trace)):
        # The build's own environment is gone. What can be changed is the one that it was for.
        if installer.is_python:
            yield _suspect(installer, explanation, tail), installer
        elif python := python_served_by(installer):
            environ, folder = installer.environ, installer.working_folder
            yield Suspect(Request(python=python, environ=environ, working_folder=folder)), None
    own = [it for it in (blamed,) if it and may_be_users(it)]
    pythons = [it for it in reversed(trace.processes) if it.is_python]
    for process in (*own, *pythons[:1], *filter(None, [blamed])):
        suspect = _suspect(process, explanation, tail)
        suspect = suspect._replace(expects_gpu=not outcome.ending.status)
        if is_build_to_examine(explanation, suspect if process.is_python else None):
            suspect = builder(outcome, suspect if process.is_python else None) or suspect
        yield suspect, process if suspect.request.python or suspect.request.program else None
        if process.is_python:  # one that the loader does not start is a program like any other
            yield _suspect(replace(process, is_python=False), explanation, tail), process


def _suspect(process: TracedProcess, explanation: Explanation, tail: str) -> Suspect:
    """Return a process as `run` would take it, but with the modules that it really imported."""
    mapped = {load.path for load in process.loads if load.path}
    words, folder = process.arguments, process.working_folder
    program = StartedProgram(process.executable, words, process.is_python, process.environ, folder)
    program.mapped, program.limits = mapped, process.limits or None
    suspect = suspect_for(program, tail)
    request = suspect.request
    if process.import_path:  # it had the hook
        tops = {it.module.partition(".")[0] for it in process.imports if it.file}
        files = (name for name in request.named if not name.isidentifier())  # DLLs that it opened
        named = (*sorted(tops - sys.stdlib_module_names), *files)
        request = replace(request, named=named, imports=fatal_imports(process))
    elif process.is_python:
        request = replace(request, imports=failed_imports(tail))
    signed = (each.facts.get("system") for each in explanation.suspicions)
    named = tuple(dict.fromkeys((*request.named, *request.imports, *filter(None, signed))))
    return suspect._replace(request=replace(request, named=named))


def _check(
    suspect: Suspect, process: TracedProcess | None, trace: Trace, what_if: WhatIf
) -> Checked:
    """Examine a suspect by its trace, or as `run` does where that has too little of it."""
    if process and (process.import_path or not process.is_python):
        with guarded("the trace", []), suppress(WhycudaError):
            return _check_traced(suspect.request, process, trace, what_if)
    return check_suspect(suspect, (), what_if)


def _check_traced(
    request: Request, process: TracedProcess, trace: Trace, what_if: WhatIf
) -> Checked:
    whole, used = take_traced_snapshot(request, process, trace)
    request = replace(request, named=tuple(used))
    taken = replace(whole, systems=tuple(it for it in whole.systems if it.id in used))
    taken, report = with_suspects_hashed(taken, report_on(taken, request, what_if))
    taken, report = with_modules_asked(taken, report, request, what_if)
    return Checked(replace(taken, systems=whole.systems), report, used)
