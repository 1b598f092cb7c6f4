"""Microsoft's C and C++ runtimes: which DLLs are theirs, and where each comes from."""

import re

from whycuda.knowledge.libraries import base_name
from whycuda.model.actions import Run
from whycuda.model.findings import Remedy
from whycuda.model.observed.libraries import LibraryFile
from whycuda.model.snapshot import Snapshot
from whycuda.rules.remedies.changes import install_remedy, installing

_RUNTIME = (
    r"(?i)(?:(?:msvc[rp]|vcruntime|vcomp|vcamp|concrt|vccorlib|mfcm?)(?P<toolset>\d{2,3})u?"
    r"(?:_\d|_threads)?|ucrtbase)(?P<debug>d)?(?:_atomic_wait|_codecvt_ids)?\.dll"
    r"|(?P<llvm>libomp140d?\.\w+\.dll)"
)
_YEARS = {"80": "2005", "90": "2008", "100": "2010", "110": "2012", "120": "2013", "140": "2015+"}
_PROCESSORS = {"x86-64": "x64", "i386": "x86", "aarch64": "arm64"}


def is_visual_cpp(name: str) -> bool:
    return bool(re.fullmatch(_RUNTIME, base_name(name)))


def visual_cpp_remedies(
    snapshot: Snapshot, name: str, loaded: LibraryFile | None = None
) -> list[Remedy]:
    """Return the ways to get a runtime that is missing, or to update the `loaded` one."""
    runtime = re.fullmatch(_RUNTIME, base_name(name))
    if not runtime:
        return []
    if runtime["debug"] or runtime["llvm"]:
        summary = (
            f"{base_name(name)} comes only with Visual Studio, and no redistributable has it: take "
            "another release of the package that needs it, or rebuild that in Release mode"
        )
        return [Remedy(summary)]
    if loaded and any(owner.manager == "conda" for owner in loaded.owners):
        update = installing(snapshot, "conda-forge::vc14_runtime>=14.40", conda=True)
        return [install_remedy(snapshot, update, "for a newer Visual C++ runtime")]
    year = _YEARS.get(runtime["toolset"] or "140")
    processor = _PROCESSORS.get(snapshot.target.platform or "", "x64")
    if not year:
        return [Remedy(f"reinstall the program that came with {base_name(name)}")]
    package = f"Microsoft.VCRedist.{year}.{processor}"
    title = "the latest Visual C++" if year == "2015+" else f"the Visual C++ {year}"
    install = Run.sudo("winget", "install", "--exact", "--id", package)
    return [Remedy.of(f"install {title} Redistributable for {processor}", install)]
