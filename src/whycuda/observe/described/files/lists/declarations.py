"""Turns what a project's files ask for into a setup."""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from whycuda.model.description import Place, StatedPackage
from whycuda.model.findings import Unchecked
from whycuda.model.lists import grouped
from whycuda.model.observed.project import Declaration
from whycuda.model.setups import Choices, Indexes, Setup
from whycuda.observe.described.files.conditions import Conditions
from whycuda.observe.described.files.entries import (
    PackageEntry,
    as_direct_source,
    as_source,
    setup_of,
    undecided,
    wheel_version,
)
from whycuda.observe.described.files.lists.indexes import IndexChoice, Strategy
from whycuda.observe.described.files.ranges import exact_release, from_conda
from whycuda.observe.projects.listing import ProjectListing
from whycuda.observe.projects.manifests import DEPENDENCIES, Manifest
from whycuda.observe.projects.texts import Includes, Malformed

_PATH_OR_ADDRESS = re.compile(r"[./~$\\]|\S*(?:[/\\]|\.(?:whl|zip|gz)$)")
_CONDA_SPEC = re.compile(r"(?P<versions>.*?[\w*])(?:[= ]+(?P<build>[\w*][\w*.+]*))?")
_CONDA_FIELD = re.compile(r"""(version|build)=(?:["']([^"']*)["']|([^,\]]*))""")


class Reading(NamedTuple):
    """A file as far as it has been read."""

    path: str
    choices: Choices
    conditions: Conditions
    listing: ProjectListing
    includes: Includes
    strategy: Strategy = "newest"


def setup_from(
    reading: Reading,
    left_out: tuple[str, ...] = (),
    source_of: Callable[[Declaration], str | None] = lambda _: None,
) -> Setup:
    """Return the setup for a listing. `source_of` gives an index that the file names for one."""
    path, choices, conditions, listing, includes, strategy = reading
    unchecked = list(_follow_folders(reading))
    unchecked += (
        Unchecked(f"the file that {Place(*place)} includes", "it is at an address")
        for place in listing.remote_files
    )
    named = (it for it in listing.declarations if it.name and it.name not in listing.own_names)
    entries = []
    for alike in grouped(((it.name, it.conda), it) for it in named).values():
        pythons = {it: conditions.where(it.marker) for it in alike}
        sets = (
            (tuple(it for it in alike if each in pythons[it]), each) for each in conditions.pythons
        )
        for applying, under in grouped(sets).items():
            if any(it.role == "requirement" for it in applying):
                entries.append(PackageEntry(_merged(applying, source_of), frozenset(under)))
    setup = setup_of(path, choices, conditions, entries, left_out)
    indexes = Indexes(
        listing.default_index,
        tuple(listing.other_indexes),
        tuple(listing.find_links),
        listing.no_index,
    )
    choice = IndexChoice(indexes, strategy, replace(choices, python=conditions.python))
    packages = tuple(choice.with_sources(setup.description.packages))
    return replace(
        setup,
        description=replace(setup.description, packages=packages),
        unchecked=(*setup.unchecked, *unchecked, *includes.unread),
        indexes=indexes,
    )


def _follow_folders(reading: Reading) -> Iterator[Unchecked]:
    """Add the dependencies of entries such as `-e .`, and yield those that cannot be read."""
    listing = reading.listing
    for it in [it for it in listing.declarations if not it.name and not it.conda]:
        place = Place(it.file, it.line)
        if not _PATH_OR_ADDRESS.match(wanted := it.versions.removeprefix("@ ")):
            raise Malformed(f"{place} is not a requirement")
        folder, _, extras = wanted.rstrip("]").partition("[")
        file = os.path.normpath(os.path.join(os.path.dirname(it.file), folder, "pyproject.toml"))
        manifest = Manifest(reading.includes, file) if os.path.isfile(file) else None
        if not (manifest and manifest.strings(*DEPENDENCIES)):
            yield Unchecked(f"the package at {place}", "only building it would tell what it needs")
        elif file not in listing.files and reading.conditions.where(it.marker):
            listing.files.append(file)
            optional = (
                ("project", "optional-dependencies", it.strip()) for it in extras.split(",")
            )
            lists = map(manifest.in_list, (DEPENDENCIES, *optional))
            listing.declarations += (it for each in lists for it in each if it.name)


def _merged(
    applying: tuple[Declaration, ...], source_of: Callable[[Declaration], str | None]
) -> StatedPackage:
    """Return what several entries for one package come to. Its place is that of the narrowest."""
    deciding = [it for it in applying if it.role == "override"] or applying
    each = [_as_conda(it) if it.conda else _as_pip(it, source_of(it)) for it in deciding]
    best = max(each, key=lambda it: (bool(it.source), len(it.version or ""), bool(it.specifier)))
    ranges = dict.fromkeys(it.specifier for it in each if it.specifier and not best.version)
    return replace(
        best,
        version=best.version or next((it.version for it in each if it.version), None),
        specifier=",".join(ranges),
        extras=tuple(sorted({extra for it in applying for extra in it.extras})),
    )


def _as_pip(declared: Declaration, source: str | None) -> StatedPackage:
    place, versions = Place(declared.file, declared.line), declared.versions
    package = StatedPackage(name=declared.name, source=as_source(source), place=place)
    if versions.startswith("@"):
        if not (address := versions[1:].strip()):
            return undecided(package)
        return replace(package, version=wheel_version(address), source=as_direct_source(address))
    try:
        SpecifierSet(versions)
    except InvalidSpecifier:
        hint = ": `=` alone is conda's, and pip needs `==`" * bool(re.match(r"=[^=]", versions))
        raise Malformed(f"{place} is not a requirement{hint}") from None
    return _with_versions(package, versions.replace(" ", ""))


def _as_conda(declared: Declaration) -> StatedPackage:
    channel = "" if declared.in_table else declared.text.rpartition("::")[0]
    plain, _, bracketed = re.sub(r"(?<=[<>=,|]) +| +(?=[,|])", "", declared.versions).partition("[")
    fields = {key: quoted or bare for key, quoted, bare in _CONDA_FIELD.findall(bracketed[:500])}
    if spec := _CONDA_SPEC.fullmatch(plain.strip()[:500]):
        fields = {"version": spec["versions"], "build": spec["build"] or ""} | fields
    package = StatedPackage(
        name=declared.name,
        manager="conda",
        build=fields.get("build", ""),
        source=as_source(channel),
        place=Place(declared.file, declared.line),
    )
    versions = from_conda(fields.get("version", ""))
    return undecided(package) if versions is None else _with_versions(package, versions)


def _with_versions(package: StatedPackage, versions: str) -> StatedPackage:
    version = exact_release(versions)
    return replace(package, version=version, specifier="" if version else versions)
