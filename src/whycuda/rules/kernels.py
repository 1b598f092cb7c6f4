"""Which of a system's compiled kernels run on a GPU."""

from whycuda.knowledge.architectures import runs_on
from whycuda.model.observed.libraries import Kernels, LibraryFile
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import major
from whycuda.rules.hardware import driver_cuda

# A framework keeps a few kernels for special GPUs, and those do not make it run there.
LEAST_SHARE = 0.1


def has_code(snapshot: Snapshot, system: System, capability: str, kind: str) -> bool | None:
    """Whether the system's main file has code of a kind, `sm` or `compute`, for the GPU."""
    cuda = newest_cuda_major(snapshot, system)
    for library in main_kernel_file(snapshot, system):
        running = count_running(library.kernels, capability, cuda, kind)
        return running >= max(count_fatbins(library.kernels) * LEAST_SHARE, 1)
    return None


def newest_cuda_major(snapshot: Snapshot, system: System) -> str:
    """Return the later of the system's and the driver's CUDA majors.

    The minor is left out: any JetPack with CUDA 13 on Orin takes the builds for Arm servers.
    """
    return str(max(major(system.cuda) or 0, major(driver_cuda(snapshot)) or 0))


def main_kernel_file(snapshot: Snapshot, system: System) -> list[LibraryFile]:
    """Return the system's file with the most kernels. Smaller ones often serve only new GPUs."""
    own = [library for path in system.kernel_files if (library := snapshot.libraries[path]).kernels]
    return sorted(own, key=lambda library: count_fatbins(library.kernels))[-1:]


def count_fatbins(kernels: Kernels | None) -> int:
    """Return how many fatbins a file holds, whatever their targets."""
    return sum(each.count for each in kernels.sets) if kernels else 0


def count_running(kernels: Kernels | None, capability: str, cuda: str, kind: str = "") -> int:
    """Return the number of fatbins that hold code of a kind that runs on the GPU."""
    return sum(
        each.count
        for each in (kernels.sets if kernels else ())
        if any(t.startswith(kind) and runs_on(t, capability, cuda) for t in each.targets)
    )
