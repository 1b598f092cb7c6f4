"""Faults that show in a paste, and in no snapshot that could be made of it."""

from collections.abc import Iterator

from whycuda.actions.writer import page_remedies
from whycuda.diagnosis.pasted.driver_faults import driver_faults
from whycuda.diagnosis.pasted.exclusions import memory_shares
from whycuda.diagnosis.pasted.findings import fault_in
from whycuda.diagnosis.pasted.listed_wheels import second_copies, twin_faults, wheel_faults
from whycuda.diagnosis.pasted.named_builds import named_build_faults
from whycuda.diagnosis.pasted.release_faults import release_faults, too_new_driver
from whycuda.diagnosis.pasted.toolkit_faults import (
    gpu_after_framework,
    runtime_faults,
    toolkit_faults,
)
from whycuda.knowledge.architectures import runs_on
from whycuda.knowledge.catalogue import system_of
from whycuda.knowledge.compatibility import are_apart
from whycuda.model.findings import MACHINE, Finding, Remedy
from whycuda.model.paste import Paste
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import release
from whycuda.registry.known import known_system
from whycuda.rules.describing import titled
from whycuda.rules.hardware import capabilities
from whycuda.rules.remedies.builds import architectures_variable, rebuild_remedies

_FULL_SHARE = 0.75


def stated_faults(paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield the faults in what was built, in the toolkit, and in the GPU's state."""
    frameworks = [it for it in snapshot.systems if it.role == "framework"]
    for system in snapshot.systems:
        yield from release_faults(system, paste, snapshot)
    yield from driver_faults(paste)
    yield from too_new_driver(paste, snapshot)
    builder = next((it for it in frameworks if architectures_variable(it.id)), None)
    yield from toolkit_faults(paste, builder, snapshot)
    if not any(it.cuda for it in frameworks):
        yield from runtime_faults(paste, snapshot)
    if builder:
        yield from _built_for_other_gpus(builder, paste, snapshot)
        yield from _built_for_another(builder, paste, snapshot)
        yield from gpu_after_framework(builder, paste, snapshot)
    for system in frameworks:
        yield from wheel_faults(snapshot, system)
    yield from twin_faults(paste, snapshot)
    yield from second_copies(paste, snapshot)
    yield from _gpu_in_use(paste, snapshot)
    yield from named_build_faults(paste, snapshot)


def _built_for_another(framework: System, paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield each extension that reports another framework or CUDA than the installed one."""
    for said in (*paste.all("for_framework"), *paste.all("for_cuda")):
        if said.fact == "for_cuda" and framework.cuda and are_apart(said.value, framework.cuda):
            other = f"CUDA {said.value}, but {titled(framework)} for CUDA {framework.cuda}"
        elif said.fact == "for_framework" and release(framework.version) not in (
            (),
            release(said.value),
        ):
            other = f"{framework.title} {said.value}, but {framework.version} is installed"
        else:
            continue
        system, known = snapshot.system(said.package), known_system(said.package)
        again = Remedy(f"install or build {said.package} again, for {titled(framework)}")
        yield fault_in(
            "package-mismatch",
            system.id if system else framework.id,
            f"{said.package} was built for {other}",
            said,
            *(rebuild_remedies(snapshot, system) if system else [again]),
            severity="error" if known and not known.compiles_by_itself else "warning",
        )


def _built_for_other_gpus(framework: System, paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield each extension that reports no code for a GPU. The rules judge known systems'."""
    for said in (it for it in paste.all("kernels") if not system_of(it.package)):
        gpus, targets = capabilities(snapshot), said.value.split()
        if lacking := [gpu for gpu in gpus if not any(runs_on(it, gpu) for it in targets)]:
            this_gpu = f"this GPU (compute capability {lacking[0]})"
            summary = f"{said.package} was built without code for {this_gpu}"
            way = Remedy(
                f"delete its `build` folder, and build {said.package} again with "
                f'`{architectures_variable(framework.id)}="{";".join(gpus)}"`'
            )
            yield fault_in("arch-not-built", framework.id, summary, said, way)


def _gpu_in_use(paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield a note where no GPU has room. It may well be the user's own work that fills them."""
    shares = list(memory_shares(paste))
    if said := paste.first("exclusive"):
        summary = "the GPU is in exclusive mode, and serves one process at a time"
    elif shares and all(share > _FULL_SHARE for _, share in shares):
        said, summary = shares[0][0], "the GPU's memory is mostly taken, so little else can start"
    else:
        return
    ways = page_remedies("gpu-busy", snapshot.host.os, most=1)
    yield fault_in("gpu-busy", MACHINE, summary, said, *ways, severity="note")
