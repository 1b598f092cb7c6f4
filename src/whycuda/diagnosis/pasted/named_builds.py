"""Faults of the packages that the catalogue lacks, where a name or a report tells the build."""

import re
from collections.abc import Iterator

from whycuda.diagnosis.pasted.exclusions import stated_toolkit
from whycuda.diagnosis.pasted.findings import fault_in
from whycuda.diagnosis.pasted.toolkit_faults import build_faults
from whycuda.knowledge.catalogue import system_of
from whycuda.knowledge.compatibility import are_apart, cuda_in
from whycuda.logs.advice import remedies
from whycuda.model.description import StatedPackage
from whycuda.model.findings import MACHINE, Finding, Remedy
from whycuda.model.paste import Paste, Statement
from whycuda.model.snapshot import Snapshot
from whycuda.model.versions import major
from whycuda.registry.known import known_systems
from whycuda.rules.describing import titled
from whycuda.rules.hardware import driver_cuda, driver_version, gpus

_NAMES_ITS_CUDA = re.compile(r"-cu(?:da)?\d{2,3}(?:x|mkl)?$")
_NVIDIAS_OWN = ("nvidia-", "cuda", "cudnn", "nccl", "libcu", "magma")
"""Libraries that often stay behind, unused, when their framework is replaced."""


def named_build_faults(paste: Paste, snapshot: Snapshot) -> Iterator[Finding]:
    """Yield each such build's lack of CUDA, or the ways in which its CUDA does not fit."""
    for package in paste.description.packages:
        said = paste.first("cuda", package.name) or paste.first("version", package.name)
        if not said or package.name.startswith(_NVIDIAS_OWN):
            continue
        known, is_named = system_of(package.name), _NAMES_ITS_CUDA.search(package.name)
        is_judged = known and known.modules
        label = (package.version or "").partition("+")[2]
        cuda = package.cuda or cuda_in(f"{package.name if is_named else ''} {label}")
        if cuda and not is_judged:
            have = f"{package.name}, a build for CUDA {cuda},"
            yield from build_faults(
                cuda, have, f"install {package.name}'s build for", said, snapshot
            )
        if cuda and (is_named or not is_judged):
            yield from _without_libraries(package, cuda, said, paste, snapshot)
        elif not is_judged:
            yield from _for_the_cpu(package, said, paste, snapshot)


def _without_libraries(
    package: StatedPackage, cuda: str, said: Statement, paste: Paste, snapshot: Snapshot
) -> Iterator[Finding]:
    """Yield the fault of a build whose CUDA neither a wheel, a framework nor the toolkit has."""
    name, toolkit = package.name, stated_toolkit(paste)
    wheels = (it.name for it in paste.description.packages if it.name.startswith("nvidia-"))
    lenders = [it for it in snapshot.systems if it.role == "framework" and it.package != name]
    supplied = [toolkit and toolkit.value, *map(cuda_in, wheels), *(it.cuda for it in lenders)]
    if any(it and not are_apart(it, cuda) for it in supplied):
        return
    lender = next((it for it in lenders if it.cuda), None)
    # People give the driver's CUDA under the same name, and a newer driver does no harm.
    is_drivers = toolkit and toolkit.origin == "prose" and toolkit.value == driver_cuda(snapshot)
    if toolkit and not is_drivers and "+" not in said.value:
        cause, have, other = "library-wrong-major", toolkit.value, "the toolkit is"
    elif lender and lender.cuda and major(lender.cuda) != major(cuda):
        cause, have, other = "package-mismatch", lender.cuda, f"{titled(lender)} is for"
    else:
        return
    summary = f"{name} is built for CUDA {cuda}, but {other} CUDA {have}"
    way = Remedy(f"replace {name} with its build for CUDA {have}, or install CUDA {cuda} as well")
    known = system_of(name)
    yield fault_in(cause, known.id if known else MACHINE, summary, said, way)


def _for_the_cpu(
    package: StatedPackage, said: Statement, paste: Paste, snapshot: Snapshot
) -> Iterator[Finding]:
    """Yield a warning for a build without CUDA, or a note if its name shows that to be meant."""
    name, is_reported = package.name, package.cuda == ""
    stem = name.removesuffix("-cpu")
    if any(it.name.startswith((f"{stem}-gpu", f"{stem}-cu")) for it in paste.description.packages):
        return
    is_lone = not snapshot.systems and (gpus(snapshot) or driver_version(snapshot))
    if is_reported or (is_lone and (stem != name or package.build.startswith("cpu"))):
        owner = next((it.id for it in known_systems() if name.startswith(it.id)), "")
        facts = {"system": owner, "program": owner, "os": snapshot.host.os}
        ways = remedies("cpu-only-build", facts)[:1] if owner else ()
        yield fault_in(
            "cpu-only-build",
            MACHINE,
            f"{name} is a build for the CPU, without CUDA",
            said,
            *(ways or [Remedy(f"if {stem} is to use the GPU, replace it with its build for CUDA")]),
            severity="warning" if is_reported else "note",
        )
