"""The architecture layer: whether the code that a system loads can run on the GPU."""

from functools import partial

from msgspec.structs import replace

from whycuda.knowledge.architectures import architecture, capability_of_target, target_order
from whycuda.knowledge.builds import Needs, has_false_ptx, lacks_new_cudnn
from whycuda.knowledge.compatibility import has_dropped, predates
from whycuda.knowledge.drivers import first_cuda_with_ptx, native_driver
from whycuda.knowledge.libraries import base_name, parse_name
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.observed.libraries import LibraryFile
from whycuda.model.repairs import SetVariable
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import major, release
from whycuda.rules import kernels
from whycuda.rules.describing import library_title, titled
from whycuda.rules.hardware import driver_cuda, for_each_gpu
from whycuda.rules.libraries.context import LoadContext
from whycuda.rules.machine.driver.age import driver_too_old
from whycuda.rules.remedies import builds
from whycuda.rules.remedies.changes import install_remedy, installing

_LAST_CUDNN_BEFORE_TURING = "9.10"
_FALSE_PTX = "much of this release's PTX is marked for one GPU alone: CUDA_ERROR_INVALID_PTX"


def architecture_findings(snapshot: Snapshot, system: System) -> list[Finding]:
    return for_each_gpu(snapshot, partial(_judge, LoadContext(snapshot, system)))


def _judge(context: LoadContext, capability: str) -> Finding | None:
    snapshot, system = context.snapshot, context.system
    main = kernels.main_kernel_file(snapshot, system)
    required = (load for load in system.loads if load.need == "required")
    paths = (found.path for load in required for found in load.resolutions)
    loaded = (snapshot.libraries.get(path or "") for path in dict.fromkeys(paths))
    cuda = kernels.newest_cuda_major(snapshot, system)
    for library in (*main, *(each for each in loaded if each and each.family)):
        if not library.kernels:
            continue
        is_framework = system.role == "framework" and not library.family and system.id != "program"
        least = max(kernels.count_fatbins(library.kernels) * kernels.LEAST_SHARE * is_framework, 1)
        running = partial(kernels.count_running, library.kernels, capability, cuda)
        if running() < least:
            return _not_built(context, library, capability)
        if library.family or running("sm") >= least:
            continue
        targets = library.kernels.targets
        if is_framework and has_false_ptx(system.id, system.version, targets, capability):
            return _not_built(context, library, capability, Evidence("but", _FALSE_PTX))
        needed = first_cuda_with_ptx(library.kernels.ptx_isa or "")
        supported = driver_cuda(snapshot)
        minimum = native_driver(needed, snapshot.host.os) if needed else None
        if minimum and supported and release(supported) < release(needed):
            because = f"has only CUDA {needed}'s PTX for this GPU"
            return driver_too_old(snapshot, system, minimum, because)
        if is_framework and predates(system.cuda, capability):
            return _only_ptx(_not_built(context, library, capability), system)
    return _by_release(context, capability, is_read=bool(main)) if snapshot.described else None


def _by_release(context: LoadContext, capability: str, *, is_read: bool) -> Finding | None:
    """Judge code whose kernels are unknown by the release of cuDNN or CUDA that it comes from."""
    system, lacks = context.system, f"has no code for this GPU (compute capability {capability})"
    for _, _, cudnn in context.loaded("cudnn") if lacks_new_cudnn(Needs((capability,))) else ():
        if release(cudnn.version) > release(_LAST_CUDNN_BEFORE_TURING):
            summary = f"cuDNN {cudnn.version}, which {context.name} loads, {lacks}"
            remedies = _remedies(context, cudnn, capability, is_old=True)
            return context.finding("arch-not-built", base_name(cudnn.path), summary, [], remedies)
    is_dropped = has_dropped(system.cuda, capability)
    is_too_new = system.cuda and predates(system.cuda, f"{major(capability)}.0")
    if is_read or system.role != "framework" or not (is_dropped or is_too_new):
        return None
    why = "no longer supports it" if is_dropped else "is older than it; only PTX could run"
    return context.finding(
        "arch-not-built",
        system.package or system.id,
        f"{context.name} {lacks}",
        [Evidence("why", f"it is built with CUDA {system.cuda}, which {why}")],
        builds.suitable_build_remedies(context.snapshot, system),
        "predicted" if is_dropped else "possible",
    )


def _only_ptx(finding: Finding, system: System) -> Finding:
    summary = (
        f"{titled(system)} is older than this GPU: the driver must compile its kernels at their "
        "first use, which can take many minutes, and some may fail"
    )
    larger_cache = SetVariable("CUDA_CACHE_MAXSIZE", "4294967296")
    keep = Remedy.of("let the driver keep them between runs", larger_cache)
    return replace(finding, severity="warning", summary=summary, remedies=(keep,))


def _not_built(context: LoadContext, file: LibraryFile, capability: str, *but: Evidence) -> Finding:
    targets = sorted(file.kernels.targets if file.kernels else (), key=target_order)
    known, what = architecture(capability), context.name
    is_old = all(capability_of_target(target) > release(capability) for target in targets)
    if file.family:
        title = f"{library_title(file.family)} {file.version or ''}".strip()
        what = f"{title}, which {what} loads,"
    gpu = f"sm_{capability.replace('.', '')}" + (f", {known.name}" if known else "")
    summary = f"{what} has no code for this GPU (compute capability {capability})"
    built_for = Evidence("built for", " ".join(targets))
    evidence = [Evidence("GPU", gpu), built_for, Evidence("file", file.path), *but]
    remedies = _remedies(context, file, capability, is_old)
    return context.finding("arch-not-built", base_name(file.path), summary, evidence, remedies)


def _remedies(
    context: LoadContext, library: LibraryFile, capability: str, is_old: bool
) -> list[Remedy]:
    snapshot, system, digits = context.snapshot, context.system, capability.replace(".", "")
    if system.id == "program" and not library.family:
        return [Remedy(f"compile it again with `-gencode arch=compute_{digits},code=sm_{digits}`")]
    older_would_do = release(system.minimums.get("cudnn")) <= release(_LAST_CUDNN_BEFORE_TURING)
    is_cudnn = parse_name(library.path).family == "cudnn"
    if is_cudnn and is_old and older_would_do and library.cuda_major != 13:
        for owner in (each for each in library.owners if each.manager == "pip" and each.intact):
            change = installing(snapshot, f"{owner.name}=={_LAST_CUDNN_BEFORE_TURING}.*")
            return [install_remedy(snapshot, change, "the last that supports this GPU")]
    if system.role == "framework":
        return builds.suitable_build_remedies(snapshot, system)
    if beyond_source := builds.other_source_remedies(snapshot, system, capability):
        return beyond_source
    own = builds.architectures_variable(system.framework)
    name, value = (own, capability) if own else ("CUDAARCHS", digits)
    summary = f"build {system.title} from its source for this GPU"
    if not system.package:
        return [Remedy.of(summary, SetVariable(name, value))]
    build = builds.building_from_source(snapshot, system.package, {name: value})
    return [Remedy.of(summary, build)]
