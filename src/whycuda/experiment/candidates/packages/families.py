"""Brings to one release the wheels that a failing program is split into."""

import posixpath
from collections.abc import Iterator, Sequence
from functools import partial

from packaging.specifiers import SpecifierSet

from whycuda.experiment.candidates.common.contents import files_of, is_editable
from whycuda.experiment.candidates.packages.findings import lead_for
from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.moves import Mover, Reach
from whycuda.experiment.inquiry import Hypothesis, Lead, Odds
from whycuda.model.versions import dotted, release
from whycuda.observe.installed.requirements import name_of
from whycuda.rules.describing import listed


def hypotheses(mover: Mover) -> Iterator[Hypothesis]:
    installed, failure = mover.installed, mover.installed.failure
    seen: set[str] = set()
    for process in failure.trace.processes:
        owner = installed.owner_of(process.executable)
        if not owner or owner in seen or process.status == 0:
            continue
        program = installed.listed_path(process.executable)
        family = _family_of(installed, owner, program)
        seen.update(family)
        if len({_series_of(installed, it) for it in family}) > 1:
            leads = partial(_leads, mover, family, posixpath.basename(program))
            # Only a Python tells how its children ended.
            odds = Odds.EVIDENT if process.status else Odds.LIKELY
            yield Hypothesis(f"one release of {listed(family)}", odds, leads, downloads=True)


def _family_of(installed: Installed, owner: str, program: str) -> list[str]:
    """Return a program's package, and those of its makers that nothing keeps in step with it."""
    unbounded = {name_of(it) for it in installed.requirements(owner) if not it.specifier}
    bounded = {name_of(it) for it in installed.requirements(owner) if it.specifier}
    ran = {installed.owner_of(it.executable) for it in installed.failure.trace.processes}
    top, folder = program.partition("/")[0], posixpath.dirname(program)

    def is_member(name: str) -> bool:
        files = files_of(installed.packages[name])
        if name not in unbounded | ran:
            return any(posixpath.dirname(it) == folder for it in files)
        is_named_alike = name.partition("-")[0] == owner.partition("-")[0]
        return is_named_alike or any(it.startswith(f"{top}/") for it in files)

    others = (it for it in installed.packages if it != owner and it not in bounded)
    family = (owner, *filter(is_member, others))
    return [it for it in family if not is_editable(installed.packages[it])]


def _series_of(installed: Installed, name: str) -> tuple[int, ...]:
    return release(installed.packages[name].version)


def _leads(mover: Mover, family: Sequence[str], program: str) -> Iterator[Lead]:
    """Yield the move to each member's series. The oldest is first: it was most likely chosen."""
    installed = mover.installed
    for series in sorted({_series_of(installed, it) for it in family} - {()}):
        strays = [it for it in family if _series_of(installed, it) != series]
        within = SpecifierSet(f"=={dotted(series)}.*")
        versions = {it: mover.published.newest(it, within) for it in strays}
        if all(versions.values()) and (move := mover.move(versions, Reach.ALONE)):
            stays = next(it for it in family if it not in strays)
            others = listed([installed.title(it) for it in strays])
            summary = f"{program} is made of packages of different releases: "
            summary += f"{installed.title(stays)}, but {others}"
            yield lead_for(installed, move, strays, summary)
