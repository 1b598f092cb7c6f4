"""The hypotheses about packages, from the least disturbing change to the most."""

from collections.abc import Iterator
from functools import partial

from whycuda.experiment.candidates.common.clues import unbuilt_module
from whycuda.experiment.candidates.packages import (
    dropped_names,
    earlier_states,
    families,
    isolated_builds,
    other_builds,
    siblings,
)
from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.moves import Mover, Reach
from whycuda.experiment.candidates.packages.needs.frameworks import absent_frameworks
from whycuda.experiment.candidates.packages.needs.meeting import (
    changing_pip,
    installing_programs,
    meeting_needs,
)
from whycuda.experiment.candidates.packages.optional import removals
from whycuda.experiment.candidates.packages.releases.search import ReleaseSearch
from whycuda.experiment.candidates.packages.suspects.finding import suspects_in
from whycuda.experiment.candidates.packages.suspects.lacks import sole_provider
from whycuda.experiment.candidates.packages.suspects.slips import slip_in
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Odds
from whycuda.experiment.installing import installer_of, isolating_installer
from whycuda.experiment.intended_environment import borrowed_script, failed_activation
from whycuda.observe.trace.blame import python_above
from whycuda.repair.disk.changes import StepError
from whycuda.rules.findings import layer_of

_BELOW_PACKAGES = ("device", "driver")
_OF_THE_MACHINE = ("gpu-out-of-memory", "host-out-of-memory", "process-limit")


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    failure, process = inquiry.failure, inquiry.failure.process
    if process and not process.is_python:  # it may be a package's program, as cmake is
        process = python_above(process, failure.trace) or process
    if not (process and inquiry.stager.snapshot.target.site_packages) or unbuilt_module(failure):
        return
    if failed_activation(inquiry.command, failure.trace):
        return  # packages would go into an environment that was never meant
    try:
        mover = Mover(Installed(inquiry, process))
    except StepError:
        return
    yield from families.hypotheses(mover)
    if not process.is_python or borrowed_script(process):
        yield from installing_programs(mover)
        return
    if installer := isolating_installer(process):  # which hides all that is installed
        yield isolated_builds.hypothesis(mover, installer)
        return
    if installer_of(process, failure.trace) is process and not failure.errors:
        yield from changing_pip(mover)  # what it was told to install is its own job
        return
    only = sole_provider(mover.installed)
    yield from meeting_needs(mover, only)
    yield from absent_frameworks(mover)
    if slip := slip_in(mover.installed):
        inquiry.suspect(slip)
        return
    yield from earlier_states.last_good_state(mover)
    yield from other_builds.hypotheses(mover)
    yield from dropped_names.hypotheses(mover.installed)
    if not _is_the_machines_fault(inquiry):
        yield from _other_releases(mover, only)


def _other_releases(mover: Mover, only: str | None) -> Iterator[Hypothesis]:
    """Yield those for every suspect, or for the `only` package whose change can help."""
    installed = mover.installed
    suspects = [it for it in suspects_in(installed) if only in (None, it.name)]
    searches = [ReleaseSearch(mover, it) for it in suspects if not it.is_a_hunch]
    hunches = [ReleaseSearch(mover, it) for it in suspects if it.is_a_hunch]
    small = [it for it in searches if it.suspect.name not in installed.frameworks]
    yield from siblings.hypotheses(mover, suspects)
    for reach in (Reach.ALONE, Reach.DEPENDENTS):
        yield from (_hypothesis(it, reach) for it in small)
    yield from (_hypothesis(it, Reach.DEPENDENTS) for it in hunches)
    yield from () if only else earlier_states.dependencies_of_their_time(mover)
    yield from (_hypothesis(it, Reach.DEPENDENTS, thorough=True) for it in small)
    yield from () if only else removals(installed)
    if not installed.only_lacks_a_package:  # gigabytes of a framework are the wrong cure for that
        yield from () if only else earlier_states.earlier_years(mover, suspects)
        yield from (
            _hypothesis(it, Reach.FRAMEWORKS, thorough=True) for it in (*searches, *hunches)
        )


def _hypothesis(search: ReleaseSearch, reach: Reach, *, thorough: bool = False) -> Hypothesis:
    """Return it for a bug too, where the suspect's patience is the limit."""
    suspect, leads = search.suspect, partial(search.leads, reach, thorough=thorough)
    can_wait = thorough and not (
        suspect.is_a_hunch or (suspect.stamp and reach == Reach.FRAMEWORKS)
    )
    about, odds = (
        f"other releases of {suspect.name}",
        Odds(min(suspect.odds + can_wait, Odds.REMOTE)),
    )
    return Hypothesis(about, odds, leads, downloads=True, even_for_a_bug=odds < Odds.REMOTE)


def _is_the_machines_fault(inquiry: Inquiry) -> bool:
    """Whether the failure's own message speaks of something that no release can change."""
    quoted = (it for it in inquiry.findings if it.severity == "error" and it.lines)
    is_told = any(layer_of(it) in _BELOW_PACKAGES or it.cause in _OF_THE_MACHINE for it in quoted)
    is_about_code = inquiry.failure.is_in_import or any(it.name for it in inquiry.failure.errors)
    return inquiry.failure.lacks_network or (is_told and not is_about_code)
