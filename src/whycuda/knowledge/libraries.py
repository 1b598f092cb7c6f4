"""NVIDIA's libraries: how their files are named, and which packages hold them."""

import re
from functools import cache, lru_cache

from whycuda.knowledge.tables import lazy_table
from whycuda.model.base import Record
from whycuda.model.observed.machine import OperatingSystem
from whycuda.model.versions import dotted, major, numbers, release
from whycuda.registry.known import known_systems

# Wheel repair tools put a hash into the name of a bundled library: `libcudart-9335f6a2.so.12`.
_HASH = r"(?:[-.][0-9a-f]{8})*"
_LINUX_NAME = re.compile(rf"lib(?P<stem>[\w+-]+?){_HASH}(?:\.alt)?\.so(?:\.(?P<number>[\d.]*\d))?")
_DLL_HASH = r"-[0-9a-f]{32}"
_WINDOWS_NAME = re.compile(
    rf"(?P<stem>[a-z_-]+?)(?P<bits>64|32)?(?:_(?P<number>\d[\d.]*)(?:_\d)?)?"
    rf"(?:{_DLL_HASH})?(?:\.alt)?\.dll"
)
_DRIVER_SYMBOL = re.compile(r"cu[A-Z]")
_USUAL_DLL = "{stem}64_{digits}.dll"
_WINDOWS_RELEASES = ((6, 1), (6, 2), (6, 3), (10, 0))
_NAMED_BY_RELEASE = {
    "cudart": ((10, 1), (10, 2)),
    "nvrtc": ((10, 1), (10, 2), (11, 0), (11, 1)),
}
_NUMBERED_LIKE_CUDA = ("cudart", "nvrtc", "cupti")
CUDAS_WITH_WHEELS = (11, 12, 13)
"""The majors of CUDA whose libraries NVIDIA publishes as wheels."""


class LibraryFamily(Record, frozen=True):
    title: str
    stems: tuple[str, ...]
    symbols: tuple[str, ...] = ()
    wheel: str | None = None
    wheel_before_13: str | None = None
    suffixed: bool = False
    conda: str | None = None
    sonames: dict[str, str] = {}
    dll: str = _USUAL_DLL
    on_windows: bool = True
    separate: bool = False
    """Whether it is released apart from the toolkit, under numbers of its own."""
    spare_parts: tuple[str, ...] = ()
    """The stems of the parts without which a call is tried again in another way."""
    mixable_parts: tuple[str, ...] = ()
    """The stems of the parts that may be of another release than the rest."""

    def wheel_for(self, cuda_major: int) -> str | None:
        if not self.wheel or cuda_major < 11:
            return None
        if cuda_major < 13:
            return f"{self.wheel_before_13 or self.wheel}-cu{cuda_major}"
        return f"{self.wheel}-cu{cuda_major}" if self.suffixed else self.wheel

    def number_in(self, cuda: str) -> str | None:
        """Return the number after `.so.` in a CUDA release. Through 10.0 it was the release."""
        return self.sonames.get(str(major(cuda))) if release(cuda) > (10, 0) else cuda

    def cuda_majors(self, number: str | None) -> tuple[int, ...]:
        """Return the CUDA majors in which the library has this number after `.so.`."""
        return tuple(int(cuda) for cuda, known in self.sonames.items() if known == number)


class LibraryName(Record, frozen=True):
    """`libcudnn_ops.so.9` is stem `cudnn_ops`, number `9`, family `cudnn`."""

    stem: str
    number: str | None
    family: str | None


class _Table(Record, frozen=True):
    source: str
    load_order: tuple[str, ...]
    families: dict[str, LibraryFamily]


_table = lazy_table("libraries", _Table)


@cache
def families() -> dict[str, LibraryFamily]:
    """Return NVIDIA's families of libraries by name, such as `cublas`, and the systems' own."""
    found = _table().families
    for known in (known for known in known_systems() if known.files("libraries.toml")):
        found = found | (known.read("libraries.toml", dict[str, LibraryFamily]) or {}) | found
    return found


@cache
def _families_by_stem() -> dict[str, str]:
    return {stem.lower(): name for name, family in families().items() for stem in family.stems}


@cache
def _families_by_stem_start() -> dict[str, str]:
    return {stem[:-1]: name for stem, name in _families_by_stem().items() if stem.endswith("*")}


def family_of_stem(stem: str) -> str | None:
    """Return the family of a stem such as `cublasLt`, if it has one."""
    stem, starts = stem.lower(), _families_by_stem_start()
    by_start = (starts[start] for start in starts if stem.startswith(start))
    return _families_by_stem().get(stem) or next(by_start, None)


@lru_cache(maxsize=4096)
def parse_name(name_or_path: str) -> LibraryName:
    """Take apart a Linux or Windows library name. Any other name is all stem."""
    name = base_name(name_or_path)
    if name.lower().endswith(".dll"):
        return _parse_dll_name(name.lower())
    match = _LINUX_NAME.fullmatch(name)
    if not match:
        return LibraryName(name, None, None)
    return LibraryName(match["stem"], match["number"], family_of_stem(match["stem"]))


def base_name(name_or_path: str) -> str:
    """Return the last part of a Linux or Windows path."""
    return name_or_path.rpartition("/")[2].rpartition("\\")[2]


def _parse_dll_name(name: str) -> LibraryName:
    """Take apart a DLL's name, giving it the stem and the number of its Linux twin."""
    match = _WINDOWS_NAME.fullmatch(name)
    family = family_of_stem(match["stem"]) if match else None
    # Other makers' DLLs begin with `npp` too.
    if not match or not family or (family == "npp" and not match["bits"]):
        return LibraryName(name.removesuffix(".dll"), None, None)
    spelt = (stem for stem in families()[family].stems if stem.lower() == match["stem"])
    stem = next(spelt, match["stem"])
    return LibraryName(stem, match["number"] and _with_dot(stem, match["number"]), family)


def _with_dot(stem: str, digits: str) -> str:
    """Return a DLL's digits as a version: 11.0 for `cudart64_110.dll`, 12 for `cudart64_12.dll`."""
    if "." in digits or int(digits) < 30:
        return digits
    whole, part = (digits[:2], digits[2:]) if len(digits) > 2 else (digits[0], digits[1])
    is_padded = stem in ("nvJitLink", "nvvm") or (stem == "nvrtc" and int(whole) >= 12)
    return whole if is_padded and part == "0" else f"{whole}.{part}"


def numbered_name(stem: str, number: str, os: OperatingSystem) -> str:
    """Return a library's file name: `libcudnn_ops.so.9`, or `cudnn_ops64_9.dll`."""
    if os != "windows":
        return f"lib{stem}.so.{number}"
    is_plain = stem == "nvrtc-builtins" or (stem == "nvrtc" and major(number) in range(10))
    family = None if is_plain else families().get(family_of_stem(stem) or "")
    digits = number.replace(".", "")
    padded = digits if "." in number else f"{digits}0"
    return (family.dll if family else _USUAL_DLL).format(stem=stem, digits=digits, padded=padded)


def file_name(stem: str, cuda: str, os: OperatingSystem) -> str | None:
    """Return a library's file name in a CUDA release, where that release decides it."""
    number = number_of(stem, cuda)
    if release(cuda) in _NAMED_BY_RELEASE.get(stem, ()):
        number = dotted(release(cuda))
    return numbered_name(stem, number, os) if number else None


def old_release_in(name: LibraryName) -> str | None:
    """Return the release of CUDA, before 11, that a library's number gives.

    From 10.1 most have versions of their own: `libcufft.so.10.9.0.58` is of CUDA 11.
    """
    parts = numbers(name.number)
    is_release = parts[:2] < (10, 1) or len(parts) == 2 or name.family in _NUMBERED_LIKE_CUDA
    return dotted(parts[:2]) if parts[1:] and parts < (11,) and is_release else None


def cudas_with(name: LibraryName) -> tuple[int, ...]:
    """Return the majors of CUDA that have a library of this name."""
    family, first = families().get(name.family or ""), major(name.number)
    if not (family and family.sonames and first) or first > 99:  # CUPTI's may be a year
        return ()
    if name.family in _NUMBERED_LIKE_CUDA or old_release_in(name):
        return (first,)
    return family.cuda_majors(str(first))


def knows_names_in(cuda: str) -> bool:
    """Whether the table has the libraries' names for this CUDA major."""
    return (major(cuda) or 0) <= max(map(int, families()["cudart"].sonames))


def number_of(stem: str, cuda: str) -> str | None:
    """Return what follows `.so.` in a library's name in a CUDA release."""
    return families()[family_of_stem(stem) or stem].number_in(cuda)


def driver_name(os: OperatingSystem) -> str:
    return "nvcuda.dll" if os == "windows" else "libcuda.so.1"


def is_part_of_windows(path: str, version: str | None) -> bool:
    """Whether a DLL is Windows' own: it lies in the system folder and carries Windows' version."""
    folder = base_name(path[: -len(base_name(path)) - 1]).lower()
    is_inside = folder in ("system32", "syswow64") and not parse_name(path).family
    return is_inside and release(version) in _WINDOWS_RELEASES


def is_renamed(path: str) -> bool:
    """Whether a library is a wheel's private copy, whose name nothing else can ask for."""
    return bool(re.search(rf"[-.][0-9a-f]{{8}}\.so[\d.]*$|{_DLL_HASH}\.dll$", path))


def family_of_symbol(symbol: str) -> str | None:
    """Return a symbol's library, by its longest known start: `cusparseLt…` is not cuSPARSE's."""
    matches = [
        (len(start), name)
        for name, family in families().items()
        for start in family.symbols
        if symbol.startswith(start)
    ]
    if matches:
        return max(matches)[1]
    return "cuda" if _DRIVER_SYMBOL.match(symbol) else None


def load_rank(name_or_path: str) -> int:
    """Return a key that sorts each library after those that it needs."""
    stem, order = parse_name(name_or_path).stem, _table().load_order
    return order.index(stem) if stem in order else len(order)


def start_function(path: str) -> str:
    """Return the name of the function that Python 3 calls to import this extension."""
    return "PyInit_" + base_name(path).partition(".")[0]
