"""The driver layer: whether a working driver is there, and whether it is the one that loads."""

from collections.abc import Iterator

from whycuda.knowledge.libraries import driver_name
from whycuda.model.findings import MACHINE, Evidence, Finding, Remedy
from whycuda.model.libraries import Candidate
from whycuda.model.shell import command
from whycuda.model.snapshot import Snapshot
from whycuda.model.statuses import describe_status
from whycuda.model.versions import numbers
from whycuda.rules import driver_windows
from whycuda.rules.describing import copy_evidence, folder_of
from whycuda.rules.findings import machine_finding, new_finding
from whycuda.rules.hardware import (
    IS_STUB,
    MISMATCHES,
    NO_DEVICE,
    NOT_READY,
    compat_library,
    driver_dll_failed_to_start,
    driver_library,
    driver_works,
    init_status,
    real_driver_libraries,
)
from whycuda.rules.kernel_module import module_state
from whycuda.rules.operating_system import driver_remedy
from whycuda.rules.search_paths import drop_from_variable, move_away_remedy, prepend_to_library_path

LIBRARY = "libcuda.so.1"
_OTHER_CAUSES = {2: "gpu-busy", 46: "gpu-busy", 304: "gpu-not-exposed", 805: "gpu-busy"}
_REBOOT = Remedy("reboot, so that the new kernel module loads", ("sudo reboot",), needs_root=True)


def stub_findings(snapshot: Snapshot) -> Iterator[Finding]:
    """A system with a search path of its own can meet the stub where others do not."""
    searches = [(MACHINE, snapshot.machine.driver.library)] + [
        (system.id, found)
        for system in snapshot.systems
        for load in system.loads
        for found in load.resolutions
    ]
    said_so = init_status(snapshot) == IS_STUB
    for system, found in searches:
        library = snapshot.libraries.get(found.path or "") if found else None
        if not (found and found.chosen and library and library.family == "cuda"):
            continue
        # On the supposed machine, the real driver would be in the cache or the system's folders.
        outranked = snapshot.machine.supposed and found.chosen.route.kind in ("cache", "default")
        if (library.stub or (said_so and system == MACHINE)) and not outranked:
            evidence = [copy_evidence(snapshot, "loaded", library.path, found.chosen.route)]
            evidence += [
                copy_evidence(snapshot, "hidden", other.path) for other in found.hidden[:1]
            ]
            yield new_finding(
                system,
                "driver-stub-loaded",
                found.name,
                "the toolkit's stub of libcuda is loaded in place of the driver",
                evidence,
                _out_of_the_way(snapshot, found.chosen),
                "proven" if said_so else "predicted",
            )
            return


def _out_of_the_way(snapshot: Snapshot, loaded: Candidate) -> list[Remedy]:
    if loaded.route.kind == "LD_LIBRARY_PATH":
        return drop_from_variable(snapshot, "LD_LIBRARY_PATH", loaded.route.folder)
    if loaded.route.kind == "preload":
        return drop_from_variable(snapshot, "LD_PRELOAD", loaded.path)
    if loaded.route.kind == "cache":
        find = command("grep", "-rl", loaded.route.folder, "/etc/ld.so.conf.d", os=snapshot.host.os)
        summary = "remove that folder from the file that this names, then run `sudo ldconfig`"
        return [Remedy(summary, (find,), needs_root=True)]
    return [move_away_remedy(snapshot, loaded.path)]


def state_findings(snapshot: Snapshot) -> Iterator[Finding]:
    """At most one, for a machine that has a GPU and has been given it."""
    if snapshot.machine.supposed:
        yield from filter(None, [_mismatch(snapshot) if compat_library(snapshot) else None])
    elif not driver_works(snapshot):
        checks = (module_state, _library_state, _mismatch)
        if snapshot.host.os == "windows":
            checks = (
                driver_windows.device_state,
                driver_windows.library_state,
                driver_windows.stray_library,
            )
        if finding := next(filter(None, (check(snapshot) for check in (*checks, _refusal))), None):
            yield finding


def _library_state(snapshot: Snapshot) -> Finding | None:
    found, probe = snapshot.machine.driver.library, snapshot.probes.driver
    if not found or found.path or (probe and probe.library):
        return None
    reinstall = driver_remedy(snapshot, "install the driver's libraries")
    if found.chosen:
        evidence = [copy_evidence(snapshot, "file", found.chosen.path, found.chosen.route)]
        remedies = _out_of_the_way(snapshot, found.chosen) if found.hidden else [reinstall]
        return machine_finding(
            "library-corrupt", LIBRARY, f"{LIBRARY} is damaged", evidence, remedies
        )
    for copy in real_driver_libraries(snapshot):
        if "compat" not in copy.path:
            export = prepend_to_library_path(snapshot, [folder_of(snapshot, copy.path)])
            remedies = [Remedy("put it on the search path", (export,))]
            summary = f"the driver's {LIBRARY} is not on the search path"
            evidence = [copy_evidence(snapshot, "found", copy.path)]
            return machine_finding("library-off-path", LIBRARY, summary, evidence, remedies)
    summary = f"the driver's library, {LIBRARY}, is not installed"
    return machine_finding("driver-missing", "driver", summary, [], [reinstall])


def _mismatch(snapshot: Snapshot) -> Finding | None:
    driver, library = snapshot.machine.driver, driver_library(snapshot)
    said_so = init_status(snapshot) in MISMATCHES
    if not (library and driver.library and driver.library.chosen) or library.stub:
        return None
    is_compat = "compat" in library.real_path
    have, running = numbers(library.version), numbers(driver.kernel_version)
    # A newer compatibility library is meant to differ, and only trying tells whether it serves.
    differs = (
        bool(have and running)
        and have[: len(running)] != running
        and not (is_compat and have > running)
    )
    is_linux_in_wsl = snapshot.host.wsl and "/wsl/" not in library.real_path and library.version
    if not (said_so or differs or is_linux_in_wsl):
        return None
    evidence = [copy_evidence(snapshot, "library", library.path, driver.library.chosen.route)]
    evidence += [Evidence("module", driver.kernel_version)] if driver.kernel_version else []
    summary, remedies = "the driver's library and its running kernel module differ", [_REBOOT]
    if is_linux_in_wsl:
        summary = "a Linux driver inside WSL hides the one that Windows provides"
        remedies = [
            Remedy("remove it", ("sudo apt purge 'libnvidia-compute-*' 'nvidia-driver-*'",), True)
        ]
    elif is_compat or driver.library.hidden:
        remedies = _out_of_the_way(snapshot, driver.library.chosen)
    return machine_finding(
        "driver-mismatch",
        "driver",
        summary,
        evidence,
        remedies,
        "proven" if said_so else "predicted",
    )


def _refusal(snapshot: Snapshot) -> Finding | None:
    """What the driver itself said, where the files show no reason."""
    probe = snapshot.probes.driver
    uvm = ("sudo rmmod nvidia_uvm", "sudo modprobe nvidia_uvm")
    reload = [Remedy("reload the module that CUDA uses, or reboot", uvm, needs_root=True)]
    look = [Remedy("the kernel's log says why", ("nvidia-smi", "sudo dmesg | grep NVRM"), True)]
    if snapshot.host.os == "windows":
        reload = look = driver_windows.refusal_remedies(snapshot)
    name = driver_name(snapshot.host.os)
    if probe and probe.death and not probe.devices:
        death = probe.death
        evidence = [
            Evidence("in", death.step),
            Evidence("library", death.library or probe.library or name),
        ]
        if death.manner == "timeout":
            summary = f"the driver does not answer within {death.detail}"
            return machine_finding(
                "driver-not-loaded", "driver", summary, evidence, reload, "possible"
            )
        summary = f"the driver ends the process in {death.step}: {describe_status(death.detail)}"
        remedies = [driver_remedy(snapshot, "reinstall the driver")]
        return machine_finding("native-crash", "driver", summary, evidence, remedies, "proven")
    if probe and probe.load_error:
        remedies = [driver_remedy(snapshot, "reinstall the driver")]
        evidence = [Evidence("loader", probe.load_error)]
        cause, words = "library-corrupt", "does not load"
        if driver_dll_failed_to_start(snapshot):
            cause, words = "native-crash", "crashes or fails in its start-up code"
        return machine_finding(cause, name, f"{name} {words}", evidence, remedies, "proven")
    if not (probe and probe.init and probe.init.failed) or probe.init.status == IS_STUB:
        return None
    status = probe.init.status
    evidence = [Evidence("cuInit", f"{status}: {probe.init.message}")]
    if status == NOT_READY:
        start = "sudo systemctl enable --now nvidia-fabricmanager"
        remedies = [Remedy("start the Fabric Manager of the driver's own version", (start,), True)]
        summary = "the driver waits for Fabric Manager"
        return machine_finding(
            "fabric-manager-down", "driver", summary, evidence, remedies, "proven"
        )
    if status == NO_DEVICE:
        summary = "the driver shows this process no GPU"
        return machine_finding("gpu-not-exposed", "GPU", summary, evidence, look, "possible")
    if status in MISMATCHES and snapshot.host.os == "windows":
        summary = "the driver's library and its running kernel part differ"
        return machine_finding("driver-mismatch", "driver", summary, evidence, reload, "proven")
    cause = _OTHER_CAUSES.get(status, "driver-not-loaded")
    see = Remedy("see the GPU's state", ("nvidia-smi",))
    remedies = reload if cause == "driver-not-loaded" else [see]
    return machine_finding(
        cause, "driver", "the driver refuses to start", evidence, remedies, "possible"
    )
