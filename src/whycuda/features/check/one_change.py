"""Replaces the findings' separate installations by one change of the file that mends them together.

Each rule mends its own fault with the rest held still, so two remedies can undo each other. Here
they are applied to the description one at a time, and it is judged again after each.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement

from whycuda.actions.context import context_of
from whycuda.actions.writer import write_remedy
from whycuda.diagnosis.diagnose import diagnose
from whycuda.diagnosis.what_if import suppose
from whycuda.features.check.amendments import (
    Amendment,
    Asked,
    amended,
    is_stated,
    ousted,
    with_extras,
)
from whycuda.knowledge.builds import fitting_builds
from whycuda.knowledge.catalogue import entries_of
from whycuda.knowledge.install_tables import install_tables, table_of
from whycuda.model.actions import Install
from whycuda.model.description import Description
from whycuda.model.findings import Evidence, Finding, Remedy, Report
from whycuda.model.lists import first_few, grouped
from whycuda.model.requirements import requirement_name
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.observe.described.snapshot import snapshot_of
from whycuda.rules.describing import framework_of, listed
from whycuda.rules.remedies.builds import needs_of
from whycuda.rules.remedies.change_words import change_words

_MOST_STEPS, _MOST_RELEASES = 10, 6
_MENDED_ABOVE = "the change above fixes this too"
_NO_RELEASE = "keep it in an environment of its own, since no release that whycuda knows suits both"


class _Outcome(NamedTuple):
    amendment: Amendment
    faults: list[Finding]
    """The errors and warnings that remain."""
    unmade: int
    """How many of those still have a remedy that would change the file."""
    unpinned: list[str]
    """The packages of which the catalogue has no release that suits the rest."""

    @property
    def cost(self) -> tuple[int, ...]:
        errors = sum(it.severity == "error" for it in self.faults)
        return self.unmade, errors, len(self.unpinned), len(self.faults), len(self.amendment)


def with_one_change(report: Report, snapshot: Snapshot, what_if: WhatIf) -> Report:
    """Return a file's report, with the one change on the first finding that it mends."""
    description = snapshot.described
    wanting = [it for it in report.findings if _asked_by(it, snapshot)]
    if not (description and wanting):
        return report
    starts = ({}, *_other_releases(suppose(snapshot, what_if)))
    best = min((_settled(description, it, what_if) for it in starts), key=lambda it: it.cost)
    remaining = {(it.key, it.system) for it in best.faults}
    mended = [it for it in wanting if (it.key, it.system) not in remaining]
    if not mended:
        return report
    change = _as_remedy(best, description, mended, snapshot)
    known = {(it.key, it.system, it.severity) for it in report.findings}
    left = [_left_over(it) for it in best.faults if (it.key, it.system, it.severity) not in known]
    if best.unpinned:
        left.append(Evidence("afterwards", f"the installer chooses {first_few(best.unpinned)}"))

    def rewritten(finding: Finding) -> Finding:
        is_crossed = finding in wanting and best.amendment.keys() & _asked_by(finding, snapshot)
        if finding is mended[0]:
            finding, first = replace(finding, evidence=(*finding.evidence, *left)), change
        elif finding in mended or is_crossed:
            first = Remedy(_MENDED_ABOVE if finding in mended else _NO_RELEASE)
        else:
            return finding
        others = (it for it in finding.remedies[1:] if not _plain_install(it))
        return replace(finding, remedies=(write_remedy(first, context_of(snapshot)), *others))

    return replace(report, findings=tuple(map(rewritten, report.findings)))


def _left_over(fault: Finding) -> Evidence:
    """Return the line on a fault that the file has only once the change is made."""
    ways = (it.stated for it in fault.remedies[:1] if not _plain_install(it))
    return Evidence("afterwards", ": ".join((fault.summary, *ways)))


def _plain_install(remedy: Remedy) -> Install | None:
    """Return a remedy's action, if that only asks pip's indexes for other packages."""
    match remedy.actions:
        case (Install(conda=False, folder=None, options=(), cache=True) as action,):
            return action
    return None


def _asked_by(finding: Finding, snapshot: Snapshot) -> dict[str, Asked]:
    """Return what a fault's first remedy would have the file ask for."""
    action = _plain_install(finding.remedies[0]) if finding.remedies else None
    if not (action and snapshot.described) or finding.severity == "note":
        return {}
    stated = {it.name: it for it in snapshot.described.packages}
    system = snapshot.system(finding.system)
    # A companion's remedy names its framework only to hold that where it is.
    held = framework_of(snapshot, system) if system and system.role == "companion" else None
    try:
        asked = {
            name: Asked(with_extras(it, stated.get(name)), action.index_url)
            for it in action.packages
            if (name := requirement_name(it)) != (held and held.package)
        }
    except InvalidRequirement:
        return {}
    is_condas = any(it.manager == "conda" for name, it in stated.items() if name in asked)
    return {} if is_condas else asked


def _settled(description: Description, start: Amendment, what_if: WhatIf) -> _Outcome:
    """Return the best state reached by applying remedies until none is left, or they repeat."""
    amendment, outcomes = dict(start), list[_Outcome]()
    while len(outcomes) < _MOST_STEPS and all(amendment != it.amendment for it in outcomes):
        snapshot = snapshot_of(amended(description, amendment))
        bare = [
            it for it in snapshot.systems if amendment.get(it.package or "") == (it.package, None)
        ]
        if chosen := {it.package or "": it.version for it in bare if it.version}:
            amendment |= {name: Asked(f"{name}=={it}") for name, it in chosen.items()}
            continue
        faults = [it for it in diagnose(snapshot, (), what_if).findings if it.severity != "note"]
        steps = [asked for it in faults if (asked := _asked_by(it, snapshot))]
        outcomes.append(_Outcome(amendment, faults, len(steps), [it.package or "" for it in bare]))
        amendment = amendment | max(steps, key=_moves_a_framework, default={})
    return min(outcomes, key=lambda it: it.cost)


def _moves_a_framework(step: Amendment) -> bool:
    """Whether a step comes first, since the right release of the rest follows from it."""
    return any(it.package in step and not it.framework for it in install_tables().values())


def _other_releases(snapshot: Snapshot) -> Iterator[Amendment]:
    """Yield a framework's builds that suit the machine and that its companions have releases for.

    Those for the listed releases of the companions come first, since they change the least.
    """
    by_pip = {it.name for it in snapshot.packages if it.manager == "pip" and it.version}
    for framework in snapshot.systems:
        table = table_of(framework.id)
        if not (table and table.package in by_pip):
            continue
        companions = [it for it in snapshot.systems if it.framework == framework.id]
        pins = [(it, entry) for it in companions for entry in entries_of(it.package or "")]
        own = {entry.built_against for it, entry in pins if entry.version == it.version}
        # Its followers have a release for each of its own, so only the others narrow the choice.
        known = {entry.built_against for it, entry in pins if it.id not in table.followers}
        builds = grouped(
            (it.version, it) for it in fitting_builds(table.package, needs_of(snapshot))
        )
        releases = sorted((it for it in builds if it in own | known), key=lambda it: it not in own)
        for best, *_ in map(builds.__getitem__, releases[:_MOST_RELEASES]):
            yield {requirement_name(it): Asked(it, best.index_url) for it in best.requirements}


def _as_remedy(
    outcome: _Outcome, description: Description, mended: list[Finding], snapshot: Snapshot
) -> Remedy:
    """Return the change as a remedy. One that is just a finding's own keeps its words."""
    stated = {it.name: it for it in description.packages}
    changed = {n: it for n, it in outcome.amendment.items() if not is_stated(stated.get(n), it)}
    gone = ousted(description, outcome.amendment)
    if description.lists_every_package:  # a lock's tool drops what is no longer required
        gone = [
            it for it in gone if any(it in each.conflicting_packages for each in snapshot.systems)
        ]
    gone += _stale_indexes(description, changed)
    is_own = changed == _asked_by(mended[0], snapshot) and not mended[1:]
    asking = change_words(snapshot, (it.requirement for it in changed.values()), 9)
    clauses = [mended[0].remedies[0].stated if is_own else asking] * bool(changed)
    clauses += [f"remove {listed(gone, limit=20)}"] * bool(gone)
    clauses += [f"this one change fixes {len(mended)} faults"] * bool(mended[1:])
    by_index = grouped((it.index_url, it.requirement) for it in changed.values())
    return Remedy.of(
        "; ".join(clauses), *(Install(tuple(it), index_url=url) for url, it in by_index.items())
    )


def _stale_indexes(description: Description, changed: Amendment) -> Iterator[str]:
    """Yield a framework's own index, where the file takes the replaced build from it."""
    for stated in (it for it in description.packages if it.name in changed):
        if (table := install_tables().get(stated.name)) and table.index:
            is_own = (stated.source or "").startswith(table.index.partition("{")[0])
            index = stated.source if is_own else table.index_of(stated.version or "")
            if index and index.rstrip("/") != changed[stated.name].index_url:
                yield f"the index {index}"
