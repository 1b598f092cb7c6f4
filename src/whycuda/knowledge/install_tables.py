"""How each system is installed, from its `install.toml`. See docs/internals/tables.md."""

import re
from fnmatch import fnmatchcase
from functools import cache

from msgspec.structs import replace

from whycuda.knowledge.compatibility import cuda_label
from whycuda.knowledge.recipes import Recipe, recipe_for
from whycuda.knowledge.wheel_entries import Entry, Version, stored_entries
from whycuda.model.base import Record
from whycuda.model.versions import numbers, release
from whycuda.registry.known import known_system, known_systems


class CompanionRelease(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The companion's versions that suit the framework from a release, and a CUDA, onwards."""

    since: Version
    cuda: Version | None = None
    versions: str


class InstallTable(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    source: str
    package: str
    other_names: tuple[str, ...] = ()
    conda: dict[str, dict[str, str]] = {}
    index: str | None = None
    pinned: bool = False
    bundles_libraries_on: tuple[str, ...] = ()
    toolkit_extra: str = ""
    same_folder: tuple[str, ...] = ()
    brings: tuple[str, ...] = ()
    numpy_2_from: Version | None = None
    linux_only: bool = False
    last_on_windows: Version | None = None
    companions: dict[str, tuple[CompanionRelease, ...]] = {}
    recipes: tuple[Recipe, ...] = (Recipe(since="0"),)

    # These come from the system's declaration.
    system: str = ""
    title: str = ""
    framework: str | None = None
    """The package of the system that it extends."""

    @property
    def entries(self) -> tuple[Entry, ...]:
        """Its system's entries. Of two for one build, the later is the better."""
        return stored_entries(self.system)

    @property
    def versions(self) -> tuple[str, ...]:
        """The releases that can be planned, from the oldest."""
        return _planned_versions(self.system)

    @property
    def followers(self) -> list[str]:
        """The companions that are systems too. Those that are installed move with it."""
        return list(filter(known_system, self.companions))

    def shares_folder(self, package: str) -> bool:
        """Whether the package is one of those that overwrite each other's files."""
        return any(fnmatchcase(package, pattern) for pattern in self.same_folder)

    def has_labels(self, package: str) -> bool:
        """Whether its own index has a build of the package for each CUDA, and one for the CPU."""
        return bool(self.index) and package in (self.package, *self.followers)

    def has_left_windows(self, version: str | None) -> bool:
        """Whether this release comes after the last that used a GPU on Windows."""
        return self.linux_only and release(version) > release(self.last_on_windows)

    def index_of(self, version: str) -> str | None:
        """Return its own index for a version with a label, such as `2.5.1+cu124`."""
        label = re.search(r"\+(cu\d+|cpu)$", version)
        return self.index.replace("{label}", label[1]) if self.index and label else None

    def index_for_cuda(self, cuda: str) -> str | None:
        """Return its own index of the builds for a CUDA version."""
        return self.index_of(f"+{cuda_label(cuda)}")

    def companions_index(self, version: str, cuda: str | None, os: str) -> str | None:
        """Return the index with an installed build's companions, unless the usual one has them."""
        is_unusual = cuda and not self.is_on_usual_index(os)
        return self.index_of(version) or (self.index_for_cuda(cuda or "") if is_unusual else None)

    def is_on_usual_index(self, os: str) -> bool:
        """Whether the usual index has any of its CUDA builds for this operating system."""
        return not self.index or any(it.kind == os and not it.label for it in self.entries)

    def companion_requirement(self, name: str, version: str, cuda: str | None) -> str | None:
        """Return the requirement for a companion that suits a release, if the table gives one."""
        parts = (*numbers(version), 0, 0, 0)[:3]
        rows = [
            row
            for row in self.companions.get(name, ())
            if numbers(row.since) <= parts and release(row.cuda) <= release(cuda)
        ]
        if not rows or parts[:2] > max(map(release, self.versions[-1:]), default=()):
            return None
        wanted = rows[-1].versions.replace("{minor}", str(parts[1]))
        return name + wanted.replace("{patch}", str(parts[2]))


@cache
def table_of(system: str | None) -> InstallTable | None:
    """Return the table of the system with this id, if it has one."""
    known = known_system(system)
    if not (known and known.id == system and known.files("install.toml")):
        return None
    if not (table := known.read("install.toml", InstallTable)):
        return None
    extended = known_system(known.extends)
    framework = extended.package_patterns[0] if extended else None
    return replace(table, system=known.id, title=known.title, framework=framework)


@cache
def _planned_versions(system: str) -> tuple[str, ...]:
    table = table_of(system)
    planned = {it.version for it in table.entries if recipe_for(table.recipes, it)} if table else ()
    return tuple(sorted(planned, key=numbers))


@cache
def install_tables() -> dict[str, InstallTable]:
    """Return every table by its package, with the frameworks before what extends them."""
    tables = filter(None, (table_of(known.id) for known in known_systems()))
    return {it.package: it for it in sorted(tables, key=lambda it: bool(it.framework))}


def table_for_module(module: str) -> InstallTable | None:
    """Return the table of the system that has this top-level module, if it has one."""
    return next((table_of(it.id) for it in known_systems() if module in it.modules), None)


def is_frameworks_index(url: str) -> bool:
    """Whether an address is that of a framework's own package index."""
    indexes = (table.index for table in install_tables().values() if table.index)
    return url.startswith(tuple(index.partition("{")[0] for index in indexes))
