"""The sentences with which `solve` opens and closes."""

import math
import os
from collections.abc import Iterator
from typing import NamedTuple

from whycuda.experiment.failures import Failure
from whycuda.experiment.inquiry import Lead
from whycuda.experiment.investigation import Investigation
from whycuda.features.solve.applying import Applied
from whycuda.features.solve.findings import is_for_want_of_a_gpu
from whycuda.features.solve.verifying import Verifier
from whycuda.model.findings import Report
from whycuda.model.results.solve import SolveOutcome
from whycuda.model.trace import Frame

INTERRUPTED_COMMAND = "The command was interrupted, so there is no failure to look into."
INTERRUPTED_TRIALS = "The trials were interrupted. Nothing was changed."

_VERBS = {"status": "failed", "hang": "hung", "no-gpu": "ended"}


class Hints(NamedTuple):
    """Next steps that depend on how `solve` was called."""

    with_downloads: str
    """The words that follow "run this again", such as `with --yes`."""
    share: str = ""
    """The sentence on asking for help, if there is a better report for that."""


def first_failure(failure: Failure, folder: str) -> str:
    seconds = failure.trace.seconds
    took = f"{seconds:.0f}" if seconds >= 2 else f"{max(seconds, 0.1):.1f}"
    lost = "The script hid a failure, and ended with status 0. " * failure.trace.has_lost_status
    verb = _VERBS[failure.kind]
    return f"{lost}It {verb} after {took} s{_where(failure, folder)}: {failure.words}"


def step_of(lead: Lead) -> str:
    remedy = lead.finding.remedies[0]
    return lead.step or remedy.stated or remedy.summary


def last_word(
    found: Investigation, report: Report, applied: Applied, verifier: Verifier, hints: Hints
) -> tuple[SolveOutcome, str]:
    """Return what became of the command, and in words that and what to do next."""
    if found.proven:
        outcome, result = _after_proof(found, applied, verifier)
    else:
        outcome, result = _unproven(found, report)
    if outcome == "repaired" or is_for_want_of_a_gpu(report):
        return outcome, result
    if found.lacks_downloads:
        step = f"To try the changes that need a download, run this again {hints.with_downloads}."
        return outcome, f"{result.removesuffix('.')}. {step}"
    steps = (*_next_steps(found), hints.share) if outcome == "unsolved" else ()
    return outcome, " ".join(filter(None, (result, *steps)))


def _unproven(found: Investigation, report: Report) -> tuple[SolveOutcome, str]:
    cause = next((finding.cause for finding in report.findings), None)
    if cause == "flaky-failure":
        return "flaky", "Trials cannot explain a failure that comes and goes. Nothing was changed."
    if cause == "program-bug":
        return "program-bug", "Nothing was installed or changed."
    result = "No trial made the command work."
    if not (found.search or found.ran_out_of_time):
        result = "The failure could not be repeated in a trial."
    left = " The steps above are left for you." * bool(report.errors)
    return "unsolved", f"{result} Nothing was changed.{left}"


def _next_steps(found: Investigation) -> Iterator[str]:
    """Yield what the user can do about a failure that no trial has mended."""
    failure, folder = found.whole.failure, found.whole.command.working_folder
    if found.ran_out_of_time:
        more = max(math.ceil(found.bench.seconds * 3 / 60), 5)
        yield f"The time ran out before all was tried: run this again with --budget {more}."
    if failure.frames:
        inner = failure.frames[-1]
        line = _shortened(failure.place or inner, folder)
        is_deeper = failure.place and inner != failure.place
        called = f", in a call that leads to {_shortened(inner, folder)}" if is_deeper else ""
        yield f"Look at {line}, where it {_VERBS[failure.kind]}{called}."
    if failure.kind == "hang":
        yield "If it is only slow, give a longer --timeout."


def _after_proof(
    found: Investigation, applied: Applied, verifier: Verifier
) -> tuple[SolveOutcome, str]:
    folder = found.whole.command.working_folder
    if not applied.id:
        then = f" With that change, {_later(found.remaining, folder)}" if found.remaining else ""
        is_left = all(step.state == "refused" for step in applied.steps)
        left = " Make the tested fix above yourself." * is_left
        return "found", f"Nothing was changed.{left}{then}"
    if any(lead.variation.ignored_settings for lead in found.proven):
        return "partly-repaired", "The program's own setting is left for you to change."
    if verifier.remaining:
        return (
            "partly-repaired",
            f"That fault is repaired, but {_later(verifier.remaining, folder)}",
        )
    if not verifier.ran_command:
        return "partly-repaired", (
            "The import works now. Your command itself was not run again: run it, or let "
            "whycuda do so with --rerun."
        )
    if verifier.was_stopped:
        return "repaired", "The command gets past that failure now. It was not run to its end."
    again = " Run it again, since what a trial writes is not kept." * found.bench.isolation.is_safe
    return "repaired", f"The command works now.{again}"


def _later(failure: Failure, folder: str) -> str:
    where = _where(failure, folder)
    if failure.may_come_from_isolation:
        return (
            f"the trial then stopped{where}, maybe only because trials have no network and may "
            f"not change your files: {failure.words}. Run the command yourself to be sure."
        )
    bug = ", by what looks like a bug in the program" * failure.looks_like_a_bug
    return f"the command then fails{where}{bug}: {failure.words}"


def _where(failure: Failure, folder: str) -> str:
    return f", at {_shortened(failure.place, folder)}" if failure.place else ""


def _shortened(frame: Frame, folder: str) -> str:
    return str(frame).removeprefix(os.path.join(folder, ""))
