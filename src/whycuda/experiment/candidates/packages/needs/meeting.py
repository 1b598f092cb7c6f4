"""Meets a need: by installing or moving what is needed, or by moving the package that asks."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from whycuda.experiment.candidates.common.contents import has_module, is_editable
from whycuda.experiment.candidates.packages.findings import lead_for
from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.moves import Move, Mover, Reach
from whycuda.experiment.candidates.packages.needs.messages import told_needs
from whycuda.experiment.candidates.packages.needs.missing import missing_needs, vouched_for
from whycuda.experiment.candidates.packages.needs.moved_programs import releases_with_programs
from whycuda.experiment.candidates.packages.needs.need import THE_COMMAND, Need
from whycuda.experiment.candidates.packages.needs.older_release import in_step_with_installed
from whycuda.experiment.candidates.packages.needs.programs import plug_in_needs, program_needs
from whycuda.experiment.candidates.packages.needs.stated import stated_needs
from whycuda.experiment.candidates.packages.published import version_of
from whycuda.experiment.candidates.packages.together import fewest_moves
from whycuda.experiment.inquiry import Hypothesis, Lead, Odds
from whycuda.model.lists import grouped
from whycuda.model.versions import dotted, release
from whycuda.observe.installed.requirements import name_of
from whycuda.rules.describing import listed

_MOST_ALONE = 5
"""The needs that get trials of their own. The others are tried only all together."""
_RELEASED_TOGETHER = timedelta(days=14)


def meeting_needs(mover: Mover, only: str | None) -> Iterator[Hypothesis]:
    """Yield the ways to meet every need, or those for the `only` package whose change can help."""
    installed = mover.installed
    vouched = vouched_for(installed)
    found = [*missing_needs(installed, vouched), *stated_needs(installed)]
    found += (*program_needs(installed, vouched), *plug_in_needs(installed, vouched))
    found = sorted((*found, *told_needs(installed, vouched)), key=lambda need: need.odds)
    distinct: dict[tuple[str, SpecifierSet], Need] = {}
    for need in (it for it in found if only in (None, name_of(it.requirement))):
        distinct.setdefault((name_of(need.requirement), need.requirement.specifier), need)
    needs = [it for it in distinct.values() if not _is_editable(installed, name_of(it.requirement))]
    groups = [] if only else list(_groups(mover, found))
    yield from (it for it in groups if it.odds == Odds.EVIDENT)
    for need in needs[:_MOST_ALONE]:
        yield from _either_side(mover, need)
    yield from (it for it in groups if it.odds > Odds.EVIDENT)
    yield from () if only else releases_with_programs(mover)
    small = [it for it in needs if name_of(it.requirement) not in installed.frameworks]
    if len({name_of(it.requirement) for it in small}) > 1:
        leads = partial(_meeting_all, mover, small)
        odds = max(Odds.POSSIBLE, small[0].odds)
        yield Hypothesis("meeting every stated requirement", odds, leads, downloads=True)


def installing_programs(mover: Mover) -> Iterator[Hypothesis]:
    """Yield only the ways to get the programs that the environment lacks."""
    for need in program_needs(mover.installed, vouched_for(mover.installed)):
        yield from _either_side(mover, need)
    yield from releases_with_programs(mover)


def changing_pip(mover: Mover) -> Iterator[Hypothesis]:
    """Yield the release that pip asks for as it refuses to install, and then a newer one."""
    installed = mover.installed
    if pip := installed.packages.get("pip"):
        told = (it for it in told_needs(installed, {}) if name_of(it.requirement) == "pip")
        newer = Need(Requirement(f"pip>{version_of(pip).public}"), THE_COMMAND, Odds.POSSIBLE)
        yield from _either_side(mover, next(told, newer))


def _groups(mover: Mover, needs: Sequence[Need]) -> Iterator[Hypothesis]:
    """Yield the meeting of the needs that are asked for together, where each alone may not help."""
    installed = mover.installed
    names = ((name_of(it.requirement), it) for it in needs if it.group)
    movable = (
        (it.group, it)
        for name, it in names
        if not (name in installed.frameworks or _is_editable(installed, name))
    )
    for group in grouped(movable).values():
        if len(wanted := dict.fromkeys(map(_wanted, group))) > 1:
            leads = partial(_meeting_all, mover, group)
            yield Hypothesis(
                f"{listed(list(wanted))} together", group[0].odds, leads, downloads=True
            )


def _either_side(mover: Mover, need: Need) -> Iterator[Hypothesis]:
    """Yield the move of what is needed and that of its holder. Moving a framework comes later."""
    installed, name = mover.installed, name_of(need.requirement)
    sides = {name: (_wanted(need), partial(_moving_the_needed, mover, need))}
    if need.holder and name in installed.packages and not _is_editable(installed, need.holder):
        about = f"a release of {need.holder} for {installed.title(name)}"
        sides[need.holder] = about, partial(_moving_the_holder, mover, need, need.holder)
    order = sorted(sides, key=lambda it: installed.size_of(it) if it in installed.frameworks else 0)
    for place, side in enumerate(order):
        about, leads = sides[side]
        delay = (place > 0) + (place > 0 and side in installed.frameworks)
        yield Hypothesis(about, Odds(min(need.odds + delay, Odds.REMOTE)), leads, downloads=True)


def _moving_the_needed(mover: Mover, need: Need) -> Iterator[Lead]:
    name, tried = name_of(need.requirement), set()
    for version, reach in _releases_for(mover, need):
        if version not in tried and (move := mover.move({name: version}, reach)):
            tried.add(version)
            if not need.module or _provides(mover, move, need.module):
                move = in_step_with_installed(mover, need, move)
                yield lead_for(mover.installed, move, [name], _summary(mover.installed, need))


def _releases_for(mover: Mover, need: Need) -> Iterator[tuple[Version, Reach]]:
    """Yield the releases that meet a need, from the least disturbing."""
    installed, name = mover.installed, name_of(need.requirement)
    widest = Reach.FRAMEWORKS if name in installed.frameworks else Reach.DEPENDENTS
    asked = need.requirement.specifier
    ranges = [(asked & mover.allowed(name, reach), reach) for reach in (Reach.ALONE, widest)]
    if name in installed.packages:
        same_major = SpecifierSet(f"=={version_of(installed.packages[name]).major}.*")
        ranges.insert(0, (ranges[0][0] & same_major, Reach.ALONE))
    least = [it.version for it in asked if it.operator == ">="]
    if least and name in installed.frameworks:  # its newest may want a newer driver, and much else
        ranges.insert(0, (asked & f"=={dotted((*release(least[0]), 0)[:2])}.*", widest))
    day = None if name in installed.packages else _day_of_tied_asker(mover)
    if day and (in_step := mover.published.newest(name, ranges[0][0], day + _RELEASED_TOGETHER)):
        yield in_step, Reach.ALONE
    for versions, reach in ranges:
        # A resolver would pass over a new release for a dependency that has no wheel.
        newest = None if name in installed.packages else mover.published.newest(name, versions)
        if not (newest and mover.move({name: newest}, reach)):
            newest = mover.newest_fitting(name, versions, reach)
        if newest:
            yield newest, reach


def _day_of_tied_asker(mover: Mover) -> date | None:
    """Return the release day of the failing package, if it fits only one release of a framework.

    What such a package imports is often compiled for that release too, and does not say so.
    """
    installed = mover.installed
    asker = next(iter(installed.in_traceback), None)
    if asker is None or asker in installed.frameworks:
        return None
    pinned = {name_of(it) for it in installed.requirements(asker) if "==" in str(it.specifier)}
    return mover.published.release_date(asker) if pinned & installed.frameworks else None


def _provides(mover: Mover, move: Move, module: str) -> bool:
    """Whether the download holds the module, or a `.pth` file that can stand in for it."""
    fetched = mover.fetch(move.versions, move.index_url).values()
    return any(has_module(it, module) or it.files_with(".pth,") for it in fetched)


def _moving_the_holder(mover: Mover, need: Need, holder: str) -> Iterator[Lead]:
    installed, name = mover.installed, name_of(need.requirement)
    have, own = version_of(installed.packages[name]), version_of(installed.packages[holder])
    is_too_old = mover.published.newest(
        name, need.requirement.specifier & SpecifierSet(f">{have.public}")
    )
    versions = SpecifierSet(f"{'<' if is_too_old else '>'}{own.public}")
    reach = Reach.FRAMEWORKS if holder in installed.frameworks else Reach.DEPENDENTS
    version = mover.newest_fitting(holder, versions & mover.allowed(holder, reach), reach, [name])
    if version and (move := mover.move({holder: version}, reach)):
        yield lead_for(installed, move, [holder], _summary(installed, need))


def _meeting_all(mover: Mover, needs: Sequence[Need]) -> Iterator[Lead]:
    versions: dict[str, Version] = {}
    met: dict[str, Need] = {}
    for need in needs:
        name = name_of(need.requirement)
        if name not in met and (first := next(_releases_for(mover, need), None)):
            versions[name], met[name] = first[0], need
    if found := fewest_moves(mover, versions, Reach.DEPENDENTS):
        names, move = found
        summary = "; ".join(_summary(mover.installed, met[name]) for name in names)
        yield lead_for(mover.installed, move, names, summary)


def _summary(installed: Installed, need: Need) -> str:
    name = name_of(need.requirement)
    is_there = name in installed.originals
    if need.program:
        lacker = installed.title(name) if is_there else "the environment"
        return f"{need.asker} runs `{need.program}`, which {lacker} does not have"
    if need.module and is_there:
        return f"{need.asker} imports `{need.module}`, which {installed.title(name)} does not have"
    if need.module:
        return f"{need.asker} imports `{need.module}`, and {name} is not installed"
    state = f"but {installed.title(name)} is installed" if is_there else "which is not installed"
    return f"{need.asker} needs {_wanted(need)}, {state}"


def _wanted(need: Need) -> str:
    bounds = sorted(map(str, need.requirement.specifier), reverse=True)
    return name_of(need.requirement) + ",".join(bounds)


def _is_editable(installed: Installed, name: str) -> bool:
    return name in installed.packages and is_editable(installed.packages[name])
