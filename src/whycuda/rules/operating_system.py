"""Remedies that belong to the operating system: its packages, and the driver."""

from whycuda.knowledge.libraries import parse_name
from whycuda.model.findings import Remedy
from whycuda.model.libraries import LibraryFile
from whycuda.model.repairs import ReplacePackages
from whycuda.model.shell import command
from whycuda.model.snapshot import Snapshot
from whycuda.rules.describing import in_environment
from whycuda.rules.hardware import last_driver_branch
from whycuda.rules.installing import install_remedy

RUNTIME_STEMS = ("c", "m", "dl", "rt", "pthread", "stdc++", "gcc_s", "gomp")
WSL_REMEDY = Remedy(
    "use its Linux build under WSL 2, which shares the Windows driver",
    ("wsl --install",),
    needs_root=True,
)

_INSTALLERS = {
    "debian": "sudo apt install",
    "ubuntu": "sudo apt install",
    "rhel": "sudo dnf install",
    "fedora": "sudo dnf install",
    "suse": "sudo zypper install",
}
_DEBIAN_PACKAGES = {"z": "zlib1g", "GL": "libgl1", "gcc_s": "libgcc-s1", "mpi": "libopenmpi-dev"}
_DRIVER_COMMANDS = {
    "ubuntu": "sudo ubuntu-drivers install",
    "debian": "sudo apt install linux-headers-$(uname -r) nvidia-driver",
    "fedora": "sudo dnf install akmod-nvidia xorg-x11-drv-nvidia-cuda",
    "rhel": "sudo dnf module install nvidia-driver:latest-dkms",
    "arch": "sudo pacman -S nvidia-open nvidia-utils",
}


def install_from_system(snapshot: Snapshot, summary: str, *, debian: str, others: str) -> Remedy:
    """`others` is the name in RPM's distributions. The rest get no command, and no wrong one."""
    installer = _INSTALLERS.get(snapshot.host.distribution or "")
    package = debian if installer and "apt" in installer else others
    lines = (command(*installer.split(), package, os=snapshot.host.os),) if installer else ()
    return Remedy(summary, lines, needs_root=True)


def system_package_remedy(snapshot: Snapshot, library: str) -> Remedy:
    name = parse_name(library)
    if snapshot.host.os == "windows":
        return Remedy(f"install the program or the package that provides {library}")
    if name.stem not in (*_DEBIAN_PACKAGES, "stdc++", "gomp", "numa", "ibverbs"):
        return Remedy(
            f"install the package that provides {library}, or load the module that has it"
        )
    debian = _DEBIAN_PACKAGES.get(name.stem, f"lib{name.stem}{name.number or ''}")
    return install_from_system(
        snapshot, f"install {library}", debian=debian, others=f"{library}()(64bit)"
    )


def runtime_remedies(snapshot: Snapshot, library: LibraryFile, version: str) -> list[Remedy]:
    if version.startswith("GLIBC_"):
        summary = (
            f"glibc cannot be upgraded alone: use a container with glibc {version[6:]} or later, "
            "or an older release of the package"
        )
        return [Remedy(summary)]
    if snapshot.target.flavour == "conda" and in_environment(snapshot, library.path):
        change = ReplacePackages(install=("conda-forge::libstdcxx-ng>=13",), conda=True)
        return [install_remedy(snapshot, "update the environment's C++ runtime", change)]
    return (
        []
        if not library.owners
        else [Remedy(f"load a newer gcc module, whose runtime has {version}")]
    )


def driver_remedy(snapshot: Snapshot, summary: str, branch: int | None = None) -> Remedy:
    """`branch` is for a GPU that the newest driver no longer serves."""
    host = snapshot.host
    if host.os == "windows" and not host.container:
        return Remedy(f"{summary}, from nvidia.com/drivers, then restart Windows", needs_root=True)
    if host.wsl:
        return Remedy(f"{summary}, in Windows, from nvidia.com/drivers", needs_root=True)
    if host.container:
        return Remedy(f"{summary}, on the host and not in this container", needs_root=True)
    install = _DRIVER_COMMANDS.get(host.distribution or "")
    if branch:
        install = (
            f"sudo apt install nvidia-driver-{branch}" if host.distribution == "ubuntu" else None
        )
    return Remedy(f"{summary}, then reboot", (install,) if install else (), needs_root=True)


def first_driver_remedy(snapshot: Snapshot) -> Remedy:
    branch = last_driver_branch(snapshot)
    summary = f"install NVIDIA's {branch} driver" if branch else "install NVIDIA's driver"
    return driver_remedy(snapshot, summary, branch)
