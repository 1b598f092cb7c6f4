"""Follows requirements from a project's own entries, to tell who asks for each package."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.loaders.view import FileView
from whycuda.model.observed.project import Declaration, Origin
from whycuda.model.observed.target import Target
from whycuda.model.requirements import normalised, requirement_name
from whycuda.observe.installed.packages import imported_packages
from whycuda.observe.installed.records import conda_packages_in
from whycuda.observe.installed.requirements import applies, parse_requirement, requirements_of
from whycuda.observe.projects.listing import ProjectListing, without_marker
from whycuda.observe.projects.reading import read_project


class _Path(NamedTuple):
    name: str
    extras: tuple[str, ...]
    conda: bool
    root: Declaration
    chain: tuple[str, ...] = ()


def holds_here(marker: str, target: Target) -> bool:
    """Whether a marker is true for the target. One that cannot be read is taken to be."""
    requirement = parse_requirement(f"any; {marker}") if marker else None
    return not requirement or applies(requirement, target.python_version)


class Origins:
    """The installed packages, and the ways from a project's entries to them."""

    def __init__(self, target: Target, listing: ProjectListing) -> None:
        view, self._target, self._listing = FileView(), target, listing
        self.wheels = imported_packages(view, target.import_path)
        records = conda_packages_in(view, target.prefix or "")
        self.conda = {normalised(it.name): it for it in records}
        self._holders: dict[str, dict[str, str]] = {}
        self._paths: dict[str, _Path] = {}
        self._walk()

    def of(self, name: str) -> Origin:
        path = self._paths.get(name)
        return Origin(
            declared=tuple(self._applying(self._listing.named(name))),
            root=path.root if path else None,
            chain=path.chain if path else (),
            holders=self._holders.get(name, {}),
        )

    def is_condas(self, name: str) -> bool:
        """Whether conda has installed this Python package, under whatever name."""
        return name in self.wheels and self.wheels[name].installer == "conda"

    def _applying(self, declarations: Iterable[Declaration]) -> Iterator[Declaration]:
        return (it for it in declarations if holds_here(it.marker, self._target))

    def _walk(self) -> None:
        roots = self._applying(it for it in self._listing.declarations if it.role == "requirement")
        queue = [_Path(name, it.extras, it.conda, it) for it in roots for name in self._names(it)]
        entered = set()
        for path in queue:
            if path[:3] in entered or path.name in self._listing.own_names:
                continue
            entered.add(path[:3])
            for text, extras in self._requirements(path):
                name, chain = requirement_name(text), (*path.chain, without_marker(text)[0])
                queue.append(step := path._replace(name=name, extras=extras, chain=chain))
                if name != path.name:
                    self._holders.setdefault(name, {})[path.name] = text
                    self._paths.setdefault(name, step)

    def _names(self, root: Declaration) -> list[str]:
        """Return an entry's package. One such as `-e .` may be any that came from a path."""
        if root.name:
            return [root.name]
        paths = {name: os.path.join(it.path, "direct_url.json") for name, it in self.wheels.items()}
        return [name for name, path in paths.items() if os.path.exists(path)]

    def _requirements(self, path: _Path) -> Iterator[tuple[str, tuple[str, ...]]]:
        if path.conda and path.name in self.conda:
            yield from ((text, ()) for text in self.conda[path.name].fields.depends)
        elif package := self.wheels.get(path.name):
            for it in requirements_of(package, self._target.python_version, path.extras):
                yield str(it), tuple(sorted(it.extras))


def with_origins(target: Target, names: Iterable[str]) -> Target:
    """Return the target with the origins of these packages. Its files must be on this machine."""
    if not (project := target.made_from):
        return target
    origins = Origins(target, read_project(project, target))
    # conda's name for a Python package may be another, and then its absence says nothing.
    found = {name: origins.of(name) for name in names if name}
    told = {name: it for name, it in found.items() if it != Origin() or not origins.is_condas(name)}
    return replace(target, made_from=replace(project, origins=project.origins | told))
