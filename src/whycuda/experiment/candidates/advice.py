"""Candidates from the remedies of the rules and of the log signatures."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whycuda.experiment.bench import Variation
from whycuda.experiment.candidates.switches.instructions import is_for_debugging
from whycuda.experiment.failures import Failure
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Lead, Odds
from whycuda.logs.scanner import Scanner
from whycuda.model import repairs
from whycuda.model.actions import repair_for
from whycuda.model.findings import Finding, Remedy
from whycuda.model.repairs import Repair
from whycuda.model.snapshot import Snapshot
from whycuda.observe.command.transcript import NAME
from whycuda.rules.describing import listed
from whycuda.rules.findings import layer_of
from whycuda.rules.remedies.change_words import changed_words

_OF_A_GPU = re.compile(r"\bcu|gpu|device|provider|kernel|librar|\.so\b|\.dll\b", re.I)
_NOT_MENDED_HERE = ("program-bug", "unknown-error", "harmless-message")


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    for finding in inquiry.findings:
        if finding.severity == "note" or finding.cause in _NOT_MENDED_HERE:
            continue
        for remedy in finding.remedies:
            changes = _repairs_of(remedy)
            if not changes or all(it in inquiry.kept_repairs for it in changes):
                continue
            if all(map(_only_says_more, changes)):
                continue
            tested = replace(finding, remedies=(remedy, *_others(finding, remedy)))
            words = (_words_for(inquiry.stager.snapshot, it) for it in changes)
            variation = Variation(", ".join(words), changes)
            leads = [Lead(variation, tested, _step_for(changes, variation))].copy
            downloads = inquiry.stager.needs_download(changes)
            odds = _odds(finding, remedy, changes, downloads)
            if downloads and _is_beside_the_point(finding, inquiry.failure):
                odds = Odds.REMOTE
            yield Hypothesis(f"running {variation.words}", odds, leads, downloads)


def findings_after(
    failure: Failure, earlier: Sequence[Finding], leads: Sequence[Lead]
) -> tuple[Finding, ...]:
    """Return what is known of a failure that only a trial showed, where no rule can look."""
    scanner = Scanner(NAME)
    scanner.feed(failure.trace.output.encode("utf-8", "replace") + b"\n")
    mended = {lead.finding.key for lead in leads}
    unmet = (it for it in earlier if it.key not in mended and not it.lines)
    of_target = (it for it in unmet if layer_of(it) not in ("device", "driver"))
    return (*scanner.explanation().report.findings, *of_target)


def _repairs_of(remedy: Remedy) -> tuple[Repair, ...]:
    """Return the repairs that take a remedy's every action, or none if one takes a person."""
    if remedy.needs_root:
        return ()
    if remedy.repair:
        return (remedy.repair,)
    taken = tuple(filter(None, map(repair_for, remedy.actions)))
    return taken if len(taken) == len(remedy.actions) else ()


def _only_says_more(repair: Repair) -> bool:
    if not isinstance(repair, repairs.SetVariable):
        return False
    return bool(repair.value) and is_for_debugging(repair.name)


def _others(finding: Finding, tested: Remedy) -> Iterator[Remedy]:
    return (remedy for remedy in finding.remedies if remedy is not tested)


def _odds(finding: Finding, remedy: Remedy, changes: Sequence[Repair], downloads: bool) -> Odds:
    """Return the odds. A log's advice knows nothing of this machine, and a download costs."""
    if finding.severity != "error" or any(map(_is_a_blind_upgrade, changes)):
        return Odds.POSSIBLE
    if not remedy.repair:
        return Odds.POSSIBLE if downloads else Odds.LIKELY
    return Odds.EVIDENT if finding.lines or finding.certainty == "proven" else Odds.LIKELY


def _is_beside_the_point(finding: Finding, failure: Failure) -> bool:
    """Whether it is a fault of the machine, and the failure an exception about something else."""
    is_elsewhere = failure.errors and not (failure.is_in_import or _OF_A_GPU.search(failure.text))
    # The program's own check, such as an `assert`, may well be one for the GPU.
    return bool(is_elsewhere and not finding.lines and failure.is_about_a_package)


def _is_a_blind_upgrade(repair: Repair) -> bool:
    """Whether it takes the newest release, whatever that needs. The search of releases is wiser."""
    if not isinstance(repair, repairs.ReplacePackages) or repair.with_dependencies:
        return False
    return any(">" in it and "=" not in it for it in repair.install)


def _step_for(changes: Sequence[Repair], variation: Variation) -> str:
    """Return what a pin does, where the remedy tells a person to change a shell or its files."""
    is_pin = all(isinstance(it, repairs.SetVariable | repairs.PinVariables) for it in changes)
    return f"run this Python {variation.words}" if is_pin else ""


def _words_for(snapshot: Snapshot, repair: Repair) -> str:
    match repair:
        case repairs.ReplacePackages((), remove):
            return f"without {listed(remove)}"
        case repairs.ReplacePackages(install):
            return f"with {changed_words(snapshot, install)}"
        case repairs.InstallPrivately(_, requirements):
            return f"with a second copy: {listed(requirements)}"
        case repairs.SetVariable(name, value):
            return f"without {name}" if value is None else f"with {name}={value}"
        case repairs.PinVariables():
            return f"with another {listed([*repair.values, *repair.prepend, *repair.drop])}"
        case repairs.PinLibraries(_, paths):
            return f"with {listed(paths, 1)}"
        case repairs.LinkLibrary(path):
            return f"with a link at {path}"
        case repairs.MoveAside(paths):
            return f"without {listed(paths, 1)}"
        case repairs.RemovePin():
            return "without an earlier repair's pin"
    return "with other settings"
