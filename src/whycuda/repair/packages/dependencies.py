"""What a set of packages still needs, and what a change to it would take from the others."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from functools import reduce
from operator import and_

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from whycuda.loaders.view import FileView
from whycuda.model.observed.target import Target
from whycuda.observe.installed.packages import imported_packages
from whycuda.observe.installed.records import Distribution
from whycuda.observe.installed.requirements import (
    allows,
    name_of,
    parse_requirement,
    requirements_of,
)
from whycuda.observe.projects.reading import read_project

Packages = Mapping[str, Distribution]


def packages_of(target: Target, import_path: Iterable[str]) -> dict[str, Distribution]:
    """Return the imported packages. A project's own limit no versions, as a repair edits those."""
    packages, project = imported_packages(FileView(), import_path), target.made_from
    own = read_project(project, target).own_names if project and not project.is_guess else ()
    for package in (packages[name] for name in own if name in packages):
        stated = filter(None, map(parse_requirement, package.requirement_lines))
        package.requirement_lines = [
            _unlimited(it) if is_met(it, packages) else str(it) for it in stated
        ]
    return packages


def _unlimited(requirement: Requirement) -> str:
    free = copy(requirement)
    free.specifier = SpecifierSet()
    return str(free)


def is_met(requirement: Requirement, packages: Packages) -> bool:
    package = packages.get(name_of(requirement))
    return package is not None and allows(requirement, package.version)


def unmet(
    wanted: Iterable[Requirement], packages: Packages, python: str | None
) -> dict[str, SpecifierSet]:
    """Return each unmet name in `wanted` and its dependencies, with all that is asked of it."""
    asked: dict[str, SpecifierSet] = {}
    lacking, entered = set(), set()
    queue = list(wanted)
    for requirement in queue:
        name = name_of(requirement)
        asked[name] = asked.get(name, SpecifierSet()) & requirement.specifier
        if not is_met(requirement, packages):
            lacking.add(name)
        elif (visit := (name, frozenset(requirement.extras))) not in entered:
            entered.add(visit)
            queue += requirements_of(packages[name], python, requirement.extras)
    return {name: asked[name] for name in sorted(lacking)}


def limits_on(name: str, holders: Iterable[Distribution], python: str | None) -> SpecifierSet:
    """Return the versions of a package that all the holders accept."""
    asked = (each for holder in holders for each in requirements_of(holder, python))
    return reduce(and_, (it.specifier for it in asked if name_of(it) == name), SpecifierSet())


def newly_unmet(
    before: Packages, after: Packages, python: str | None
) -> Iterator[tuple[Distribution, Requirement]]:
    """Yield each package that stays, with a requirement of its own that the change breaks."""
    for name, holder in after.items():
        for requirement in requirements_of(holder, python) if before.get(name) is holder else ():
            if is_met(requirement, before) and not is_met(requirement, after):
                yield holder, requirement
