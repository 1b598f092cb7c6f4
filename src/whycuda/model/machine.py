"""The operating system, the GPUs and the driver, as files describe them."""

import re
from typing import Literal

from whycuda.model.base import Record, WhycudaError
from whycuda.model.findings import Shell
from whycuda.model.libraries import Resolution
from whycuda.model.target import Variable

OperatingSystem = Literal["linux", "windows", "macos"]


class Commit(Record, frozen=True, kw_only=True):
    """The memory that Windows can promise to programs, in bytes: RAM and the paging files."""

    ram: int
    limit: int
    available: int
    paging_file: Literal["automatic", "fixed", "none"]


class Host(Record, frozen=True, kw_only=True):
    os: OperatingSystem = "linux"
    platform: str = "x86-64"
    kernel: str = ""
    """Linux's release, or Windows' version: `10.0.22631`."""
    distribution: str | None = None
    """The family that decides the package manager: `debian`, `ubuntu`, `rhel`, `arch`, `suse`."""
    libc: str | None = None
    home: str = ""
    container: str | None = None
    wsl: bool = False
    scheduler: str | None = None
    """`slurm` where its commands are installed, whether or not this is a job."""
    shell: Shell | None = None
    """On Windows, the one from which whycuda was started."""
    commit: Commit | None = None
    saved_variables: dict[str, Variable] = {}
    """On Windows, those that a new terminal would get, where this one's differ."""


class Gpu(Record, frozen=True, kw_only=True):
    name: str
    capability: str | None = None
    pci_address: str | None = None
    uuid: str | None = None
    kernel_driver: str | None = None
    """The module that the device is bound to: `nvidia`, `nouveau`, `vfio-pci`, `nvlddmkm`."""
    problem: int | None = None
    """The code that Windows' Device Manager shows for a device that is not working."""


class Driver(Record, frozen=True, kw_only=True):
    kernel_version: str | None = None
    """Of the running kernel module."""
    loaded_modules: tuple[str, ...] = ()
    module_kernels: tuple[str, ...] = ()
    """The kernel releases for which the module is installed."""
    secure_boot: bool | None = None
    device_files: dict[str, bool] = {}
    """Each device file that exists, and whether this user may open it."""
    library: Resolution | None = None
    """How the target's own search finds the user-space driver."""


class Machine(Record, frozen=True, kw_only=True):
    gpus: tuple[Gpu, ...] = ()
    bus_readable: bool = True
    """False where the PCI bus cannot be listed, so that no GPU in sight proves nothing."""
    nvswitch: bool = False
    driver: Driver = Driver()
    supposed: bool = False
    """Whether this stands for `--gpu` and `--driver`: a machine that is taken to work."""


class WhatIf(Record, frozen=True):
    """A machine to suppose in place of this one."""

    capability: str | None = None
    driver: str | None = None

    @classmethod
    def parse(cls, gpu: str | None, driver: str | None) -> "WhatIf":
        """Takes a capability as `8.6`, `86` or `sm_86`."""
        capability = None
        if gpu is not None:
            match = re.fullmatch(r"(?:sm_?)?([1-9]\d?)\.?(\d)[af]?", gpu.strip(), re.ASCII)
            if not match:
                raise WhycudaError(
                    f"--gpu takes a compute capability, not {gpu!r}: an A100 has 8.0, an RTX 4090 "
                    "8.9 and an H100 9.0; `nvidia-smi --query-gpu=compute_cap --format=csv` tells"
                )
            capability = f"{match[1]}.{match[2]}"
        if driver is not None and not re.fullmatch(r"[1-9]\d{2,3}(\.\d{1,4}){0,2}", driver):
            is_cuda = re.fullmatch(r"\d\d?\.\d", driver)
            hint = ", which is a version of CUDA; `nvidia-smi` shows both" if is_cuda else ""
            raise WhycudaError(
                f"--driver takes a driver version such as 570.86, not {driver!r}{hint}"
            )
        return cls(capability, driver)
