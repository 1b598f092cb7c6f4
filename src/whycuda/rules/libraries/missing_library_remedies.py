"""Remedies for libraries that the loader does not find."""

from collections.abc import Sequence
from typing import NamedTuple

from whycuda.knowledge.libraries import base_name, cudas_with, parse_name
from whycuda.model.actions import Link
from whycuda.model.findings import Remedy
from whycuda.model.observed.libraries import LibraryFile, Resolution
from whycuda.registry.known import known_system
from whycuda.rules.libraries.context import LoadContext, LoadStep
from whycuda.rules.libraries.search_order_remedies import off_path_remedies, pin_remedies
from whycuda.rules.remedies.builds import rebuild_remedies
from whycuda.rules.remedies.changes import installing
from whycuda.rules.remedies.nvidia_packages import supply_remedies
from whycuda.rules.remedies.operating_system import system_package_remedy
from whycuda.rules.remedies.visual_cpp import is_visual_cpp, visual_cpp_remedies

_FREE_OF_ZLIBWAPI = "8.9.5"


class MissingLibrary(NamedTuple):
    """A search that found nothing."""

    step: LoadStep
    found: Resolution
    copy: LibraryFile | None
    """The file that would serve, or the one of another major."""


def missing_library_remedies(
    context: LoadContext, cause: str, gaps: Sequence[MissingLibrary], reinstall: list[Remedy]
) -> list[Remedy]:
    snapshot, system = context.snapshot, context.system
    names = [base_name(gap.found.name) for gap in gaps]
    copies = [gap.copy for gap in gaps if gap.copy]
    if cause == "library-link-missing":
        return [*_link_remedies(context, gaps[0]), *pin_remedies(context, copies)]
    if cause == "library-off-path":
        by_search_order = off_path_remedies(context, copies)
        if all(context.in_environment(copy.path) for copy in copies):
            calling = Remedy(f"call `{system.preloading_code}` before the first use of the GPU")
            return by_search_order + [calling] * bool(system.preloading_code) + reinstall
        # The environment's own copy is safer than a stranger's.
        declared = all(map(context.declares, names))
        own = reinstall or (supply_remedies(snapshot, system, names) if declared else [])
        return own + by_search_order
    if cause == "package-mismatch":
        return rebuild_remedies(snapshot, system)
    if reinstall and all(context.lost_copies(name) for name in names):
        return reinstall
    if cause == "library-wrong-major" and (other := _package_for(context, copies[0])):
        return [other]
    if parse_name(names[0]).family:
        return supply_remedies(snapshot, system, names)
    if context.on_windows:
        return _dll_remedies(context, gaps[0])
    return [system_package_remedy(names[0])]


def _dll_remedies(context: LoadContext, gap: MissingLibrary) -> list[Remedy]:
    """Return the ways to get a DLL that is not NVIDIA's."""
    snapshot, name = context.snapshot, base_name(gap.found.name)
    if is_visual_cpp(name):
        return visual_cpp_remedies(snapshot, name)
    asker = gap.found.chain[-1] if gap.found.chain else snapshot.target.executable
    beside = f"put it in {context.folder_of(asker)}"
    if name.lower() != "zlibwapi.dll":
        ask = f"get it from the maker of {base_name(asker)}"
        return [Remedy(f"install what provides {name}, or {ask} and {beside}")]
    by_hand = Remedy(f"get the 64-bit zlibwapi.dll that cuDNN's install guide names, and {beside}")
    if snapshot.target.flavour == "conda":
        change = installing(snapshot, "conda-forge::libzlib-wapi", conda=True)
        return [Remedy.fixable("install zlibwapi.dll", change), by_hand]
    if parse_name(asker).family != "cudnn":
        return [by_hand]
    summary = f"upgrade cuDNN to {_FREE_OF_ZLIBWAPI} or a later 8.9, which has no need of it"
    owners = snapshot.libraries[asker].owners if asker in snapshot.libraries else ()
    for wheel in (owner.name for owner in owners if owner.name.startswith("nvidia-cudnn")):
        change = installing(snapshot, f"{wheel}>={_FREE_OF_ZLIBWAPI},==8.*")
        return [Remedy.fixable(summary, change), by_hand]
    return [Remedy(summary), by_hand]


def _package_for(context: LoadContext, present: LibraryFile) -> Remedy | None:
    """Return the change to the system's package for the CUDA that is here, if it has one."""
    majors, system = cudas_with(parse_name(present.soname or "")), context.system
    known, package = known_system(system.id), system.package or ""
    start, _, end = (known.package_for_cuda if known else "").partition("{cuda}")
    if not (start and package.startswith(start)) or len(majors) != 1 or majors[0] < 12:
        return None
    wanted = f"{start}{majors[0]}{end}"
    change = installing(context.snapshot, wanted, remove=[package], with_dependencies=True)
    return Remedy.fixable(f"replace {package} with {wanted}, for CUDA {majors[0]}", change)


def _link_remedies(context: LoadContext, gap: MissingLibrary) -> list[Remedy]:
    if not gap.copy:
        return []
    existing = base_name(gap.copy.path)
    link = gap.copy.path.removesuffix(existing) + base_name(gap.found.name)
    of_system = not context.in_environment(link) and link.startswith(("/usr/", "/lib", "/opt/"))
    return [Remedy.fixable("add the missing link", Link(link, existing, as_root=of_system))]
