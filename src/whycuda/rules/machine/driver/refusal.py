"""What it means that the driver does not load, dies or refuses to start, where no file says why."""

from whycuda.host.ntstatus import describe_status
from whycuda.knowledge.libraries import driver_name
from whycuda.model.actions import Run
from whycuda.model.findings import Certainty, Evidence, Finding, Remedy
from whycuda.model.observed.probes import Call, Death
from whycuda.model.snapshot import Snapshot
from whycuda.rules import hardware
from whycuda.rules.findings import driver_finding, machine_finding
from whycuda.rules.machine.driver import windows
from whycuda.rules.machine.driver.mismatch import VERSIONS_DIFFER
from whycuda.rules.remedies.drivers import driver_remedy
from whycuda.rules.remedies.platforms import SHOW_LIMITS, no_device_remedies, restart_remedies

_OTHER_CAUSES = {2: "gpu-busy", 46: "gpu-busy", 304: "gpu-not-exposed", 805: "gpu-busy"}
_NO_MEMORY, _SYMBOL_NOT_FOUND = 2, 500
WAITS_FOR_FABRIC = "waits for Fabric Manager, the service that connects the GPUs"


def refusal_finding(snapshot: Snapshot) -> Finding | None:
    probe = snapshot.probes.driver
    if probe and probe.death and not probe.devices:
        return _of_death(snapshot, probe.death, probe.library)
    if probe and probe.load_error:
        return _of_load_error(snapshot, probe.load_error)
    if probe and probe.init and probe.init.failed and probe.init.status != hardware.IS_STUB:
        return _of_status(snapshot, probe.init)
    return None


def crash_certainty(death: Death) -> Certainty:
    """Return `proven` for a crash, but not for an exit or a kill from outside."""
    is_crash = death.manner == "signal" and death.detail not in ("SIGKILL", "SIGTERM", "SIGXCPU")
    return "proven" if is_crash else "possible"


def fabric_remedies(snapshot: Snapshot) -> list[Remedy]:
    summary = "start the Fabric Manager of the driver's own version"
    if snapshot.host.container:
        return [Remedy.for_root(f"{summary}, on the host and not in this container")]
    return [Remedy.of(summary, Run.sudo("systemctl", "enable", "--now", "nvidia-fabricmanager"))]


def _restart(snapshot: Snapshot) -> list[Remedy]:
    if snapshot.host.os == "windows":
        return windows.refusal_remedies(snapshot)
    return restart_remedies(snapshot)


def _of_death(snapshot: Snapshot, death: Death, library: str | None) -> Finding:
    name = death.library or library or driver_name(snapshot.host.os)
    evidence = [Evidence("in", death.step), Evidence("library", name)]
    if death.manner == "timeout":
        summary, remedies = f"the driver does not answer within {death.detail}", _restart(snapshot)
        return driver_finding("driver-not-loaded", summary, evidence, remedies, "possible")
    certainty = crash_certainty(death)
    summary = f"the driver ends the process in {death.step}: {describe_status(death.detail)}"
    remedies = [driver_remedy(snapshot, "reinstall the driver")]
    if certainty != "proven":
        summary = f"the process ends in {death.step}: {describe_status(death.detail)}"
        remedies = [Remedy("see whether the process ran out of memory, then check again")]
    return driver_finding("native-crash", summary, evidence, remedies, certainty)


def _of_load_error(snapshot: Snapshot, error: str) -> Finding:
    """Return the finding for a driver's library that is whole and still does not load."""
    name, evidence = driver_name(snapshot.host.os), [Evidence("loader", error)]
    if hardware.driver_dll_failed_to_start(snapshot):
        summary = f"{name} crashes or fails in its start-up code"
        remedies = [driver_remedy(snapshot, "reinstall the driver")]
        return machine_finding("native-crash", name, summary, evidence, remedies, "proven")
    remedies = [driver_remedy(snapshot, "if `nvidia-smi` fails too, reinstall the driver")]
    summary = f"{name} does not load"
    return machine_finding("library-corrupt", name, summary, evidence, remedies, "possible")


def _of_status(snapshot: Snapshot, init: Call) -> Finding:
    host, status = snapshot.host, init.status
    evidence = [Evidence("cuInit", f"{status}: {init.message or 'no message'}")]
    if status == hardware.NOT_READY:  # NVML's own word on the fabric makes it proven
        certainty: Certainty = "predicted" if snapshot.machine.nvswitch else "possible"
        summary, remedies = f"the driver {WAITS_FOR_FABRIC}", fabric_remedies(snapshot)
        return driver_finding("fabric-manager-down", summary, evidence, remedies, certainty)
    if status == hardware.NO_DEVICE:
        summary = "the driver shows this process no GPU"
        remedies = _restart(snapshot) if host.os == "windows" else no_device_remedies(snapshot)
        return machine_finding("gpu-not-exposed", "GPU", summary, evidence, remedies, "possible")
    if status in hardware.MISMATCHES:
        reboot = Remedy.for_root("reboot the machine")
        remedies = _restart(snapshot) if host.os == "windows" else [reboot]
        return driver_finding("driver-mismatch", VERSIONS_DIFFER, evidence, remedies, "proven")
    if status == _SYMBOL_NOT_FOUND and host.wsl and host.container:
        summary = "the container was given only a part of the Windows driver"
        update = Remedy(
            "update Docker Desktop to 4.31 or later, or the NVIDIA Container Toolkit to 1.14.4 "
            "or later"
        )
        return driver_finding("container-runtime-broken", summary, evidence, [update], "possible")
    is_full = any(gpu.nearly_full for gpu in hardware.gpu_states(snapshot))
    if status == _NO_MEMORY and host.os == "linux" and not is_full:
        summary = "the driver cannot reserve the address space that it needs to start"
        return driver_finding("process-limit", summary, evidence, [SHOW_LIMITS], "possible")
    cause = _OTHER_CAUSES.get(status, "driver-not-loaded")
    see = Remedy.of("see the GPU's state", Run.of("nvidia-smi"))
    remedies = _restart(snapshot) if cause == "driver-not-loaded" else [see]
    return driver_finding(cause, "the driver refuses to start", evidence, remedies, "possible")
