"""What to say of a change of packages, should it help."""

from collections.abc import Collection, Sequence

from whycuda.experiment.bench import Variation
from whycuda.experiment.candidates.common.clues import warns_of_a_risk
from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.moves import Move
from whycuda.experiment.inquiry import Lead
from whycuda.model.actions import Install
from whycuda.model.findings import Evidence, Remedy
from whycuda.model.repairs import ReplacePackages
from whycuda.model.versions import numbers
from whycuda.rules.describing import listed
from whycuda.rules.findings import machine_finding
from whycuda.rules.remedies.change_words import change_words, changed_words

CAUSE = "package-mismatch"


def variation_for(installed: Installed, move: Move) -> Variation:
    repair = ReplacePackages(_pins(move), move.removed, index_url=move.index_url)
    instead = f" in place of {listed(move.removed)}" * bool(move.removed)
    return Variation(f"with {changed_words(installed.snapshot, _pins(move))}{instead}", (repair,))


def lead_for(installed: Installed, move: Move, asked: Collection[str], summary: str) -> Lead:
    """Return the lead that makes a move, which began with the packages in `asked`."""
    along = [name for name in move.versions if name not in asked]
    advice = change_words(installed.snapshot, _pins(move, asked), 3)
    if along:
        advice += f"; along with that, {change_words(installed.snapshot, _pins(move, along))}"
    action = Install(_pins(move), with_dependencies=False, index_url=move.index_url)
    evidence = _changes(installed, move, list(asked), "change")
    evidence += _changes(installed, move, along, "along")
    had = {it: installed.packages[it].version for it in asked if it in installed.packages}
    goes_back = any(numbers(move.versions[it]) < numbers(had[it]) for it in had)
    if goes_back and warns_of_a_risk(installed.failure):
        cost = "the error warns of a security risk; the older release may just not check for it"
        evidence += [Evidence("costs", cost)]
    finding = machine_finding(
        CAUSE, next(iter(asked)), summary, evidence, [Remedy.of(advice, action)], stage="start"
    )
    return Lead(variation_for(installed, move), finding)


def lead_in_place_of(installed: Installed, move: Move, subject: str, summary: str) -> Lead:
    """Return the lead that installs a move's first package, and removes others of its module."""
    advice = "".join(f"remove {it}, and " for it in move.removed)
    advice += change_words(installed.snapshot, _pins(move))
    remedy = Remedy.of(advice, Install(_pins(move), move.removed, with_dependencies=False))
    finding = machine_finding(CAUSE, subject, summary, (), [remedy], stage="start")
    return Lead(variation_for(installed, move), finding)


def _pins(move: Move, only: Collection[str] = ()) -> tuple[str, ...]:
    return tuple(f"{name}=={move.versions[name]}" for name in only or move.versions)


def _changes(installed: Installed, move: Move, names: Sequence[str], label: str) -> list[Evidence]:
    replaced = (name for name in names if name in installed.originals)
    changes = [f"{installed.title(name)} → {move.versions[name]}" for name in replaced]
    return (
        [Evidence(label, listed(changes, 6), names=tuple(installed.in_traceback))]
        if changes
        else []
    )
