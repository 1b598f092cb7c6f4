"""Turns the entries that apply into one statement for each package."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace

from whycuda.knowledge.portability import has_gpu_builds
from whycuda.model.description import Description, StatedPackage
from whycuda.model.findings import Unchecked
from whycuda.model.lists import grouped
from whycuda.model.setups import Choices, Setup
from whycuda.observe.described.files.conditions import Conditions, Pythons

UNDECIDED = "a source that the file leaves open"
REPOSITORY = "a repository"
"""The source of a package whose address is not in pip's terms."""
_OWN_BUILDS = re.compile(r"\bcu\d\d|cuda|rocm|\bcpu\b|\bxpu\b|nightly|jetson|jetpack|\bjp\d")
_GENERAL = re.compile(r"pypi|pythonhosted|/simple/?$")
_SOURCE_CODE = re.compile(r"^\w+\+|\.(?:zip|gz|bz2)$|^file:")
_NAMES = re.compile(r"[a-z0-9][a-z0-9-]*(?:\[[\w,.-]+\])?")
_VERSIONS = re.compile(r"[\w.*+,<>=!~-]*")
_WHEEL = re.compile(r"[\w.]+-(\d[^-/\\]*)-[^/\\]*\.whl(?:[#?].*)?$")


class PackageEntry(NamedTuple):
    package: StatedPackage
    pythons: Pythons


def undecided(package: StatedPackage) -> StatedPackage:
    """Return a package of which no release or build is known, so that none is judged."""
    return StatedPackage(
        name=package.name, manager=package.manager, source=UNDECIDED, place=package.place
    )


def is_usual_index(url: str) -> bool:
    """Whether an index is PyPI, or looks like a mirror of it, which has the same builds."""
    return "://" in url and bool(_GENERAL.search(url)) and not _OWN_BUILDS.search(url)


def as_source(url: str | None) -> str | None:
    """Return an index as a package's source, or None for the usual one."""
    if not url or is_usual_index(url):
        return None
    return _without_secrets(url)


def as_direct_source(address: str) -> str:
    """Return one package's address or path as its source, in a form that no index has."""
    source = _without_secrets(address)
    is_plain = "://" not in source or source.endswith(".whl") or _SOURCE_CODE.search(source)
    return source if is_plain else REPOSITORY


def _without_secrets(url: str) -> str:
    return re.sub(r"(?<=://)(?!git@)[^/]*@|\?.*|(?<=\.whl)#.*", "", url)


def wheel_version(address: str) -> str | None:
    """Return the release in the address or path of a wheel."""
    return found[1] if (found := _WHEEL.search(unquote(address[-500:]))) else None


def setup_of(
    path: str,
    choices: Choices,
    conditions: Conditions,
    entries: Iterable[PackageEntry],
    left_out: tuple[str, ...] = (),
    *,
    is_complete: bool = False,
) -> Setup:
    """Return the setup with these entries. A package stays undecided where they disagree."""
    packages, unchecked = [], list[Unchecked]()
    applying = (((it.package.name, it.package.manager), it) for it in entries if it.pythons)
    for alike in grouped(applying).values():
        first = alike[0].package
        differ = any(replace(it.package, place=first.place) != first for it in alike[1:])
        is_partial = frozenset().union(*(it.pythons for it in alike)) != conditions.pythons
        if not (differ or is_partial):
            packages.append(first)
            continue
        packages.append(undecided(first))
        if any(it.pythons != conditions.pythons for it in alike) and has_gpu_builds(first.name):
            why = "it depends on the Python; give `--python-version`"
            unchecked.append(Unchecked(f"{first.name} at {first.place}", why))
    description = Description(
        title=os.path.normpath(path),
        installed=False,
        packages=tuple(packages),
        lists_every_package=is_complete,
        python=conditions.python,
        os=choices.os,
        platform=choices.platform,
    )
    return Setup(description=description, unchecked=tuple(unchecked), left_out=left_out)


def own_indexes(packages: Iterable[StatedPackage]) -> list[str]:
    """Return the indexes that are named for single packages."""
    plain = (it for it in packages if " @ " not in (as_requirement(it) or " @ "))
    return list(dict.fromkeys(it.source for it in plain if it.source and "://" in it.source))


def as_requirement(package: StatedPackage, *, from_source: bool = False) -> str | None:
    """Return pip's requirement for a package, or None if pip cannot be asked for it.

    Without `from_source`, that goes for all that an installer would have to build.
    """
    source, extras = package.source or "", f"[{','.join(package.extras)}]" * bool(package.extras)
    is_wheel, is_remote = source.endswith(".whl"), "://" in source
    if package.manager != "pip" or not _NAMES.fullmatch(package.name + extras):
        return None
    if is_wheel or _SOURCE_CODE.search(source):
        return (
            f"{package.name}{extras} @ {source}"
            if is_remote and (is_wheel or from_source)
            else None
        )
    if source and not (is_remote or (source == UNDECIDED and (package.version or from_source))):
        return None
    versions = f"=={package.version}" if package.version else package.specifier
    return package.name + extras + versions if _VERSIONS.fullmatch(versions) else None
