"""Goes back: to the packages of the last good run, of a package's own time, or of earlier years."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import partial

from packaging.specifiers import SpecifierSet

from whycuda.experiment.candidates.common.contents import is_editable
from whycuda.experiment.candidates.packages.findings import lead_for
from whycuda.experiment.candidates.packages.moves import Mover, Reach
from whycuda.experiment.candidates.packages.published import YEAR, version_of
from whycuda.experiment.candidates.packages.releases.search import ReleaseSearch
from whycuda.experiment.candidates.packages.suspects.ages import written_on
from whycuda.experiment.candidates.packages.suspects.suspect import Suspect
from whycuda.experiment.candidates.packages.together import fewest_moves, fewest_of_one_state
from whycuda.experiment.inquiry import Hypothesis, Lead, Odds
from whycuda.model.versions import release
from whycuda.observe.installed.requirements import name_of, parse_requirement
from whycuda.rules.describing import listed
from whycuda.snapshots.last_good import recall

_MOST_DEPENDENCIES = 24
_YEARS_BACK = (1, 2, 3)
_SELDOM_THE_USERS = ("AssertionError", "AttributeError", "NotImplementedError", "TypeError")


def last_good_state(mover: Mover) -> Iterator[Hypothesis]:
    installed = mover.installed
    good = recall(installed.snapshot.target)
    then = {it.name: it.version for it in good.packages if not it.hidden} if good else {}
    now = {name: package.version for name, package in installed.packages.items()}
    changed = [
        it for it in then if then[it] != now.get(it) and parse_requirement(f"{it}=={then[it]}")
    ]
    used = [it for it in changed if it in installed.involved or it in installed.imported]
    used.sort(key=lambda name: name not in installed.involved)
    gone = [it for it in changed if it not in now] if installed.failure.is_in_import else []
    small = [name for name in used if name not in installed.frameworks]
    steps = [(small, Reach.DEPENDENTS, Odds.LIKELY)] if small else []
    steps += [(used + gone, Reach.FRAMEWORKS, Odds.POSSIBLE)] if used + gone != small else []
    for names, reach, odds in steps:
        leads = partial(_leads_back_to, mover, {name: then[name] for name in names}, reach)
        yield Hypothesis("the packages of the last good run", odds, leads, downloads=True)


def _leads_back_to(mover: Mover, then: Mapping[str, str], reach: Reach) -> Iterator[Lead]:
    installed = mover.installed
    available = {
        name: it
        for name, it in then.items()
        if mover.published.newest(name, SpecifierSet(f"=={it}"))
    }
    if found := fewest_moves(mover, available, reach):
        names, move = found
        earlier = listed([f"{name} {then[name]}" for name in names])
        now = listed(
            [installed.title(it) if it in installed.originals else f"no {it}" for it in names]
        )
        summary = f"this Python last worked with {earlier}, and now has {now}"
        yield lead_for(installed, move, names, summary)


def dependencies_of_their_time(mover: Mover) -> Iterator[Hypothesis]:
    """A dependency that has moved on can break a package without a trace in the traceback."""
    installed = mover.installed
    # An error from deep in a small package is often taken for the user's, and is not.
    is_deep = sum(bool(installed.owner_of(it.file)) for it in installed.failure.frames) > 1
    is_odd = any(it.type in _SELDOM_THE_USERS for it in installed.failure.errors)
    is_in_doubt = installed.failure.looks_like_a_bug and is_deep and is_odd
    for name in installed.in_traceback[:2]:
        odds = Odds.LIKELY if is_in_doubt and name not in installed.frameworks else Odds.POSSIBLE
        if dependencies := _imported_dependencies(mover, name):
            leads = partial(_leads_of_the_time, mover, name, dependencies)
            yield Hypothesis(f"the dependencies of {name}", odds, leads, downloads=True)


def _imported_dependencies(mover: Mover, name: str) -> list[str]:
    """Return what a package needs and was imported, the direct dependencies first."""
    installed, found = mover.installed, [name]
    for holder in found:
        asked = dict.fromkeys(map(name_of, installed.requirements(holder)))
        used = (it for it in asked if it in installed.imported and it not in installed.frameworks)
        found += [it for it in used if it not in found and not is_editable(installed.packages[it])]
    return found[1:][:_MOST_DEPENDENCIES]


def _leads_of_the_time(mover: Mover, name: str, dependencies: list[str]) -> Iterator[Lead]:
    packages, day, then = mover.installed.packages, mover.published.release_date(name), {}
    for dependency in dependencies if day else ():
        older = SpecifierSet(f"<{version_of(packages[dependency]).public}")
        found = mover.published.newest(
            dependency, older & mover.allowed(dependency, Reach.DEPENDENTS), day
        )
        is_newer = day and (mover.published.release_date(dependency) or day) > day
        if found and is_newer and found.release[:2] != release(packages[dependency].version):
            then[dependency] = found
    if not (helpful := fewest_moves(mover, then, Reach.DEPENDENTS)):
        return
    (first, *others), move = helpful
    if not others:
        search = ReleaseSearch(mover, Suspect(first, Odds.POSSIBLE, partner=name))
        yield from search.leads(Reach.DEPENDENTS, thorough=False)
    titles = listed([mover.installed.title(it) for it in (first, *others)])
    summary = f"{mover.installed.title(name)} does not work with {titles}"
    yield lead_for(mover.installed, move, [first, *others], summary)


def earlier_years(mover: Mover, suspects: Sequence[Suspect]) -> Iterator[Hypothesis]:
    """Yield the last resort: all that the program imported, as it was when it may have worked."""
    installed = mover.installed
    used = dict.fromkeys((*(it.name for it in suspects), *installed.involved, *installed.imported))
    names = list(filter(installed.may_move, used))[:_MOST_DEPENDENCIES]
    if len(names) < 2 or not suspects:
        return
    if day := written_on(installed):
        about, leads = "the packages of the program's time", partial(_leads_on, mover, names, day)
        yield Hypothesis(about, Odds.POSSIBLE, leads, downloads=True, even_for_a_bug=True)
    is_near = suspects[0].odds <= Odds.LIKELY and suspects[0].name in names
    odds, leads = Odds.POSSIBLE if is_near else Odds.REMOTE, partial(_leads_by_year, mover, names)
    yield Hypothesis("the packages of earlier years", odds, leads, downloads=True)


def _leads_by_year(mover: Mover, names: Sequence[str]) -> Iterator[Lead]:
    if latest := max(filter(None, map(mover.published.release_date, names)), default=None):
        for years in _YEARS_BACK:
            yield from _leads_on(mover, names, latest - YEAR * years)


def _leads_on(mover: Mover, names: Sequence[str], day: date) -> Iterator[Lead]:
    installed, published, then = mover.installed, mover.published, {}
    for name in (it for it in names if (published.release_date(it) or day) > day):
        have = version_of(installed.packages[name])
        older = mover.allowed(name, Reach.DEPENDENTS) & f"<{have.public}"
        if found := published.as_of(name, older, day):
            then[name] = found
    if helpful := then and fewest_of_one_state(mover, mover.suiting_each_other(then)):
        needed, move = helpful
        titles, verb = listed(list(map(installed.title, needed))), "are" if needed[1:] else "is"
        yield lead_for(installed, move, needed, f"{titles} {verb} too new for this program")
