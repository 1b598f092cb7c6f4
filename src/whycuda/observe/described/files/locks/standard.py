"""Reads pylock.toml, the lock file of PEP 751."""

from msgspec import Struct

from whycuda.model.description import StatedPackage
from whycuda.model.requirements import normalised
from whycuda.model.setups import Choices, Setup
from whycuda.model.versions import major
from whycuda.observe.described.files.conditions import Conditions
from whycuda.observe.described.files.entries import (
    PackageEntry,
    as_direct_source,
    as_source,
    setup_of,
)
from whycuda.observe.described.files.locks.tables import places_of
from whycuda.observe.projects.texts import Malformed, decode_toml


class _Location(Struct):
    url: str | None = None
    path: str | None = None


class _Package(Struct):
    name: str
    version: str | None = None
    marker: str = ""
    index: str | None = None
    vcs: _Location | None = None
    directory: _Location | None = None
    archive: _Location | None = None
    wheels: list[_Location] = []

    @property
    def source(self) -> str | None:
        if direct := self.vcs or self.directory or self.archive:
            return as_direct_source(direct.url or direct.path or ".")
        if self.index or not self.wheels:
            return as_source(self.index)
        folder = (self.wheels[0].url or self.wheels[0].path or "").rpartition("/")[0]
        return as_source(folder or ".")


class _Lock(Struct, rename="kebab"):
    lock_version: str
    packages: list[_Package]
    requires_python: str = ""
    extras: list[str] = []
    dependency_groups: list[str] = []
    default_groups: list[str] = []


def read_pylock(path: str, text: str, choices: Choices) -> Setup:
    lock = decode_toml(text, _Lock)
    if major(lock.lock_version) != 1:
        raise Malformed(f"its format is {lock.lock_version[:20]}, and this whycuda knows only 1")
    conditions = Conditions(choices, lock.requires_python, lock.default_groups)
    entries = (
        PackageEntry(
            StatedPackage(name=normalised(it.name), version=it.version, source=it.source, place=at),
            conditions.where(it.marker),
        )
        for it, at in zip(lock.packages, places_of(path, text, "packages"), strict=False)
    )
    left_out = conditions.left_out([*lock.extras, *lock.dependency_groups])
    return setup_of(path, choices, conditions, entries, left_out, is_complete=True)
