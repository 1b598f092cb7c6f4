"""Where the target runs, and the steps that differ with that: a container, WSL, a Jetson, Colab."""

from whycuda.model.actions import Run, Script
from whycuda.model.findings import Remedy
from whycuda.model.snapshot import Snapshot

_GPU_FOR_CONTAINER = {
    "docker": "start the container with the GPUs: add `--gpus all` to `docker run`",
    "podman": "start the container with `--device nvidia.com/gpu=all`",
    "apptainer": "start the container with `--nv`",
    "kubernetes": "ask for a GPU in the pod's limits: `nvidia.com/gpu: 1`",
}
_GPU_FOR_NOTEBOOK = {
    "Colab": "choose a GPU under Runtime > Change runtime type",
    "Kaggle": "choose a GPU under Settings > Accelerator",
}
READ_KERNEL_LOG = Script("sudo dmesg | grep NVRM", as_root=True)
SHOW_LIMITS = Remedy.of("see whether a limit is set", Run.of("ulimit", "-a"))
RESTART_WINDOWS = Remedy("restart Windows; Shut down is not enough while Fast Startup is on")


def ask_for_gpu_remedy(snapshot: Snapshot) -> Remedy:
    """Return the way to give a GPU to the target's container or hosted notebook."""
    host = snapshot.host
    if host.notebook:
        return Remedy(_GPU_FOR_NOTEBOOK[host.notebook])
    if host.jetson and host.container == "docker":
        return Remedy("start the container with the GPU: add `--runtime nvidia` to `docker run`")
    return Remedy(_GPU_FOR_CONTAINER[host.container or "docker"])


def restart_remedies(snapshot: Snapshot) -> list[Remedy]:
    """Return the ways to restart a driver that is in place and stuck, the mildest first."""
    host = snapshot.host
    if host.os == "windows":
        return [RESTART_WINDOWS]
    if host.notebook:
        return [Remedy(f"save your files elsewhere, then start a new {host.notebook} session")]
    if host.wsl:
        stop = "in Windows, run `wsl --shutdown`, which ends all work in WSL, and start again"
        return [Remedy(stop), RESTART_WINDOWS]
    if host.container:
        return [Remedy("start the container again; if CUDA fails on its host too, reboot the host")]
    if host.jetson:
        return [Remedy.of("reboot", Run.sudo("reboot"))]
    reload = Run.sudo("rmmod", "nvidia_uvm"), Run.sudo("modprobe", "nvidia_uvm")
    return [Remedy.of("reload the module that CUDA uses, or reboot", *reload)]


def no_device_remedies(snapshot: Snapshot) -> list[Remedy]:
    """Return the next steps where the driver for Linux finds no GPU, for no known reason."""
    host = snapshot.host
    if host.wsl or host.container or host.notebook:
        return restart_remedies(snapshot)
    of_jetson = Script("sudo dmesg | grep -iE 'nvgpu|NVRM'", as_root=True)
    look = [of_jetson] if host.jetson else (Run.of("nvidia-smi"), READ_KERNEL_LOG)
    return [Remedy.of("the kernel's log says why", *look)]
