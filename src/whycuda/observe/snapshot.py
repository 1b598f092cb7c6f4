"""Observes a target and its machine, resolves its libraries, and returns the Snapshot."""

import os
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone

from msgspec.structs import replace

from whycuda.host.environ import listed_folders
from whycuda.knowledge.libraries import driver_name
from whycuda.loaders.timeout_view import TimeoutView
from whycuda.loaders.view import MAX_SETTINGS, FileView
from whycuda.model.base import NoPython, WhycudaError
from whycuda.model.findings import ONLY_BY_RUNNING, Unchecked
from whycuda.model.guard import guarded
from whycuda.model.observed.libraries import SEARCH_SYSTEM32, Load
from whycuda.model.observed.machine import Driver, Machine
from whycuda.model.request import Request
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.observe.installed.packages import find_conda_packages
from whycuda.observe.libraries.copies import copies_by_stem, unused_copies
from whycuda.observe.libraries.files import describe_libraries, paths_met, with_better_copies
from whycuda.observe.libraries.owners import Owners
from whycuda.observe.loads.shadowed_imports import find_shadowing_files
from whycuda.observe.loads.site import Site
from whycuda.observe.machine.stalled_folders import stalled_as_unchecked, without_stalled_folders
from whycuda.observe.machine.start_up_files import with_start_up_line
from whycuda.observe.machine.variables import collect_variables
from whycuda.observe.modules import collect_modules
from whycuda.observe.python.pins import with_raised_limits
from whycuda.observe.systems import find_systems
from whycuda.observe.targets.applications import Launch, also_installed
from whycuda.observe.targets.found_code import unconfirmed_code
from whycuda.observe.targets.opening import limits_of, open_site, surroundings
from whycuda.observe.toolchain.work_folders import with_build_folders

if os.name == "nt":
    from whycuda.observe.machine.windows import collect_machine, describe_host
else:
    from whycuda.observe.machine.linux import collect_machine, describe_host


def take_snapshot(request: Request, view: FileView | None = None) -> Snapshot:
    """Return a target's snapshot. An overlay as `view` needs the static depth: probes ignore it."""
    if sys.platform not in ("linux", "win32"):
        raise WhycudaError("CUDA runs only on Linux and Windows; `whycuda explain` reads any log")
    if len(request.targets) > 1:
        raise WhycudaError(f"give only one of --{' and --'.join(request.targets)}")
    if request.root:
        return _of_image(request, request.root)
    return _of_machine(request, view) if view else _of_real_machine(request)


def _of_real_machine(request: Request) -> Snapshot:
    view = TimeoutView()
    request = without_stalled_folders(request, view)
    others = also_installed(Launch(view, *surroundings(request))) if request.mentions_others else []
    try:
        snapshot = _of_machine(request, view)
    except NoPython as error:
        hints = (f"{other.what}: {other.why}" for other in others)
        raise NoPython("; ".join((str(error), *hints))) from None
    return replace(snapshot, unchecked=(*stalled_as_unchecked(view), *snapshot.unchecked, *others))


def _of_machine(request: Request, view: FileView) -> Snapshot:
    if found := unconfirmed_code(request):
        try:
            snapshot = _of_machine(replace(request, depth="static"), view)
        except WhycudaError as error:
            raise type(error)(f"{error}; {found.unchecked.why}") from None
        return replace(snapshot, unchecked=(found.unchecked, *snapshot.unchecked))
    site, unchecked = open_site(request, view)
    if request.depth != "static":
        with guarded(ONLY_BY_RUNNING, unchecked):
            return _probed(request, site, list(unchecked))
    return _unprobed(request, site, unchecked)


def _unprobed(request: Request, site: Site, unchecked: list[Unchecked]) -> Snapshot:
    return describe(request, site, list(systems_in(request, site, unchecked)), unchecked)


def _probed(request: Request, site: Site, unchecked: list[Unchecked]) -> Snapshot:
    from whycuda.observe.probes.run import Probing

    # The driver starts, and the libraries load, while the files are still being read.
    with Probing(site.target, site.environ, limits_of(request)) as probing:
        systems = []
        for system in systems_in(request, site, unchecked):
            probing.replay(system)
            systems.append(system)
        probing.expect_no_more()
        from whycuda.observe.imports.doubts import Doubts  # slow, so not before the loads begin

        snapshot = describe(request, site, systems, unchecked)
        doubts = Doubts(site, snapshot, request)
        at_work = doubts.asked if request.depth == "deep" else ()
        probes, unprobed = probing.finish(at_work, request.named, doubts.suspects())
    return replace(doubts.with_culprits(probes), unchecked=(*snapshot.unchecked, *unprobed))


def _of_image(request: Request, root: str) -> Snapshot:
    """Return an image's snapshot, without a GPU or driver: the machine that runs it brings them."""
    from whycuda.observe.images.missing_layers import unchecked_in_image, view_of

    view = view_of(root, request.python)
    site, unchecked = open_site(request, view)
    unchecked += unchecked_in_image(view, site.environ)
    snapshot = _unprobed(request, site, unchecked)
    machine = Machine(driver=Driver(library=snapshot.machine.driver.library), supposed=True)
    return replace(snapshot, image=request.root, machine=machine, modules=None)


def systems_in(request: Request, site: Site, unchecked: list[Unchecked]) -> Iterator[System]:
    """Yield each system of the target as soon as it is known, and nvcc if that is asked for."""
    systems = []
    for system in _in_use(site, unchecked):
        systems.append(system)
        yield system
    asked = "nvcc" in map(str.lower, request.named)
    if asked or (request.depth == "deep" and not site.target.is_application):
        from whycuda.observe.toolchain import nvcc

        with guarded("nvcc", unchecked):
            found = nvcc.examine(site, systems, asked=asked, command=request.nvcc_command)
            yield from (with_build_folders(site, system) for system in found)


def _in_use(site: Site, unchecked: list[Unchecked]) -> Iterable[System]:
    """Return the installed systems, or of another running process those that it has loaded."""
    if not site.mapped or site.target.pid == os.getpid():
        return find_systems(site, unchecked)
    systems = list(find_systems(site, unchecked))
    mapped = [os.path.normcase(path) for path in site.mapped]
    folders = {system.id: os.path.normcase(f"{system.folder}/") for system in systems}
    return [s for s in systems if any(p.startswith(folders[s.id]) for p in mapped)] or systems


def describe(
    request: Request, site: Site, systems: list[System], unchecked: list[Unchecked]
) -> Snapshot:
    """Return the snapshot of a target with these systems, as yet without probes."""
    view, target, process = site.view, site.target, site.interpreter
    flags = SEARCH_SYSTEM32 if process.os == "windows" else 0
    wish = Load(names=(driver_name(process.os),), need="attempt", flags=flags)
    driver = process.fork().open(wish)
    loads = [driver, *(load for system in systems for load in system.loads)]
    packages = {**site.listed_libraries, **find_conda_packages(view, target.prefix)}
    host = describe_host(site)
    saved = host.saved_variables.get("PATH")
    saved_path = listed_folders(saved.value) if saved else []
    builds = (it for system in systems for it in system.builds if it.compiler == "nvcc")
    compilers = filter(None, map(site.which, ("nvcc", *(p for it in builds for p in it.programs))))
    copies = copies_by_stem(site, loads, packages, saved_path, compilers)
    systems = [with_better_copies(view, system, copies) for system in systems]
    paths = [*paths_met([driver, *(load for system in systems for load in system.loads)])]
    paths += [path for alike in copies.values() for path in alike]
    paths += unused_copies(site, systems) if request.every_copy else ()
    toolchain = None
    if any(system.builds for system in systems):
        from whycuda.observe.toolchain.collecting import collect_toolchain

        with guarded("the compilers", unchecked):
            toolchain = collect_toolchain(request, site, systems, unchecked)
    limits = with_raised_limits(limits_of(request), site.pin_states)
    listed = ((package, path) for package, sizes in packages.items() for path in sizes)
    return Snapshot(
        date=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        depth=request.depth,
        host=host,
        machine=collect_machine(view, driver.resolutions[0]),
        target=target,
        variables=collect_variables(view, site.environ, target),
        limits=tuple(with_start_up_line(site, limit) for limit in limits),
        packages=tuple(packages),
        systems=tuple(systems),
        libraries=describe_libraries(view, Owners(view, packages), paths, systems),
        pins=site.pin_states,
        toolchain=toolchain,
        modules=collect_modules(site.environ),
        denied=tuple(sorted(path for path in view.denied if path.startswith(target.import_path))),
        lost_files={path: owner.name for owner, path in listed if not view.has_entry(path)},
        shadowing_files=find_shadowing_files(site, systems),
        unchecked=(*unchecked, *_unread(view)),  # last, once every file has been asked for
    )


def _unread(view: FileView) -> Iterator[Unchecked]:
    why = f"it is over {MAX_SETTINGS >> 10} kB, far more than any configuration, and was not read"
    return (Unchecked(path, why) for path in sorted(view.oversized))
