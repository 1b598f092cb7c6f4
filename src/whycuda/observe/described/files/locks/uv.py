"""Reads uv.lock, by following the dependencies of the project that it locks."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from whycuda.model.description import Place, StatedPackage
from whycuda.model.lists import grouped
from whycuda.model.setups import Choices, Setup
from whycuda.observe.described.files.conditions import Conditions, Pythons
from whycuda.observe.described.files.entries import (
    PackageEntry,
    as_direct_source,
    as_source,
    setup_of,
)
from whycuda.observe.described.files.locks.tables import places_of
from whycuda.observe.projects.texts import Malformed, decode_toml


class _Dependency(Struct):
    name: str
    version: str | None = None
    source: dict[str, str] | None = None
    extra: list[str] = []
    marker: str = ""


class _Package(Struct, rename="kebab"):
    name: str
    source: dict[str, str]
    version: str | None = None
    dependencies: list[_Dependency] = []
    optional_dependencies: dict[str, list[_Dependency]] = {}
    dev_dependencies: dict[str, list[_Dependency]] = {}

    @property
    def origin(self) -> str | None:
        if "registry" in self.source:
            return as_source(self.source["registry"])
        return as_direct_source(next(iter(self.source.values()), "."))

    @property
    def parts(self) -> dict[str, list[_Dependency]]:
        return self.dev_dependencies | self.optional_dependencies


class _Manifest(Struct):
    members: list[str] = []


class _Lock(Struct, rename="kebab"):
    version: int
    requires_python: str
    package: list[_Package] = []
    manifest: _Manifest | None = None


def read_uv_lock(path: str, text: str, choices: Choices) -> Setup:
    lock = decode_toml(text, _Lock)
    if lock.version != 1:
        raise Malformed(f"its format is {lock.version}, and this whycuda knows only 1")
    conditions, roots = Conditions(choices, lock.requires_python, ["dev"]), _roots(lock)
    left_out = conditions.left_out([part for it in roots for part in it.parts])
    wanted = [it for root in roots for it in root.dependencies]
    for root in roots:
        wanted += (it for part, own in root.parts.items() if conditions.takes(part) for it in own)
    reached = _reached(lock.package, wanted, conditions)
    entries = _entries(lock.package, reached, places_of(path, text, "package"))
    return setup_of(path, choices, conditions, entries, left_out, is_complete=True)


def _roots(lock: _Lock) -> list[_Package]:
    """Return the project, or a workspace's members. A script's lock stands for all that it has."""
    own = [
        it for it in lock.package if "." in (it.source.get("virtual"), it.source.get("editable"))
    ]
    members = [it for it in lock.package if lock.manifest and it.name in lock.manifest.members]
    everything = (_Dependency(it.name, it.version, it.source) for it in lock.package)
    return own or members or [_Package("", {}, dependencies=list(everything))]


def _reached(
    packages: list[_Package], wanted: list[_Dependency], conditions: Conditions
) -> dict[tuple[int, str], Pythons]:
    """Return under which Pythons each package, by its index, and each of its extras is needed."""
    by_name = grouped((it.name, (index, it)) for index, it in enumerate(packages))
    reached: dict[tuple[int, str], Pythons] = {}
    queue = [(it, conditions.pythons) for it in wanted]
    for dependency, above in queue:
        pythons = above & conditions.where(dependency.marker)
        for index, package in by_name.get(dependency.name, ()):
            if dependency.version not in (None, package.version):
                continue
            for extra in ("", *dependency.extra) * (dependency.source in (None, package.source)):
                before = reached.get((index, extra), frozenset())
                if new := pythons - before:
                    reached[index, extra] = before | new
                    own = package.optional_dependencies.get(extra, ())
                    queue += ((it, new) for it in (own if extra else package.dependencies))
    return reached


def _entries(
    packages: list[_Package], reached: dict[tuple[int, str], Pythons], places: Iterable[Place]
) -> Iterator[PackageEntry]:
    for index, (it, place) in enumerate(zip(packages, places, strict=False)):
        if pythons := reached.get((index, "")):
            stated = StatedPackage(
                name=it.name,
                version=it.version,
                extras=tuple(name for name in it.optional_dependencies if (index, name) in reached),
                source=it.origin,
                place=place,
            )
            yield PackageEntry(stated, pythons)
