"""Remedies that belong to the operating system: its packages and its runtimes."""

from whycuda.knowledge.libraries import parse_name
from whycuda.model.actions import InstallSystemPackage, Run
from whycuda.model.findings import Remedy
from whycuda.model.observed.libraries import LibraryFile
from whycuda.model.snapshot import Snapshot
from whycuda.model.versions import dotted, release
from whycuda.rules.describing import in_environment
from whycuda.rules.remedies.changes import install_remedy, installing

RUNTIME_STEMS = ("c", "m", "dl", "rt", "pthread", "stdc++", "gcc_s", "gomp")
WSL_REMEDY = Remedy.of(
    "use its Linux build under WSL 2, which shares the Windows driver", Run.sudo("wsl", "--install")
)

_DEBIAN_PACKAGES = {"z": "zlib1g", "GL": "libgl1", "gcc_s": "libgcc-s1", "mpi": "libopenmpi-dev"}


def system_package_remedy(library: str) -> Remedy:
    """Return the way to get a library that a Linux distribution provides."""
    name = parse_name(library)
    if name.stem not in (*_DEBIAN_PACKAGES, "stdc++", "gomp", "numa", "ibverbs"):
        summary = f"install the package that provides {library}, or load the module that has it"
        return Remedy(summary)
    debian = _DEBIAN_PACKAGES.get(name.stem, f"lib{name.stem}{name.number or ''}")
    return Remedy.of(f"install {library}", InstallSystemPackage(debian, f"{library}()(64bit)"))


def runtime_remedies(snapshot: Snapshot, library: LibraryFile, version: str) -> list[Remedy]:
    """Return the ways to a C or C++ runtime that has the symbol version which `library` lacks."""
    if version.startswith("GLIBC_"):
        ways = f"use a container with glibc {version[6:]} or later, or an older release"
        return [Remedy(f"glibc cannot be upgraded alone: {ways} of the package")]
    if snapshot.target.flavour == "conda" and in_environment(snapshot, library.path):
        update = installing(snapshot, "conda-forge::libstdcxx-ng>=13", conda=True)
        return [install_remedy(snapshot, update, "for a newer C++ runtime")]
    module = Remedy(f"load a newer gcc module, whose runtime has {version}")
    return [module] if library.owners else []


def python_files_remedy(snapshot: Snapshot) -> Remedy:
    """Return the way to get the headers and the library that this Python lacks."""
    target = snapshot.target
    version = dotted(release(target.python_version))
    if snapshot.host.os == "windows":
        home = target.base_prefix or target.prefix
        return Remedy(f"copy the folders `include` and `libs` of a full Python {version} to {home}")
    headers = InstallSystemPackage(f"python{version}-dev", f"python{version}-devel")
    return Remedy.of("install Python's headers", headers)
