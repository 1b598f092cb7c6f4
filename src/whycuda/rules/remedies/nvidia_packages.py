"""Remedies that install the exact packages which supply some of NVIDIA's libraries."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from whycuda.host.shell.quoting import pure_path
from whycuda.knowledge.builds import published
from whycuda.knowledge.install_tables import table_of
from whycuda.knowledge.libraries import families, parse_name
from whycuda.model.actions import Install, RunWhycuda
from whycuda.model.findings import Remedy
from whycuda.model.repairs import InstallPrivately
from whycuda.model.requirements import requirement_name
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import major, numbers
from whycuda.rules.describing import entries_of, library_title, listed, name_key, titled
from whycuda.rules.installed import (
    cuda_major,
    declared_requirement,
    other_dependent,
    package_named,
    share_a_folder,
    wheel_name,
)
from whycuda.rules.remedies.builds import needs_of
from whycuda.rules.remedies.change_words import change_words
from whycuda.rules.remedies.changes import fix_options, fix_remedy, install_remedy, installing
from whycuda.rules.remedies.search_paths import add_to_library_path, search_variable

_ON_PATH = "and put the folder of its DLLs on PATH"
_ALSO_NEEDS = {
    "cudnn": "cublas",
    "cusparse": "nvjitlink",
    "cusolver": "cusparse",
    "cufft": "nvjitlink",
}


def _wheel_requirement(
    snapshot: Snapshot, system: System, library: str, at_least: str | None
) -> str | None:
    wheel, name = wheel_name(snapshot, system, library), parse_name(library)
    if not wheel:
        return None
    declared = declared_requirement(snapshot, system, wheel)
    if declared and numbers(declared.partition("==")[2]) >= numbers(at_least):
        return declared
    series = major(name.number)
    numbered = series and (name.family == "cudnn" or families()[name.family or ""].sonames)
    bounds = [f">={at_least}"] if at_least else []
    return wheel + ",".join(bounds + ([f"=={series}.*"] if numbered else []))


def supply_remedies(
    snapshot: Snapshot, system: System, libraries: Sequence[str], at_least: str | None = None
) -> list[Remedy]:
    """Return the ways to install these libraries without disturbing another system."""
    titles = listed(list(dict.fromkeys(library_title(parse_name(n).family) for n in libraries)))
    cuda = f" for CUDA {system.cuda}" if system.cuda else ""
    show = _ON_PATH if snapshot.host.os == "windows" else "or load the module that has it"
    version = f" {at_least} or later" if at_least else ""
    by_hand = Remedy(f"install {titles}{version}{cuda} from NVIDIA, {show}")
    if snapshot.target.kind != "python":
        return [by_hand]
    package = package_named(snapshot, system.package)
    if package and package.manager == "conda":
        return _conda_remedies(snapshot, system, libraries, at_least)
    wanted = (_wheel_requirement(snapshot, system, name, at_least) for name in libraries)
    also = _wheels_also_needed(snapshot, system, libraries)
    requirements = tuple(dict.fromkeys(filter(None, [*wanted, *also])))
    # No wheel has a name such as `libnvrtc.so`, or can be installed for Python 2.
    is_unnumbered = all(name.endswith(".so") for name in libraries)
    if not requirements or is_unnumbered or major(snapshot.target.python_version) == 2:
        return [by_hand] if any(parse_name(name).family for name in libraries) else []
    user = _user_of_other_major(snapshot, system, libraries)
    if user := user or _user_of_other_cuda(snapshot, system, libraries):
        summary = f"install {titles} for {system.title} alone, since {user} needs the present one"
        return _private_remedies(snapshot, system, requirements, summary)
    change, site = installing(snapshot, *requirements), snapshot.target.site_packages
    if snapshot.described:
        return _described_remedies(snapshot, system, change, by_hand)
    on_path = entries_of(snapshot, search_variable(snapshot))
    folders = [_wheel_folder(snapshot, site, each) for each in requirements]
    if _looks_in_wheels(snapshot, system, libraries) or set(folders) <= set(on_path):
        return [install_remedy(snapshot, change)]
    summary = f"{change_words(snapshot, change.packages)}, and show {system.title} where that is"
    if snapshot.host.os == "windows":  # where Python takes no notice of PATH, and a pin does it
        then_fix = RunWhycuda(("fix",), fix_options(snapshot, system))
        return [Remedy.fixable(summary, change, then_fix)]
    return [Remedy.fixable(summary, change, add_to_library_path(snapshot, folders))]


def _described_remedies(
    snapshot: Snapshot, system: System, wheels: Install, by_hand: Remedy
) -> list[Remedy]:
    """Return the ways to get libraries where no folder is known, to show to the system."""
    table, cuda = table_of(system.id), major(system.cuda)
    if table and table.pinned:
        return [Remedy.of(change_words(snapshot, wheels.packages), wheels)]
    builds = published(table.package, needs_of(snapshot)) if table else []
    whole = [
        Remedy.of(
            f"add NVIDIA's libraries to {titled(system)}",
            installing(snapshot, *it.requirements, with_dependencies=True),
        )
        for it in builds
        if (numbers(it.version), major(it.cuda)) == (numbers(system.version), cuda)
        and it.libraries
        and not it.needs_fix
    ]
    if snapshot.described and snapshot.described.lists_every_library:
        cudnn = system.minimums.get("cudnn") or next(iter(_cudnn_numbers(system)), None)
        also = f" and cuDNN {cudnn}" if cudnn else ""
        by_hand = Remedy(f"start from an image with CUDA {cuda}{also}")
    return [*whole[:1], by_hand]


def _cudnn_numbers(system: System) -> list[str | None]:
    names = (parse_name(found.name) for found in system.resolutions)
    return [it.number for it in names if it.family == "cudnn"]


def lost_needs(snapshot: Snapshot, system: System, lost_files: Sequence[str]) -> list[str]:
    """Return the lost files that these need in turn, which no search has come to ask for yet."""
    needs = set(_families_also_needed(lost_files)) - _families_loaded(system)
    return [path for path in snapshot.lost_files if parse_name(path).family in needs]


def _families_loaded(system: System) -> set[str | None]:
    return {parse_name(f.name).family for f in system.resolutions if f.path}


def _families_also_needed(libraries: Sequence[str]) -> list[str]:
    wanted = [family for name in libraries if (family := parse_name(name).family)]
    asked = len(wanted)
    for family in wanted:
        if family in _ALSO_NEEDS and _ALSO_NEEDS[family] not in wanted:
            wanted.append(_ALSO_NEEDS[family])
    return wanted[asked:]


def _wheels_also_needed(snapshot: Snapshot, system: System, libraries: Sequence[str]) -> list[str]:
    """Return the wheels that these need in turn, and that the environment lacks."""
    cuda, loaded = cuda_major(snapshot, system), _families_loaded(system)
    brought = (families()[name] for name in _families_also_needed(libraries) if name not in loaded)
    wheels = (family.wheel_for(cuda) for family in brought if cuda and str(cuda) in family.sonames)
    lacking = (wheel for wheel in wheels if wheel and not package_named(snapshot, wheel))
    return [declared_requirement(snapshot, system, wheel) or wheel for wheel in lacking]


def _user_of_other_major(
    snapshot: Snapshot, system: System, libraries: Sequence[str]
) -> str | None:
    """Return a package that asks for another major of the very wheel that would be replaced."""
    cudnn = (name for name in libraries if parse_name(name).family == "cudnn")
    wanted = {wheel_name(snapshot, system, name): major(parse_name(name).number) for name in cudnn}
    for package in snapshot.packages:
        for line in package.requires if package.name != system.package else ():
            wheel = requirement_name(line)
            present = package_named(snapshot, wheel) if wheel in wanted else None
            if present and major(present.version) != wanted[wheel]:
                bound = re.search(r"(?:==|>=|~=)\s*(\d+)", line.partition(";")[0])
                if bound and int(bound[1]) == major(present.version):
                    return package.name
    return None


def _user_of_other_cuda(snapshot: Snapshot, system: System, libraries: Sequence[str]) -> str | None:
    """Return a package that asks for another CUDA's wheel, which the new one would overwrite."""
    wanted = {name_key(name): wheel_name(snapshot, system, name) for name in libraries}
    twins = (
        owner.name
        for path, library in snapshot.libraries.items()
        if (wheel := wanted.get(name_key(path)))
        for owner in library.owners
        if owner.intact and owner.name != wheel and share_a_folder(owner.name, wheel)
    )
    return next(filter(None, (other_dependent(snapshot, system, twin) for twin in twins)), None)


def _private_remedies(
    snapshot: Snapshot, system: System, requirements: tuple[str, ...], summary: str
) -> list[Remedy]:
    fix = fix_remedy(snapshot, system, summary, InstallPrivately(system.modules, requirements))
    if snapshot.host.os == "windows":
        return [fix]
    private = f"{snapshot.target.prefix}/{system.id}-libraries"
    install = replace(installing(snapshot, *requirements), folder=private)
    folders = [_wheel_folder(snapshot, private, requirement) for requirement in requirements]
    by_hand = install, add_to_library_path(snapshot, folders)
    return [fix, Remedy.of("install it into a folder of its own, for this shell", *by_hand)]


def _looks_in_wheels(snapshot: Snapshot, system: System, libraries: Sequence[str]) -> bool:
    places = []
    for found in system.resolutions:
        if name_key(found.name) in map(name_key, libraries):
            routes = [*found.searched, *([found.chosen.route] if found.chosen else [])]
            places += [route.folder for route in routes if not route.kind.endswith("PATH")]
    uses_pathfinder = bool(declared_requirement(snapshot, system, "cuda-pathfinder"))
    return uses_pathfinder or any("-packages/nvidia/" in it.replace("\\", "/") for it in places)


def _wheel_folder(snapshot: Snapshot, site: str | None, requirement: str) -> str:
    """Return where a wheel puts its libraries, such as `nvidia/cudnn/lib` or `cutensor/lib`."""
    suffixed = re.fullmatch(r"(.+)-cu\d+", requirement_name(requirement))
    inner = suffixed[1].replace("-", "/", 1).replace("-", "_") if suffixed else "nvidia/cu13"
    last = "lib" if snapshot.host.os != "windows" else "bin" if suffixed else "bin/x86_64"
    return str(pure_path(f"{site}/{inner}/{last}", snapshot.host.os))


def _conda_remedies(
    snapshot: Snapshot, system: System, libraries: Sequence[str], at_least: str | None
) -> list[Remedy]:
    cuda, specs = cuda_major(snapshot, system), []
    for name in map(parse_name, libraries):
        conda = families()[name.family].conda if name.family else None
        if conda and cuda and cuda < 12 and not families()[name.family or ""].separate:
            specs.append(f"cudatoolkit={system.cuda}")
        elif conda and at_least:
            specs.append(f"{conda}>={at_least}")
        elif conda:
            specs.append(f"{conda}={name.number}" if name.family == "cudnn" else conda)
    if specs and cuda and cuda >= 12:  # or the solver takes the newest CUDA's
        held = package_named(snapshot, "cuda-version")
        specs.append(f"cuda-version={held.version if held else cuda}")
    change = installing(snapshot, *dict.fromkeys(specs), conda=True)
    return [install_remedy(snapshot, change)] if specs else []
