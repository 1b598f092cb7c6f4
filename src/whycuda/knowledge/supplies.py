"""Which package supplies a library, a header or a program."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

from msgspec.structs import replace

from whycuda.knowledge.libraries import LibraryFamily, families, family_of_stem, parse_name
from whycuda.knowledge.tables import read_table
from whycuda.model.base import Record
from whycuda.model.versions import major, release
from whycuda.registry.known import known_systems

FileKind = Literal["libraries", "headers", "programs", "build_names"]

_USUAL_CUDA = 12
_NAMED_BY_RELEASE = ("cupti", "nvrtc-builtins")
_OF_THE_RUNTIME = re.compile(
    r"(cuda(_\w+)?|(device|driver|vector|builtin|library)_\w+|cuComplex|cooperative_groups|mma)\.h"
)


class Supply(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A row of data/supplies.toml, which explains the fields."""

    title: str
    libraries: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    build_names: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()
    mentioned_as: tuple[str, ...] = ()
    wheels: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    debian: str | None = None
    debian_dev: str | None = None
    rpm: str | None = None
    rpm_dev: str | None = None
    releases: dict[str, tuple[str, ...]] = {}
    cuda: int | None = None
    alone: bool = False
    conda_variables: dict[str, str] = {}
    data: dict[str, str] = {}
    debian_names: tuple[str, ...] = ()
    """Regular expressions for the name of the system's package to unpack. No row has these."""


STUBS = Supply(title="the toolkit's stub of the driver", conda=("cuda-driver-dev",))
"""It serves a linker, and must never be shown to the loader."""


class _Table(Record, frozen=True):
    source: str
    supplies: tuple[Supply, ...]


@cache
def all_supplies() -> tuple[Supply, ...]:
    """Return whycuda's own rows, and those of the systems."""
    theirs = (
        it.read("supplies.toml", _Table) for it in known_systems() if it.files("supplies.toml")
    )
    tables = (read_table("supplies", _Table), *filter(None, theirs))
    return tuple(row for table in tables for row in table.supplies)


def supplies_of(kind: FileKind, name: str, cuda: str | None, python: str) -> list[Supply]:
    """Return what may supply a file, likeliest first, for these versions of CUDA and Python."""
    cuda_major = major(cuda) or _USUAL_CUDA
    rows = [
        _filled_in(row, name, cuda=cuda_major, python=python)
        for row in all_supplies()
        if row.cuda in (None, cuda_major)
        and any(fnmatchcase(name, it) for it in getattr(row, kind))
    ]
    if kind == "libraries":
        return [*rows, *_of_nvidia_library(name, cuda_major)]
    return [*rows, *_of_nvidia_header(name, cuda_major)] if kind == "headers" else rows


def unpacked_supply(kind: FileKind, name: str, rows: Sequence[Supply]) -> Supply:
    """Return the system's own package for a file: one that is named after it, or that of a row.

    Only a distribution's maintainers can take a name there. So unlike on PyPI, a guess is safe.
    """
    listed = (it.debian_dev or it.debian if kind == "headers" else it.debian for it in rows)
    # A system has one release of a library, and is better asked for that by its number.
    is_numbered = kind == "libraries" and any(it.releases for it in rows)
    known = [] if is_numbered else [re.escape(it) for it in listed if it]
    guessed = _debian_name(kind, name)
    names = (guessed, *known) if kind == "libraries" else (*known, guessed)
    title, data = (rows[0].title, rows[0].data) if rows else (name, {})
    return Supply(title=title, data=data, debian_names=tuple(dict.fromkeys(names)))


def _debian_name(kind: FileKind, name: str) -> str:
    """Return the expression for the names that Debian's policy gives to a file's package."""
    name = name.lower().replace("_", "-")
    if kind == "programs":
        return re.escape(name)
    if kind == "headers":
        return f"(lib)?{re.escape(re.split(r'[/.]', name)[0])}[0-9.]*-dev"
    stem, _, number = name.partition(".so")
    # A letter or two may follow the number, as in libdmtx0b, libgeos-c1v5 and libaio1t64.
    return f"{re.escape(stem)}-?{re.escape(number[1:]) or '[0-9][0-9.]*'}([a-z][0-9]*)?"


def toolkit_supplies(cuda: str | None) -> list[Supply]:
    """Return the nvcc of a release, or the last before it. For CUDA 11 no index has one."""
    first, minor = (*release(cuda), 9)[:2] if cuda else (_USUAL_CUDA, 9)
    if first < 12:
        return [Supply(title=f"NVIDIA's CUDA toolkit {cuda}")]
    parts = ("nvidia-cuda-nvcc", "nvidia-cuda-crt", "nvidia-nvvm", "nvidia-cuda-runtime")
    bounds = f">={first},<{first}.{minor + 1}"
    # The wheel for CUDA 12 has only ptxas.
    wheels = tuple(it + bounds for it in (*parts, "nvidia-cuda-cccl")) if first > 12 else ()
    conda = ("cuda-nvcc-impl", f"cuda-version{bounds}")
    return [Supply(title=f"nvcc {cuda or first}", wheels=wheels, conda=conda)]


def compiler_supply(newest: str | None) -> Supply:
    """Return gcc and g++, of at most this major."""
    title, spec = (f"GCC {newest}", f"gxx={newest}") if newest else ("GCC", "gxx")
    debian = f"g++-{newest}" if newest else "g++"
    return Supply(title=title, conda=(spec,), debian=debian, rpm="gcc-c++")


def library_with_symbol(symbol: str) -> str | None:
    """Return a pattern for the file names of the library that is known to export a symbol."""
    return next((it.libraries[0] for it in all_supplies() if symbol.startswith(it.symbols)), None)


def _filled_in(row: Supply, name: str, **versions: object) -> Supply:
    """Return the row with the target's versions, and held to the release that has the file."""
    wheels, conda = ([it.format(**versions) for it in some] for some in (row.wheels, row.conda))
    title = row.title
    if number := next((number for number, files in row.releases.items() if name in files), None):
        title += f" {number}"
        wheels[:1] = [f"{it}=={number}.*" for it in wheels[:1]]
        conda[:1] = [f"{it}={number}" for it in conda[:1]]
    fields = ("debian", "debian_dev", "rpm", "rpm_dev")
    system = {it: value.format(**versions) for it in fields if (value := getattr(row, it))}
    return replace(row, title=title, wheels=tuple(wheels), conda=tuple(conda), **system)


def _of_nvidia_library(name: str, cuda: int) -> Iterator[Supply]:
    parsed = parse_name(name)
    family, number = families().get(parsed.family or ""), parsed.number
    if not (family and family.wheel):
        return
    series = major(number)
    if parsed.family == "cudnn" and series:
        for each in (10,) if series < 8 else dict.fromkeys((cuda, _USUAL_CUDA, 11)):
            yield _supply(family, each, str(series))
    elif number and parsed.stem in _NAMED_BY_RELEASE and series and "." in number and series > 10:
        yield _supply(family, series, number)
    elif number and family.sonames:
        majors = family.cuda_majors(number) or family.cuda_majors(str(series))
        newer = sorted((it for it in majors if it > 10), key=lambda it: abs(it - cuda))
        yield from (_supply(family, it) for it in newer[:2])
        if 10 in majors or ("." in number and release(number) < (11, 2) and not newer):
            toolkit = number if "." in number else "10.2"
            yield Supply(title=f"CUDA {toolkit}", conda=(f"cudatoolkit={toolkit}",))
    else:
        yield _supply(family, cuda)


def _of_nvidia_header(name: str, cuda: int) -> Iterator[Supply]:
    """Yield the library whose name the header's begins with, as `cusolverDn.h` does."""
    stem = re.split(r"[^a-z]", name)[0]
    family = families().get("cudart" if _OF_THE_RUNTIME.match(name) else family_of_stem(stem) or "")
    if family and family.wheel:
        supply = _supply(family, cuda)
        with_headers = (f"{it}-dev" for it in supply.conda[:1] if cuda > 11 and not family.separate)
        yield replace(supply, conda=(*with_headers, *supply.conda))


def _supply(family: LibraryFamily, cuda: int, series: str | None = None) -> Supply:
    """Return the family's packages for a CUDA major. `series` is the start of its own version."""
    wheel = family.wheel_for(cuda)
    own = f"{family.conda}={series}" if series else family.conda
    # Before CUDA 12, conda-forge had the whole toolkit in one package.
    whole = f"cuda-version={cuda}" if cuda > 11 else f"cudatoolkit={cuda}"
    return Supply(
        title=" ".join(filter(None, (family.title, series, f"for CUDA {cuda}"))),
        wheels=(f"{wheel}=={series}.*" if series else wheel,) if wheel else (),
        conda=(own, whole) if own and (cuda > 11 or family.separate) else (whole,),
    )
