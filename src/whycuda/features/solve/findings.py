"""The findings of a first failure: what trials proved, or else what can still be said."""

from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.actions.context import WritingContext, context_of
from whycuda.actions.writer import write_remedies
from whycuda.experiment.failures import Failure
from whycuda.experiment.inquiry import Lead
from whycuda.experiment.investigation import Investigation
from whycuda.experiment.paths import Path
from whycuda.experiment.search import Search
from whycuda.features.check.examining import with_origins_read
from whycuda.features.run.relevance import is_gpu_absent
from whycuda.host.environ import THIS_OS
from whycuda.knowledge.libraries import parse_name
from whycuda.model.findings import (
    CERTAINTIES,
    Certainty,
    Evidence,
    Finding,
    Remedy,
    Report,
    Unchecked,
)
from whycuda.model.results.solve import SolveReport
from whycuda.model.trace import Trace
from whycuda.rules.findings import layer_of, machine_finding

_SAYS_NOTHING = ("unknown-error", "harmless-message")
_OF_THE_MACHINE = ("device", "driver")
_IN_VAIN = "in a trial, the command below was not enough"


def report_on_failure(examined: Report, found: Investigation) -> SolveReport:
    """Return the report as it stands before any repair."""
    search = found.search
    is_open = not (found.proven or found.is_flaky)
    not_tried = search.not_tried if search and (is_open or found.remaining) else {}
    if is_open and is_for_want_of_a_gpu(examined):  # no download and no more time would bring one
        not_tried = {}
    report = SolveReport(
        target=examined.target,
        machine=examined.machine,
        findings=tuple(_findings(examined, found)),
        unchecked=(*found.unchecked, *(Unchecked(*it) for it in not_tried.items())),
        last_good=examined.last_good if is_open else None,
        outcome="unsolved",
        summary="",
        trials=tuple(found.bench.trials),
        ruled_out=tuple(search.ruled_out) if search and is_open else (),
    )
    snapshot = found.snapshot and with_origins_read(found.snapshot, report)
    context = context_of(snapshot, names_target=True) if snapshot else WritingContext(THIS_OS)
    return write_remedies(report, context)


def is_for_want_of_a_gpu(report: Report) -> bool:
    """Whether the command's own error is proven to come from a machine that has no GPU."""
    first = next(iter(report.errors), None)
    return bool(first and first.lines and first.certainty == "proven" and is_gpu_absent(first))


def proven_finding(lead: Lead, found: Investigation) -> Finding:
    """Return the lead's finding as an error that trials have proved."""
    ran = "the command" if found.search and found.search.whole else "the import"
    proof = Evidence("tested", f"{ran} gets past the failure {lead.variation.words}", role="trial")
    kept = (it for it in lead.finding.evidence if it.role not in ("decision", "cost"))
    return replace(lead.finding, severity="error", certainty="proven", evidence=(*kept, proof))


def _findings(examined: Report, found: Investigation) -> Iterator[Finding]:
    search, failure = found.search, found.whole.failure
    if found.proven:
        yield from (proven_finding(lead, found) for lead in found.proven)
        if search and search.best and search.best.last and found.remaining:
            yield from search.best.last.suspicions
        return
    suspected = sorted(found.suspicions, key=lambda it: CERTAINTIES.index(it.certainty))
    seen = [it for it in suspected if it.certainty != "possible"]
    # Isolation can hide a fault of the machine's state, such as a lock that a process holds.
    if found.is_flaky or (found.never_failed_again and not (search or seen)):
        yield _flaky(failure, found)
        return
    said = [it for it in examined.findings if it.key not in {own.key for own in suspected}]
    if _never_sought_a_gpu(failure.trace):
        said = [it for it in said if _bears_on(it, failure) or layer_of(it) not in _OF_THE_MACHINE]
    telling = seen or [it for it in (*suspected, *said) if _bears_on(it, failure)]
    if search and not telling and _is_a_bug(failure, search):
        yield _bug(failure, search, len(found.bench.trials))
        return
    yield from suspected
    yield from _unproved(search.hint) if search and search.hint else ()
    yield from (_with_trials_told(it, search) for it in said)
    yield from (_workaround(*it) for it in (search.workarounds[:1] if search else ()))


def _never_sought_a_gpu(trace: Trace) -> bool:
    """Whether the loader's log shows that a failed command asked for nothing of NVIDIA's."""
    names = {load.name for process in trace.processes for load in process.loads}
    return bool(trace.ending.status and names) and not any(parse_name(it).family for it in names)


def _with_trials_told(finding: Finding, search: Search | None) -> Finding:
    """Return the finding with a remark on each remedy whose commands were tried in vain."""
    remedies = (
        replace(it, stated=f"{it.stated or it.summary} ({_IN_VAIN})")
        if search and it.commands and it.actions in search.in_vain
        else it
        for it in finding.remedies
    )
    return replace(finding, remedies=tuple(remedies))


def _bears_on(finding: Finding, failure: Failure) -> bool:
    """Whether a finding can explain an error that does not speak of its surroundings."""
    if finding.severity != "error" or finding.cause in _SAYS_NOTHING:
        return False
    is_of_machine = layer_of(finding) in _OF_THE_MACHINE
    is_assertion = any(error.type == "AssertionError" for error in failure.errors)
    return bool(finding.lines) or (is_of_machine and is_assertion)


def _is_a_bug(failure: Failure, search: Search) -> bool:
    """Whether it looks like one, and nothing that may still mend it is left."""
    may_be_a_release = search.not_tried and failure.is_a_misfit
    if not search.is_complete or may_be_a_release or search.hint or search.workarounds:
        return False
    # The user's own name or key may well hold a word such as `gpu` or `version`.
    is_of_name = any(it.type in ("NameError", "KeyError") for it in failure.errors[-1:])
    return failure.looks_like_a_bug or (is_of_name and failure.frames[-1:] == (failure.place,))


def _bug(failure: Failure, search: Search, trials: int) -> Finding:
    summary = "this is a bug in the program or its input, and not a fault of its environment"
    if search.not_tried:
        summary = "this looks like a bug in the program or its input, but not all could be tried"
    is_the_users = failure.looks_like_a_bug and not (failure.is_about_a_package or search.not_tried)
    remedies = [Remedy.of("look at that line, and at what it is given")]
    if not is_the_users:
        remedies += [Remedy.of("if it was written for older packages, install those that it names")]
    return machine_finding(
        "program-bug",
        str(failure.place),
        summary,
        [
            Evidence("raised", failure.words, role="seen"),
            Evidence("at", str(failure.place)),
            Evidence("tried", f"{trials} trials, and none got past it"),
        ],
        remedies,
        "predicted" if is_the_users else "possible",
    )


def _flaky(failure: Failure, found: Investigation) -> Finding:
    unchanged = [it for it in found.bench.trials if it.is_control]
    passed = sum(it.verdict == "passes" for it in unchanged)
    summary = "the failure is flaky: the same command fails in some runs and passes in others"
    if not found.is_flaky:
        summary = "the command did not fail again: it is flaky, or its first run changed something"
    evidence = [Evidence("failed", failure.words, role="seen")]
    if passed:
        evidence += [Evidence("passed", f"{passed} of {len(unchanged)} unchanged trials")]
    advice = "look for what differs between runs: a random seed, a race, a shared GPU, the network"
    certainty: Certainty = "proven" if found.is_flaky else "possible"
    return machine_finding(
        "flaky-failure", "the command", summary, evidence, [Remedy.of(advice)], certainty
    )


def _unproved(hint: Path) -> Iterator[Finding]:
    """Yield the findings of changes that helped, but did not get past the failing line."""
    is_cut_off = hint.last and hint.last.failure.lacks_network
    then = "then needs the network, which a trial may lack" if is_cut_off else "still fails"
    for lead in hint.leads:
        finding = lead.finding
        seen = Evidence("tried", f"{lead.variation.words} it gets further, and {then}")
        summary, evidence = lead.if_unproved or finding.summary, (*finding.evidence, seen)
        yield replace(finding, certainty="possible", summary=summary, evidence=evidence)


def _workaround(lead: Lead, why: str) -> Finding:
    remedies = (replace(it, repair=None) for it in lead.finding.remedies[:1])
    return replace(
        lead.finding,
        severity="note",
        summary=f"a workaround, which whycuda does not apply: it passes {lead.variation.words}",
        evidence=(Evidence("but", why),),
        remedies=tuple(remedies),
    )
