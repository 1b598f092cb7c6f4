"""Why Linux's driver is not running: it is not installed, or its module is not loaded."""

from whycuda.model.findings import Certainty, Finding, Remedy
from whycuda.model.snapshot import Snapshot
from whycuda.rules.describing import gpu_evidence, listed
from whycuda.rules.findings import machine_finding
from whycuda.rules.hardware import real_driver_libraries
from whycuda.rules.operating_system import first_driver_remedy, install_from_system


def module_state(snapshot: Snapshot) -> Finding | None:
    driver, host = snapshot.machine.driver, snapshot.host
    has_nodes = any(not path.endswith("uvm") for path in driver.device_files)
    if driver.kernel_version or "nvidia" in driver.loaded_modules or has_nodes or host.wsl:
        return None
    evidence = gpu_evidence(snapshot)
    if not (driver.module_kernels or real_driver_libraries(snapshot)):
        remedies = [first_driver_remedy(snapshot)]
        return machine_finding(
            "driver-missing", "driver", "no NVIDIA driver is installed", evidence, remedies
        )
    why, remedy, certainty = _why_not_loaded(snapshot)
    summary = f"the driver is installed, but {why}"
    return machine_finding("driver-not-loaded", "driver", summary, evidence, [remedy], certainty)


def _why_not_loaded(snapshot: Snapshot) -> tuple[str, Remedy, Certainty]:
    driver, host = snapshot.machine.driver, snapshot.host
    is_debian = host.distribution in ("debian", "ubuntu")
    if driver.module_kernels and host.kernel not in driver.module_kernels:
        debian, others = f"linux-headers-{host.kernel}", f"kernel-devel-{host.kernel}"
        headers = install_from_system(snapshot, "", debian=debian, others=others)
        steps = (*headers.commands, "sudo dkms autoinstall", "sudo modprobe nvidia")
        remedy = Remedy("build it for this kernel, with the kernel's headers", steps, True)
        why = (
            f"its module is built for kernel {listed(driver.module_kernels)}, not for {host.kernel}"
        )
        return why, remedy, "predicted"
    if driver.secure_boot:
        enrol = (
            "sudo update-secureboot-policy --enroll-key"
            if host.distribution == "ubuntu"
            else "sudo mokutil --import /var/lib/dkms/mok.pub"
        )
        remedy = Remedy(
            "enrol the module's key and reboot, or turn Secure Boot off", (enrol,), True
        )
        return (
            "its module is not loaded, and Secure Boot refuses unsigned modules",
            remedy,
            "possible",
        )
    if "nouveau" in driver.loaded_modules:
        commands = (
            "echo 'blacklist nouveau' | sudo tee /etc/modprobe.d/blacklist-nouveau.conf",
            "sudo update-initramfs -u" if is_debian else "sudo dracut --force",
        )
        return (
            "nouveau holds the GPU",
            Remedy("block nouveau, then reboot", commands, True),
            "predicted",
        )
    remedy = Remedy(
        "load it; if it refuses, the kernel's log says why",
        ("sudo modprobe nvidia", "sudo dmesg | grep NVRM"),
        True,
    )
    return "its kernel module is not loaded", remedy, "predicted"
