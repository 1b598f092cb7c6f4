"""Finds a missing program in another release of an installed package with a name like its own."""

import re
from collections.abc import Iterator
from functools import partial

from packaging.specifiers import SpecifierSet

from whycuda.experiment.candidates.common.contents import files_of
from whycuda.experiment.candidates.packages.findings import lead_for
from whycuda.experiment.candidates.packages.moves import Mover, Reach
from whycuda.experiment.candidates.packages.needs.need import THE_COMMAND
from whycuda.experiment.candidates.packages.needs.programs import lacking_programs
from whycuda.experiment.candidates.packages.published import version_of
from whycuda.experiment.inquiry import Hypothesis, Lead, Odds
from whycuda.observe.installed.records import Distribution

_PROGRAM = re.compile(r"(?:\.\./)+(?:bin|Scripts)/([^/]+?)(?:\.exe)?")
_MOST_PACKAGES = 2


def releases_with_programs(mover: Mover) -> Iterator[Hypothesis]:
    installed = mover.installed
    for program in lacking_programs(installed):
        kin = (name for name, it in installed.packages.items() if _may_have_had(it, program))
        for name in sorted(filter(installed.may_move, kin), key=len)[:_MOST_PACKAGES]:
            about = f"a release of {name} with `{program}`"
            leads = partial(_leads, mover, name, program)
            yield Hypothesis(about, Odds.POSSIBLE, leads, downloads=True)


def _may_have_had(package: Distribution, program: str) -> bool:
    """Whether the program begins with the package's name, or as its other programs or name do."""
    stem, own = _stem(program), _programs_of(package)
    stems = map(_stem, (package.name, *own)) if own else [package.name]
    return program not in own and stem in stems


def _leads(mover: Mover, name: str, program: str) -> Iterator[Lead]:
    """Yield the first release whose files have it, among the newest and ever older ones."""
    installed = mover.installed
    have = version_of(installed.packages[name])
    major, minor = have.major, have.minor
    earlier = (
        (f"<{major}", f"<{major - 1}") if major else (f"<0.{minor * 3 // 4}", f"<0.{minor // 2}")
    )
    for versions in (f">{have.public}", f"<{major}.{minor}", *earlier):
        version = mover.published.newest(name, SpecifierSet(versions))
        has_it = version and program in _programs_of(mover.fetch({name: version})[name])
        if has_it and (move := mover.move({name: version}, Reach.DEPENDENTS)):
            summary = f"{THE_COMMAND} runs `{program}`, which {installed.title(name)} does not have"
            yield lead_for(installed, move, [name], summary)
            return


def _programs_of(package: Distribution) -> set[str]:
    return {found[1] for found in map(_PROGRAM.fullmatch, files_of(package)) if found}


def _stem(name: str) -> str:
    return re.split(r"[-_.]", name.lower())[0]
