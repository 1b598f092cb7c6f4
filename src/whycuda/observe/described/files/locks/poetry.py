"""Reads poetry.lock."""

from typing import Any

from msgspec import Struct

from whycuda.model.description import StatedPackage
from whycuda.model.lists import grouped
from whycuda.model.requirements import normalised, requirement_name
from whycuda.model.setups import Choices, Setup
from whycuda.model.versions import release
from whycuda.observe.described.files.conditions import Conditions, Pythons
from whycuda.observe.described.files.entries import (
    PackageEntry,
    as_direct_source,
    as_source,
    setup_of,
)
from whycuda.observe.described.files.locks.tables import places_of
from whycuda.observe.described.files.ranges import from_poetry
from whycuda.observe.projects.texts import decode_toml


class _Source(Struct):
    type: str = "legacy"
    url: str = ""

    @property
    def stated(self) -> str | None:
        return as_source(self.url) if self.type == "legacy" else as_direct_source(self.url)


class _Package(Struct):
    name: str
    version: str
    optional: bool = False
    groups: list[str] = []
    markers: str | dict[str, str] = ""
    source: _Source | None = None
    dependencies: dict[str, Any] = {}


class _Metadata(Struct, rename="kebab"):
    python_versions: str
    lock_version: str = "1.0"


class _Lock(Struct):
    metadata: _Metadata
    package: list[_Package] = []
    extras: dict[str, list[str]] = {}


def read_poetry_lock(path: str, text: str, choices: Choices) -> Setup:
    lock = decode_toml(text, _Lock)
    pythons = from_poetry(lock.metadata.python_versions) or ""
    conditions = Conditions(choices, pythons, ["main", "dev"])
    has_markers = release(lock.metadata.lock_version) >= (2, 1)
    if has_markers:
        applying = [_by_own_markers(it, conditions) for it in lock.package]
    else:
        applying = _by_dependents(lock, conditions)
    places = places_of(path, text, "package")
    entries = []
    for it, where, place in zip(lock.package, applying, places, strict=False):
        name, source = normalised(it.name), it.source.stated if it.source else None
        stated = StatedPackage(name=name, version=it.version, source=source, place=place)
        entries.append(PackageEntry(stated, where))
    groups = {group for it in lock.package for group in it.groups}
    left_out = conditions.left_out([*lock.extras, *groups])
    return setup_of(path, choices, conditions, entries, left_out, is_complete=has_markers)


def _by_own_markers(package: _Package, conditions: Conditions) -> Pythons:
    markers = package.markers
    groups = filter(conditions.takes, package.groups or ["main"])
    own = (markers if isinstance(markers, str) else markers.get(group, "") for group in groups)
    return frozenset().union(*map(conditions.where, own))


def _by_dependents(lock: _Lock, conditions: Conditions) -> list[Pythons]:
    """Return where each package applies, in an old lock, whose markers are on the dependencies."""
    asked = grouped(
        (normalised(name), str(each.get("markers", "")) if isinstance(each, dict) else "")
        for package in lock.package
        for name, value in package.dependencies.items()
        for each in (value if isinstance(value, list) else [value])
    )
    extras = (listed for extra, listed in lock.extras.items() if conditions.takes(extra))
    selected = {requirement_name(it) for listed in extras for it in listed}

    def where(package: _Package) -> Pythons:
        name = normalised(package.name)
        if package.optional and name not in selected:
            return frozenset()
        # An extra here is that of the dependent, which is locked only if it is asked for.
        markers = ("" if "extra" in it else it for it in asked.get(name, [""]))
        return frozenset().union(*map(conditions.where, markers))

    return list(map(where, lock.package))
