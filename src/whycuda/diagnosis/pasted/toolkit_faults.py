"""Faults of the CUDA toolkit and the CUDA runtime that a paste states."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from whycuda.diagnosis.pasted.exclusions import stated_toolkit
from whycuda.diagnosis.pasted.findings import fault_in
from whycuda.knowledge.architectures import Architecture, architecture
from whycuda.knowledge.compatibility import (
    are_apart,
    has_dropped,
    knows_gpu,
    outruns_driver,
    predates,
)
from whycuda.knowledge.compilers import first_toolkit_for, usual_limits, within
from whycuda.model.findings import MACHINE, Evidence, Finding, Remedy
from whycuda.model.observed.toolchain import VersionRange
from whycuda.model.paste import Paste, Statement
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import major, release
from whycuda.registry.known import known_system, known_systems
from whycuda.rules.describing import titled
from whycuda.rules.hardware import capabilities, driver_cuda


def toolkit_faults(paste: Paste, builder: System | None, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield nvcc's faults, as notes unless the text shows that it is used."""
    nvcc = paste.first("toolkit")
    if not nvcc:
        return
    is_doubtful = nvcc.origin == "prose" and (
        _names_a_framework(paste, snapshot) or _may_be_the_drivers(nvcc, snapshot)
    )
    compiles = paste.first("compiles")
    is_drivers = is_doubtful and release(nvcc.value) == release(driver_cuda(snapshot))
    may_count = not is_doubtful or (not is_drivers and (compiles or _has_builder(snapshot)))
    unsuited = _unsuited(nvcc, builder, snapshot) if may_count else ()
    for fault in (*unsuited, *_refused_compiler(nvcc, paste)):
        yield fault if compiles else _harmless(fault, "something is compiled with this toolkit")


def _harmless(fault: Finding, unless: str) -> Finding:
    """Return a fault as a note that says when it matters."""
    condition = Evidence("harmless", f"unless {unless}", role="cost")
    return replace(fault, severity="note", evidence=(*fault.evidence, condition))


def _has_builder(snapshot: Snapshot) -> bool:
    """Whether a stated package compiles with the toolkit, as it is installed or as it runs."""
    stated = filter(None, (known_system(it.id) for it in snapshot.systems))
    return any(it.compiles_by_itself or it.built_from_source for it in stated)


def _cudas_for(gpu: Architecture) -> str:
    return f"CUDA {gpu.first_cuda} " + (f"to {gpu.last_cuda}" if gpu.last_cuda else "or later")


def _unsuited(nvcc: Statement, builder: System | None, snapshot: Snapshot) -> Iterator[Finding]:
    have, supported = nvcc.value, driver_cuda(snapshot)
    # A sentence's CUDA beside a bare release may well name that release's build.
    is_known = builder and not (builder.assumption and nvcc.origin == "prose")
    if builder and is_known and builder.cuda and are_apart(have, builder.cuda):
        summary = f"nvcc is of CUDA {have}, but {titled(builder)} is built for CUDA {builder.cuda}"
        way = (
            f"install the CUDA {builder.cuda} toolkit and point `CUDA_HOME` to it, or install "
            f"{builder.title} for CUDA {have}; then delete the `build` folder, and build again"
        )
        yield fault_in("toolkit-mismatch", builder.id, summary, nvcc, Remedy(way))
        return
    for capability in capabilities(snapshot)[:1]:
        if (known := architecture(capability)) and not knows_gpu(have, capability):
            summary = f"nvcc {have} cannot compile for this GPU (compute capability {capability})"
            use = Remedy(f"compile with a toolkit of {_cudas_for(known)}")
            yield fault_in("arch-unknown-to-compiler", MACHINE, summary, nvcc, use)
    if supported and outruns_driver(have, supported) and not snapshot.host.container:
        summary = f"the driver, of CUDA {supported}, is too old for what nvcc {have} compiles"
        use = Remedy(f"compile with the toolkit of CUDA {supported}, or upgrade the driver")
        yield fault_in("driver-too-old", MACHINE, summary, nvcc, use)


def _refused_compiler(nvcc: Statement, paste: Paste) -> Iterator[Finding]:
    family: Literal["gcc", "msvc"] = "msvc" if paste.first("msvc") else "gcc"
    said, limits = paste.first(family), usual_limits(nvcc.value).get(family)
    if said and said.hinted and not paste.first("compiles"):
        return
    if said and limits and not within(said.value, VersionRange(None, limits.newest)):
        name, newest = "MSVC" if family == "msvc" else "gcc", limits.newest
        summary = f"{name} {said.value} is too new for nvcc {nvcc.value}, which accepts {newest}"
        newer = first_toolkit_for(family, said.value)
        way = f"install g++ {newest} and name it in `CXX` and `CUDAHOSTCXX`"
        way = f"build with the toolset of MSVC {newest}" if family == "msvc" else way
        use = Remedy(f"{way}, or compile with CUDA {newer} or later" if newer else way)
        yield fault_in("host-compiler-unsupported", MACHINE, summary, said, use)


def gpu_after_framework(builder: System, paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield a note where a framework's kernels run on a GPU that its CUDA cannot compile for."""
    said = paste.first("version", builder.package or "")
    cuda = builder.cuda or paste.value("for_cuda")
    for capability in capabilities(snapshot)[:1]:
        known = architecture(capability)
        if said and cuda and known and predates(cuda, capability) and _serves(cuda, capability):
            summary = f"CUDA {cuda}, which {titled(builder)} uses, cannot compile for this GPU"
            use = Remedy(f"install {builder.title} for {_cudas_for(known)}")
            cause = "arch-unknown-to-compiler"
            fault = fault_in(cause, builder.id, summary, said, use)
            yield _harmless(fault, "an extension, or a kernel at run time, is compiled")


def _serves(cuda: str, capability: str) -> bool:
    """Whether a release's code runs on a GPU, as that for the first of its generation does."""
    return not (has_dropped(cuda, capability) or predates(cuda, f"{major(capability)}.0"))


def runtime_faults(paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield the faults of the CUDA that a program runs with, or conda's, or a framework's own."""
    toolkit = stated_toolkit(paste)
    if said := paste.first("runtime"):
        have, way = "the program's", "take a build for"
        if toolkit and "prose" not in (said.origin, toolkit.origin):
            yield from _other_than_toolkit(said, toolkit.value)
    elif toolkit and toolkit.package:
        said, have, way = toolkit, "conda's", "make the environment again with"
    elif toolkit and toolkit.origin == "prose" and _names_a_framework(paste, snapshot):
        if _may_be_the_drivers(toolkit, snapshot):
            return
        said, have, way = toolkit, "the stated", "install the framework's build for"
    else:
        return
    yield from build_faults(said.value, f"{have} CUDA {said.value}", way, said, snapshot)


def _other_than_toolkit(runtime: Statement, toolkit: str) -> Iterator[Finding]:
    if are_apart(runtime.value, toolkit):
        summary = f"the program is built for CUDA {runtime.value}, but the toolkit is {toolkit}"
        way = Remedy(f"take its build for CUDA {toolkit}, or install CUDA {runtime.value} as well")
        fault = fault_in("library-wrong-major", MACHINE, summary, runtime, way)
        yield _harmless(fault, "it takes CUDA's libraries from the machine")


def _names_a_framework(paste: Paste, snapshot: Snapshot) -> bool:
    names = (it.name.removesuffix("-gpu") for it in paste.description.packages)
    return any(it.role == "framework" for it in snapshot.systems) or any(
        name.startswith(known.id)
        for name in names
        for known in known_systems()
        if not known.modules
    )


def _may_be_the_drivers(cuda: Statement, snapshot: Snapshot) -> bool:
    """Whether a sentence's bare "CUDA" may be the one that `nvidia-smi` shows."""
    if supported := driver_cuda(snapshot):
        return release(cuda.value) == release(supported)
    return not any(predates(cuda.value, it) for it in capabilities(snapshot))


def build_faults(
    cuda: str, have: str, way: str, said: Statement, snapshot: Snapshot
) -> Iterator[Finding]:
    """Yield a warning if a build for a CUDA is too new for the driver, or unfit for the GPU."""
    supported = driver_cuda(snapshot)
    if supported and outruns_driver(cuda, supported):
        summary = f"{have} is too new for the driver, of CUDA {supported}"
        use = Remedy(f"{way} CUDA {supported}, or upgrade the driver")
        yield fault_in("driver-too-old", MACHINE, summary, said, use)
    for capability in capabilities(snapshot)[:1]:
        if (known := architecture(capability)) and not _serves(cuda, capability):
            summary = f"{have} has no code for this GPU (compute capability {capability})"
            use = Remedy(f"{way} {_cudas_for(known)}")
            yield fault_in("arch-not-built", MACHINE, summary, said, use)
