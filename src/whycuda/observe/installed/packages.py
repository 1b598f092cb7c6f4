"""The snapshot's list of packages, with the shared libraries that each says it installed."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from whycuda.loaders.view import FileView
from whycuda.model.lists import grouped
from whycuda.model.observed.project import STAND_IN_LABEL
from whycuda.model.observed.target import Package, Target
from whycuda.model.pins.manifest import SkipPin
from whycuda.model.versions import numbers
from whycuda.observe.installed import records
from whycuda.observe.installed.records import Distribution, PackageRecord
from whycuda.registry.terms import with_terms

LibrarySizes = Mapping[str, int | None]
"""Paths with the sizes that they had when they were installed."""

_UPPER_MODULE = re.compile(r"\w+[/\\]\w+\.py")
_LEFTOVERS_KEPT = 3
_ONLY_ON_LINUX = re.compile(r""";(?!.*["']win).*==\s*["']linux""", re.I)
_CONCERNS_GPU = re.compile(
    with_terms("cud|libcu|nccl|^libn[vp]|nvidia|tensor|stdcxx|magma|vc14|@framework")
)


def find_packages(
    view: FileView, target: Target, skips: Iterable[SkipPin] = ()
) -> dict[Package, LibrarySizes]:
    """Return the Python packages along the import path, without those that pins pass over."""
    skipped = {(pin.folder, name) for pin in skips for name in pin.packages}
    found: dict[Package, LibrarySizes] = {}
    imported: dict[str, Distribution] = {}
    for folder in target.import_path:
        for releases in _releases_in(view, folder):
            for each in () if (folder, releases[0].name) in skipped else releases:
                sizes = {path: file.size for path, file in each.libraries().items()}
                concerns_gpu = bool(sizes or _CONCERNS_GPU.search(each.name))
                by_conda = concerns_gpu and each.installer == "conda"
                first = imported.setdefault(each.name, each)
                package = Package(
                    name=each.name,
                    version=each.version,
                    manager="conda" if by_conda else "pip",
                    location=folder,
                    requires=_requirements(each) if concerns_gpu else (),
                    hidden=(first.site, first.version) != (each.site, each.version),
                    leftovers=() if each is releases[0] else _leftovers(view, each, releases[0]),
                    broken_link=_broken_link(view, folder, sizes),
                )
                # conda rewrites paths inside files, so their recorded sizes mean nothing.
                found[package] = dict.fromkeys(sizes) if by_conda else sizes
    return found


def find_conda_packages(view: FileView, prefix: str | None) -> dict[Package, LibrarySizes]:
    """Return only conda's packages that concern the GPU, since their records are large."""
    if not prefix:
        return {}
    return {
        Package(name=each.name, version=each.version, manager="conda", location=prefix): (
            dict.fromkeys(each.library_paths())
        )
        for each in records.conda_packages_in(view, prefix)
        if each.build and _CONCERNS_GPU.search(each.name)
    }


def record_of(view: FileView, package: Package) -> PackageRecord | None:
    """Return the installer's record from which a package was read."""
    read = records.conda_packages_in if package.manager == "conda" else records.distributions_in
    found, wanted = read(view, package.location), (package.name, package.version)
    return next((each for each in found if (each.name, each.version) == wanted), None)


def imported_packages(view: FileView, import_path: Iterable[str]) -> dict[str, Distribution]:
    """Return by name the release of each package that Python would import."""
    packages: dict[str, Distribution] = {}
    for folder in import_path:
        for releases in _by_package(view, records.distributions_in(view, folder)):
            packages.setdefault(releases[0].name, releases[0])
    return packages


def _releases_in(view: FileView, folder: str) -> Iterator[list[Distribution]]:
    """Return each real package's releases: not a stand-in's, nor those with no version."""
    versioned = (it for it in records.distributions_in(view, folder) if numbers(it.version))
    return _by_package(view, (it for it in versioned if not it.version.endswith(STAND_IN_LABEL)))


def _by_package(view: FileView, listed: Iterable[Distribution]) -> Iterator[list[Distribution]]:
    """Yield each package's releases. Of several, the one whose files are there comes first."""
    for releases in grouped((it.name, it) for it in listed).values():
        if len(releases) > 1:
            releases.sort(key=lambda each: numbers(each.version), reverse=True)
            releases.sort(key=lambda each: _count_overwritten(view, each))
        yield releases


def _count_overwritten(view: FileView, package: Distribution) -> int:
    # Its libraries and its uppermost modules stand for its thousands of files.
    sample = package.libraries() | {
        path: file
        for path, file in package.files.items()
        if _UPPER_MODULE.fullmatch(path, len(package.site) + 1)
    }
    return sum(view.size(path) != file.size for path, file in sample.items() if file.size)


def _leftovers(view: FileView, old: Distribution, current: Distribution) -> tuple[str, ...]:
    """Return the first few modules on disk that only the old release lists."""
    inside = os.path.join(old.site, "")
    before, now = (
        {path for path in each.files if path.endswith(".py") and path.startswith(inside)}
        for each in (old, current)
    )
    on_disk = filter(view.has_entry, sorted(before - now))
    return tuple(islice(on_disk, _LEFTOVERS_KEPT)) if now else ()


def _broken_link(view: FileView, site_packages: str, libraries: Iterable[str]) -> str | None:
    for folder in sorted({os.path.dirname(path) for path in libraries}):
        while folder.startswith(site_packages + os.sep) and not view.is_folder(folder):
            parent, name = os.path.split(folder)
            is_link = view.real_path(folder) != os.path.join(view.real_folder(parent), name)
            if is_link and not view.status(folder):
                return folder
            folder = parent
    return None


def _requirements(package: Distribution) -> tuple[str, ...]:
    lines = package.requirement_lines
    return tuple(line for line in lines if os.name != "nt" or not _ONLY_ON_LINUX.search(line))
