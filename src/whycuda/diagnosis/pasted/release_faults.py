"""Faults of a stated release, going by the catalogue's nearest release before it."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.diagnosis.pasted.exclusions import sees_gpu_statement, stated_toolkit
from whycuda.diagnosis.pasted.findings import fault_in
from whycuda.diagnosis.pasted.toolkit_faults import build_faults
from whycuda.knowledge.architectures import capability_of_target, runs_on
from whycuda.knowledge.catalogue import cudnn_major, entries_of_system, usual_build
from whycuda.knowledge.compatibility import are_apart, cuda_in, predates
from whycuda.knowledge.install_tables import table_of
from whycuda.knowledge.pasted import for_release, pasted_tables
from whycuda.knowledge.wheel_entries import Entry
from whycuda.model.findings import MACHINE, Finding, Remedy
from whycuda.model.paste import Paste, Statement
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import major, numbers, release
from whycuda.registry.known import known_system
from whycuda.rules.describing import framework_of, titled
from whycuda.rules.hardware import capabilities, driver_version
from whycuda.rules.remedies.change_words import version_change_words


def release_faults(system: System, paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield the ways in which a framework's release suits neither the GPU nor the libraries."""
    said = paste.first("version", system.package or "")
    if not said and system.cuda and (cuda := paste.first("cuda", system.package or "")):
        yield from _unserved_gpu(system, None, cuda, snapshot)
    if not (said and system.gpu_build):
        return
    usual, table = usual_build(system.id, system.version), pasted_tables().get(system.id)
    borrower = usual if table and table.uses_machines_libraries else None
    # A release's own entry is the better witness, and a local label may mean the user's own build.
    if not system.kernel_files and re.fullmatch(r"[\d.]+(?:\+cu\d+)?", said.value):
        yield from _unserved_gpu(system, borrower.cuda if borrower else None, said, snapshot)
        if usual and usual.cuda and _may_be_usual(system, usual, paste, snapshot):
            have = f"the usual build of {titled(system)}, for CUDA {usual.cuda},"
            way = f"install {system.title}'s build for"
            yield from build_faults(usual.cuda, have, way, said, snapshot)
    if borrower and not (
        _wheels_decide(borrower, paste) or sees_gpu_statement(paste, system.id, "yes")
    ):
        for fault in _wrong_libraries(system, borrower, paste, snapshot):
            yield replace(fault, certainty="possible")


def _wheels_decide(build: Entry, paste: Paste) -> bool:
    """Whether NVIDIA's wheels may serve a build, or are all listed for the usual rules."""
    wheels = [it.name for it in paste.description.packages if it.name.startswith("nvidia-")]
    # From CUDA 13 on, most of their names no longer say which CUDA they are for.
    may_serve = release(build.cuda) >= (13,) or any(
        f"-cu{major(build.cuda)}" in it for it in wheels
    )
    return bool(wheels) and (may_serve or paste.description.lists_every_package)


def _may_be_usual(system: System, usual: Entry, paste: Paste, snapshot: Snapshot) -> bool:
    """Whether nothing tells a release's CUDA, and the catalogue reaches as far as the release."""
    framework, entries = framework_of(snapshot, system), entries_of_system(system.id)
    if system.cuda or (framework and framework.cuda) or sees_gpu_statement(paste, system.id, "yes"):
        return False
    is_reached = any(release(it.version) >= release(system.version) for it in entries)
    has_choice = cuda_in(usual.package)  # a package for each CUDA
    return is_reached and not (has_choice or stated_toolkit(paste))


def _unserved_gpu(
    system: System, cuda: str | None, said: Statement, snapshot: Snapshot
) -> Iterator[Finding]:
    """Yield the fault of a GPU that is older than the kernels, or newer than the libraries."""
    like = usual_build(system.id, system.version, with_kernels=True)
    builds = [it for it in entries_of_system(system.id) if like and it.version == like.version]
    if not system.version:
        builds = [it for it in entries_of_system(system.id) if major(it.cuda) == major(system.cuda)]
    targets = (target for it in builds for target in it.kernels.split())
    oldest = min(map(capability_of_target, targets), default=())
    for capability in capabilities(snapshot)[:1]:
        if numbers(capability) < oldest:
            way = f"{_downgrade(system, capability)}, or compile it for capability {capability}"
        elif cuda and not system.cuda and predates(cuda, capability):
            way = f"{_upgrade(system, capability)}: this one is for CUDA {cuda}"
        else:
            continue
        summary = f"{titled(system)} has no code for this GPU (compute capability {capability})"
        yield fault_in("arch-not-built", system.id, summary, said, Remedy(way))


def _upgrade(system: System, capability: str) -> str:
    """Return the step to the first release whose CUDA knows the GPU."""
    later = (
        it for it in entries_of_system(system.id) if numbers(it.version) > numbers(system.version)
    )
    serving = [it.version for it in later if it.cuda and not predates(it.cuda, capability)]
    if not serving:
        return f"upgrade {titled(system)} to its newest release"
    return version_change_words(system.title, system.version, f">={min(serving, key=numbers)}")


def _downgrade(system: System, capability: str) -> str:
    """Return the step to the last release that has code for the GPU."""
    serving = [
        it.version
        for it in entries_of_system(system.id)
        if numbers(it.version) < numbers(system.version)
        and any(runs_on(target, capability) for target in it.kernels.split())
    ]
    if not serving:
        return f"downgrade {titled(system)} to a release that supports this GPU"
    return version_change_words(system.title, system.version, f"=={max(serving, key=numbers)}")


def _wrong_libraries(
    system: System, build: Entry, paste: Paste, snapshot: Snapshot
) -> Iterator[Finding]:
    """Yield the fault of a release that takes its libraries from a machine that has others."""
    cuda, cudnn = build.cuda, cudnn_major(build)
    lenders = [
        it for it in snapshot.systems if it.id != system.id and it.role == "framework" and it.cuda
    ]
    is_lent = any(not are_apart(it.cuda or "", cuda or "") for it in lenders)
    if not cuda:
        return
    if not is_lent and (said := stated_toolkit(paste)) and are_apart(cuda, said.value):
        summary = f"{titled(system)} needs the libraries of CUDA {cuda}, not {said.value}"
        any_minor = f", or a later {major(cuda)}.x," * (release(cuda) >= (11,))
        way = Remedy(
            f"install CUDA {cuda}{any_minor} and its cuDNN beside what is there, and put them on "
            f"the search path; or install a {system.title} for CUDA {said.value}"
        )
    elif not lenders and cudnn and (said := paste.first("cudnn")):
        if major(said.value) == cudnn:
            return
        summary = f"{titled(system)} needs cuDNN {cudnn}, not {said.value}"
        way = Remedy(f"install cuDNN {cudnn} for CUDA {major(cuda)}, and put it on the search path")
    else:
        known = known_system(system.id)
        if lenders and cudnn and known and not known.trains_models:
            yield from _other_than_lent(system, lenders[0], (cuda, cudnn), paste)
        return
    yield fault_in("library-wrong-major", system.id, summary, said, way)


def _other_than_lent(
    system: System, lender: System, needs: tuple[str, int], paste: Paste
) -> Iterator[Finding]:
    """Yield the fault of a release that needs another CUDA or cuDNN than a framework brings."""
    (cuda, cudnn), table = needs, table_of(lender.id)
    brought = table and table.pinned and cudnn_major(usual_build(lender.id, lender.version))
    said = paste.first("version", system.package or "")
    toolkit = stated_toolkit(paste)
    has_cuda = not are_apart(cuda, lender.cuda or "") or (
        toolkit and not are_apart(cuda, toolkit.value)
    )
    has_cudnn = cudnn in (brought, major(paste.value("cudnn")))
    if said and brought and not (has_cuda and has_cudnn):
        summary = (
            f"{titled(system)} needs CUDA {major(cuda)} and cuDNN {cudnn}, but {titled(lender)} "
            f"brings CUDA {major(lender.cuda)} and cuDNN {brought}"
        )
        way = Remedy(
            f"install the {system.title} for CUDA {major(lender.cuda)} and cuDNN {brought}, "
            "unless the machine itself has what this one needs"
        )
        yield fault_in("library-wrong-major", system.id, summary, said, way)


def too_new_driver(paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield a warning for each stated release that is known to fail under the stated driver."""
    driver = driver_version(snapshot)
    for id, table in pasted_tables().items():
        known, said = known_system(id), paste.first("version", id)
        first = for_release(table.too_new_drivers, said.value) if said else None
        if known and said and first and numbers(driver) >= numbers(first):
            summary = f"{known.title} {said.value} is known to fail under drivers from {first} on"
            way = Remedy("go back to the driver that its requirements name, or upgrade the program")
            yield fault_in("driver-too-new", MACHINE, summary, said, way)
