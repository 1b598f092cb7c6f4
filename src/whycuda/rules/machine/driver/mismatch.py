"""A libcuda that does not belong to the running driver, and why it is the one that loads."""

from whycuda.model.actions import ByHand, Run
from whycuda.model.findings import Certainty, Evidence, Finding, Remedy
from whycuda.model.observed.libraries import Candidate, LibraryFile
from whycuda.model.snapshot import Snapshot
from whycuda.model.versions import major, numbers
from whycuda.rules.describing import copy_evidence, folder_of
from whycuda.rules.findings import driver_finding
from whycuda.rules.hardware import (
    MISMATCHES,
    driver_library,
    driver_search,
    in_compat_folder,
    init_status,
    is_of_running_driver,
    real_driver_libraries,
)
from whycuda.rules.remedies.drivers import driver_remedy, newer_driver_remedy
from whycuda.rules.remedies.search_paths import drop_from_variable, move_away_remedy

_REBOOT = Remedy.of("reboot, so that the new kernel module loads", Run.sudo("reboot"))
VERSIONS_DIFFER = "the driver's library is of another version than the driver that is running"
_BY_VARIABLE = ("LD_LIBRARY_PATH", "preload")


def library_mismatch(snapshot: Snapshot) -> Finding | None:
    """Return the finding for a libcuda that is not the running driver's, if one would load."""
    found, library = driver_search(snapshot), driver_library(snapshot)
    if not (library and found and found.chosen) or library.stub:
        return None
    host, module = snapshot.host, snapshot.machine.driver.kernel_version
    said_so = init_status(snapshot) in MISMATCHES
    is_compat = _is_for_forward_compatibility(snapshot, library)
    # WSL's and JetPack's own libraries have no driver version in their names.
    is_foreign = bool(library.version) and not is_compat
    is_foreign &= (host.wsl and "/wsl/" not in library.real_path) or _hides_jetpack(snapshot)
    differs = bool(library.version and module) and not is_of_running_driver(snapshot, library)
    # A newer compatibility library is meant to differ, and only trying tells whether it serves.
    is_meant_to = is_compat and numbers(library.version) > numbers(module)
    if not (said_so or is_foreign or (differs and not is_meant_to)):
        return None
    if is_foreign:
        summary, remedies = _of_foreign_driver(snapshot, found.chosen)
    elif is_compat:
        summary = "a forward-compatibility libcuda is loaded, and does not suit this GPU or driver"
        remedies = _without_compat(snapshot, found.chosen, library)
    else:
        summary, remedies = (
            VERSIONS_DIFFER,
            _to_matching_library(snapshot, found.chosen, found.hidden),
        )
    evidence = [copy_evidence(snapshot, "library", library.path, found.chosen.route)]
    evidence += [Evidence("module", module)] if module else []
    certainty: Certainty = "proven" if said_so else "predicted"
    return driver_finding("driver-mismatch", summary, evidence, remedies, certainty)


def stray_driver_remedies(snapshot: Snapshot, loaded: Candidate) -> list[Remedy]:
    """Return the way to keep the loader from taking this copy of the driver's library."""
    folder = loaded.route.folder
    if loaded.route.kind == "LD_LIBRARY_PATH":
        return drop_from_variable(snapshot, "LD_LIBRARY_PATH", folder)
    if loaded.route.kind == "preload":
        return drop_from_variable(snapshot, "LD_PRELOAD", loaded.path)
    # Any other folder may hold libraries that the whole system needs.
    if loaded.route.kind == "cache" and (in_compat_folder(loaded.path) or "/stubs" in folder):
        find = Run.of("grep", "-rl", folder, "/etc/ld.so.conf.d")
        summary = "remove that folder from the file that this names, then run `sudo ldconfig`"
        return [Remedy.of(summary, find, ByHand(as_root=True))]
    library = snapshot.libraries.get(loaded.path)
    if loaded.route.kind in ("cache", "default") and library and library.version:
        # If only the link were moved away, ldconfig would make it again.
        summary = f"remove {library.real_path} or its package, then run `sudo ldconfig`"
        return [Remedy.for_root(summary)]
    return [move_away_remedy(loaded.path)]


def _is_for_forward_compatibility(snapshot: Snapshot, library: LibraryFile) -> bool:
    """Whether a libcuda is a compatibility one, as old container toolkits mount by the host's."""
    if in_compat_folder(library.real_path):
        return True
    module = snapshot.machine.driver.kernel_version
    if not (snapshot.host.container and module and library.version):
        return False
    copies = real_driver_libraries(snapshot)
    if any(in_compat_folder(it.real_path) and it.version == library.version for it in copies):
        return not is_of_running_driver(snapshot, library)
    folder = folder_of(snapshot, library.real_path)
    beside = (it for it in copies if folder_of(snapshot, it.real_path) == folder)
    is_later = (major(library.version) or 0) > (major(module) or 0)
    return is_later and any(is_of_running_driver(snapshot, it) for it in beside)


def _hides_jetpack(snapshot: Snapshot) -> bool:
    """Whether a driver for PCs hides JetPack's. A board with a graphics card needs that one."""
    library = driver_library(snapshot)
    if not (snapshot.host.jetson and library) or is_of_running_driver(snapshot, library):
        return False
    return any(it.real_path.endswith(".so.1.1") for it in real_driver_libraries(snapshot))


def _of_foreign_driver(snapshot: Snapshot, loaded: Candidate) -> tuple[str, list[Remedy]]:
    host = snapshot.host
    summary = "a driver for PCs hides the one that JetPack provides"
    if host.wsl:
        summary = "a Linux driver inside WSL hides the one that Windows provides"
    if host.container and loaded.route.kind not in _BY_VARIABLE:
        return summary, [_image_without("NVIDIA's driver packages")]
    library = snapshot.libraries[loaded.path]
    packages = [owner.name for owner in library.owners if owner.manager == "dpkg"]
    if host.distribution == "ubuntu" and host.wsl and loaded.route.kind not in _BY_VARIABLE:
        packages = packages or ["libnvidia-compute-*", "nvidia-driver-*"]
    if packages:
        return summary, [Remedy.of("remove it", Run.sudo("apt", "purge", *packages))]
    return summary, stray_driver_remedies(snapshot, loaded)


def _without_compat(snapshot: Snapshot, loaded: Candidate, library: LibraryFile) -> list[Remedy]:
    remedies = stray_driver_remedies(snapshot, loaded)
    if snapshot.host.container and loaded.route.kind not in _BY_VARIABLE:
        remedies = [_image_without("its `cuda-compat` package (/usr/local/cuda/compat)")]
    branch, module = major(library.version), snapshot.machine.driver.kernel_version
    if branch and module and branch > (major(module) or 0):
        remedies.append(newer_driver_remedy(snapshot, branch))
    return remedies


def _to_matching_library(
    snapshot: Snapshot, loaded: Candidate, hidden: tuple[Candidate, ...]
) -> list[Remedy]:
    host = snapshot.host
    later = filter(None, (snapshot.libraries.get(each.path) for each in hidden))
    # A copy whose name gives no version may be the right one.
    fitting = (it for it in later if not it.version or is_of_running_driver(snapshot, it))
    hides_it = any(not it.stub for it in fitting)
    if hides_it and (loaded.route.kind in _BY_VARIABLE or not host.container):
        return stray_driver_remedies(snapshot, loaded)
    if host.container:
        reboot = Remedy.for_root("if `nvidia-smi` fails on the host too, reboot the host")
        return [_image_without("NVIDIA's driver packages"), reboot]
    if host.wsl or host.jetson:
        return [driver_remedy(snapshot, "reinstall the driver")]
    return [_REBOOT]


def _image_without(what: str) -> Remedy:
    return Remedy(f"build the image without {what}, so that the host's library is used")
