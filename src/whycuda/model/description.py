"""What a text or a project's file says of an environment. What it leaves out is unknown."""

from typing import Literal

from whycuda.model.base import Record
from whycuda.model.observed.machine import OperatingSystem
from whycuda.model.observed.target import Installer


class Place(Record, frozen=True):
    """Where something is stated. Pasted text has lines, and no file."""

    file: str = ""
    line: int | None = None

    def __str__(self) -> str:
        if not self.line:
            return self.file
        return f"{self.file}:{self.line}" if self.file else f"line {self.line}"


class StatedPackage(Record, frozen=True, kw_only=True):
    name: str
    """Normalised."""
    version: str | None = None
    """The exact release, with its label if that is given: `2.5.1+cu124`."""
    specifier: str = ""
    """The range that is asked for, where no release is given: `>=2.4,<2.6`."""
    extras: tuple[str, ...] = ()
    manager: Literal["pip", "conda"] = "pip"
    build: str = ""
    """conda's build string, or a pattern for it: `py3.11_cuda12.1_cudnn9.1.0_0`."""
    source: str | None = None
    """The index, channel, address or folder that it comes from, if not the usual one."""
    cuda: str | None = None
    """The CUDA version that it is said to be built with. Empty for a build said to have none."""
    kernels: tuple[str, ...] = ()
    """The targets that it is said to be built for: `sm_86`, `compute_90`."""
    place: Place | None = None


class StatedGpu(Record, frozen=True):
    name: str
    """As the text gives it. A name that was cut short ends with `...`."""
    capability: str | None = None
    """Only where the text gives it. Otherwise it is looked up by the name."""


class StatedLibrary(Record, frozen=True):
    """One of NVIDIA's libraries on the system's own search path, as a base image supplies it."""

    family: str
    """`cudnn`, `nccl`, or `cuda` for all the libraries of a toolkit."""
    version: str
    """As much of it as is known: `9`, `12.4.1`."""
    place: Place | None = None


class BaseImage(Record, frozen=True, kw_only=True):
    name: str
    place: Place
    cuda: str | None = None
    for_gpu: bool = False
    checks_driver: bool = False
    """Whether NVIDIA's container runtime refuses it on a driver older than its CUDA."""
    has_nvcc: bool | None = None
    """None where that is not known."""
    with_nvcc: str | None = None
    """The name of the same image with the compiler."""
    uses_musl: bool = False


class NvccStep(Record, frozen=True, kw_only=True):
    """A step of a Dockerfile that needs nvcc."""

    subject: str
    """The package that is built, or the program that is run."""
    place: Place
    image: BaseImage
    """That of its own stage, as the earlier steps have left it."""
    may_be_skipped: bool = False
    """Whether it depends on a condition, or its failure is passed over."""


class Service(Record, frozen=True, kw_only=True):
    """A service of a Compose file."""

    name: str
    place: Place
    asks_for_gpu: bool
    others_ask: bool
    """Whether another service in the file asks for a GPU."""


class Description(Record, frozen=True, kw_only=True):
    title: str = ""
    """What is described, for the report's heading: `uv.lock`, `the pasted environment`."""
    installed: bool = True
    """False for what is yet to be installed, where a bare version means the usual index's build."""
    packages: tuple[StatedPackage, ...] = ()
    lists_every_package: bool = False
    """Whether a package that is not listed is absent. True of a lock; a paste may be filtered."""
    installer: Installer | None = None
    python: str | None = None
    os: OperatingSystem | None = None
    platform: str | None = None
    """`x86-64` or `aarch64`."""
    distribution: str | None = None
    """The `ID` of os-release: `ubuntu`, `rocky`."""
    distribution_version: str | None = None
    libc: str | None = None
    wsl: bool = False
    container: bool = False
    image: BaseImage | None = None
    compilations: tuple[NvccStep, ...] = ()
    service: Service | None = None
    gpus: tuple[StatedGpu, ...] = ()
    driver: str | None = None
    driver_cuda: str | None = None
    """The newest CUDA that the driver supports, as `nvidia-smi` shows it."""
    toolkit: str | None = None
    """The version of the nvcc on PATH. It says nothing of the libraries that are loaded."""
    libraries: tuple[StatedLibrary, ...] = ()
    lists_every_library: bool = False
    """Whether the system has none of NVIDIA's libraries but those, as in a known base image."""
    variables: dict[str, str] = {}
