"""Runs the command once for real, finds what mends it, and makes that repair."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.experiment.bench import Bench, Subject
from whycuda.experiment.failures import Failure, failure_in
from whycuda.experiment.intended_environment import startable
from whycuda.experiment.investigation import Investigation
from whycuda.experiment.isolation.levels import isolations
from whycuda.experiment.scratch import scratch_beside, scratch_folder
from whycuda.experiment.staging.stager import Stager
from whycuda.features.fix.fixing import Confirm
from whycuda.features.run.target import remember_success
from whycuda.features.solve import wording
from whycuda.features.solve.applying import Applied, ProvenRepair, apply_repairs
from whycuda.features.solve.examining import (
    Examined,
    examine_failure,
    target_at_work,
    with_named_project,
)
from whycuda.features.solve.findings import proven_finding, report_on_failure
from whycuda.features.solve.permissions import Permissions
from whycuda.features.solve.verifying import Verifier
from whycuda.model.base import WhycudaError
from whycuda.model.command import Command
from whycuda.model.findings import Report
from whycuda.model.results.solve import SolveReport, TrialSummary
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.observe.trace.real_run import run_for_real
from whycuda.repair.disk.changes import Tell
from whycuda.repair.packages.installers import without_routine
from whycuda.repair.projects.ways import IsProject

_WSL_GPU = "/dev/dxg"


@dataclass(frozen=True)
class SolveOptions:
    seconds: float
    """The budget for trials."""
    silence: float | None = None
    expects_gpu: bool = False
    what_if: WhatIf = WhatIf()  # noqa: RUF009
    ignored: Collection[str] = ()
    output_to_stderr: bool = False
    project: str | None = None
    """As in a `Request`."""


@dataclass(frozen=True)
class Conversation:
    """How `solve` tells and asks its user."""

    tell: Tell
    show_trial: Callable[[TrialSummary], None]
    show_findings: Callable[[Report, Snapshot | None], None]
    """Is called once, before any question about a repair."""
    permissions: Permissions
    confirm: Confirm | None
    hints: wording.Hints
    is_project: IsProject | None = None


class Solved(NamedTuple):
    snapshot: Snapshot | None
    report: SolveReport
    interruption: BaseException | None = None
    """The Ctrl-C or the signal that cut the trials short, to be raised after the report."""


def solve(words: Sequence[str], options: SolveOptions, conversation: Conversation) -> Solved:
    if options.expects_gpu and (os.name == "nt" or os.path.exists(_WSL_GPU)):
        raise WhycudaError("--expect-gpu needs Linux: Windows and WSL do not show who uses the GPU")
    words = startable(words)
    with scratch_folder() as folder:
        run = run_for_real(
            words, folder, silence=options.silence, output_to_stderr=options.output_to_stderr
        )
    failure = failure_in(run.trace, expects_gpu=options.expects_gpu)
    is_here = options.what_if == WhatIf()
    if failure is None:
        if is_here and (request := target_at_work(run)):
            remember_success(run.outcome, request, is_proof=run.trace.used_gpu)
        return Solved(None, SolveReport(outcome="works", summary="The command works."))
    if run.trace.ending.from_outside and not run.trace.hung:
        report = SolveReport(outcome="unsolved", summary=wording.INTERRUPTED_COMMAND)
        return Solved(None, report, SystemExit(run.trace.ending.status))
    if not run.outcome.ends_line:
        conversation.tell("")
    conversation.tell(wording.first_failure(failure, run.outcome.working_folder))
    examined = examine_failure(run, options.what_if, options.ignored)
    examined = with_named_project(examined, options.project)
    command = Command(
        tuple(words), run.outcome.environ, run.outcome.working_folder, {}, _input_file()
    )
    with scratch_beside(examined.snapshot.target if examined.snapshot else None) as scratch:
        solved = _solve(command, failure, examined, scratch, options, conversation)
    if is_here and solved.report.works and examined.request:
        remember_success(run.outcome, examined.request, is_proof=False)
    return solved


def _input_file() -> str | None:
    """Return the file that is this process's input, which trials can read again."""
    path = os.path.realpath("/proc/self/fd/0")
    return path if os.path.isfile(path) and os.access(path, os.R_OK) else None


def _solve(
    command: Command,
    failure: Failure,
    examined: Examined,
    scratch: str,
    options: SolveOptions,
    conversation: Conversation,
) -> Solved:
    snapshot, permissions = examined.snapshot, conversation.permissions
    target, nvml = (snapshot.target, snapshot.probes.nvml) if snapshot else (None, None)
    bench = Bench(
        isolations(target, scratch),
        Stager(snapshot, options.what_if, scratch, without_routine(conversation.tell)),
        options.seconds,
        options.silence,
        options.expects_gpu,
        nvml.gpus if nvml else (),
        conversation.show_trial,
    )
    permissions.on_wait = bench.leave_out
    whole = Subject(command, failure, is_whole=True, given=failure.environ or None)
    found = Investigation(bench, whole, snapshot, examined.report.findings, permissions)
    interruption = None
    try:
        found.run()
    except (KeyboardInterrupt, SystemExit) as stop:
        interruption = stop
    report = report_on_failure(examined.report, found)
    conversation.show_findings(report, snapshot)
    verifier, applied = Verifier(found), Applied(None, ())
    steps = [
        ProvenRepair(proven_finding(it, found), wording.step_of(it), it.variation.repairs)
        for it in found.proven
        if it.variation.repairs
    ]
    if steps and examined.request and not found.needs_the_shell:
        request, confirm = examined.request, conversation.confirm
        applied = apply_repairs(
            request,
            options.what_if,
            bench.stager,
            steps,
            verifier.verify,
            confirm,
            conversation.tell,
            conversation.is_project,
        )
    if failure.is_like(verifier.remaining) and not applied.id:
        found.reconsider()
        report = report_on_failure(examined.report, found)
    outcome, summary = wording.last_word(found, report, applied, verifier, conversation.hints)
    summary = wording.INTERRUPTED_TRIALS if interruption else summary
    report = replace(report, outcome=outcome, summary=summary, repair=applied.id)
    return Solved(snapshot, replace(report, steps=applied.steps), interruption)
