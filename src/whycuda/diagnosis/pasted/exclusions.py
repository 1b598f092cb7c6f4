"""The causes of a message that the pasted facts rule out, or point to."""

from collections.abc import Iterator

from whycuda.knowledge.architectures import runs_on
from whycuda.knowledge.catalogue import system_of
from whycuda.knowledge.compatibility import outruns_driver
from whycuda.knowledge.drivers import minimum_driver
from whycuda.knowledge.libraries import CUDAS_WITH_WHEELS, LibraryFamily, families, parse_name
from whycuda.logs.scanner import Suspicion
from whycuda.model.paste import Paste, Statement
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import major, release
from whycuda.rules.describing import titled
from whycuda.rules.hardware import capabilities, driver_cuda, driver_version, gpus

NO_GPU_IN_SIGHT = (
    *("gpu-absent", "gpu-not-exposed", "driver-missing", "driver-not-loaded", "driver-mismatch"),
    *("driver-dropped-gpu", "driver-stub-loaded", "fabric-manager-down", "cpu-only-build"),
    "platform-unsupported",
)
_ONLY_ON_LINUX = ("driver-stub-loaded", "fabric-manager-down", "fork-after-init", "process-limit")
_IDLE_SHARE = 0.1


def sees_gpu_statement(paste: Paste, system: str | None, answer: str) -> Statement | None:
    """Return where a system, or any, is said to see a GPU or not, unless it is said both ways."""
    owners = ((it, system_of(it.package)) for it in paste.all("sees_gpu") if not it.hinted)
    said = [it for it, owner in owners if owner and system in (None, owner.id)]
    return said[0] if {it.value for it in said} == {answer} else None


def ruled_out(suspicion: Suspicion, paste: Paste, snapshot: Snapshot) -> dict[str, str]:
    """Return the causes that cannot be the message's, each with the fact that speaks against it."""
    why: dict[str, str] = {}
    system = snapshot.system(suspicion.facts.get("system"))
    if seen := sees_gpu_statement(paste, suspicion.facts.get("system"), "yes"):
        why |= dict.fromkeys(NO_GPU_IN_SIGHT, f"the GPU is in sight: {seen.citation}")
    if found := gpus(snapshot):
        why["gpu-absent"] = f"the machine's GPU is {found[0].name}"
    if version := driver_version(snapshot):
        why["driver-missing"] = f"driver {version} is installed"
    elif (answer := paste.first("driver_answers")) and answer.value == "yes":
        why["driver-missing"] = f"the driver answers: {answer.citation}"
    if supported := _enough_cuda(suspicion, snapshot):
        why["driver-too-old"] = f"the driver supports CUDA {supported}"
    if system and system.gpu_build and system.cuda and _is_surely_for_cuda(system, paste):
        why["cpu-only-build"] = f"{titled(system)} is built for CUDA {system.cuda}"
    if said := _kernels_that_fit(paste, snapshot):
        why["arch-not-built"] = f"{said.package} has code for the GPU: {said.citation}"
    if snapshot.host.os == "windows":
        why |= dict.fromkeys(_ONLY_ON_LINUX, "the machine runs Windows")
        if suspicion.causes[0] != "gpu-not-exposed" or suspicion.vague:
            why["gpu-not-exposed"] = "the machine runs Windows"
    if suspicion.causes[0] != "gpu-busy" and _is_idle(paste):
        why["gpu-busy"] = "`nvidia-smi` shows the GPU's memory free"
    return why


def _is_surely_for_cuda(system: System, paste: Paste) -> bool:
    """Whether a build's CUDA is more than what was asked for, or is usual on an assumed system."""
    said = paste.first("cuda", system.package) or paste.first("version", system.package)
    return not ((said and said.hinted) or (system.assumption and not paste.description.os))


def _kernels_that_fit(paste: Paste, snapshot: Snapshot) -> Statement | None:
    """Return an extension's report of its kernels, if every such report covers every GPU."""
    reports, found = paste.all("kernels"), capabilities(snapshot)
    pairs = ((it.value.split(), gpu) for it in reports for gpu in found)
    do_fit = found and all(any(runs_on(it, gpu) for it in targets) for targets, gpu in pairs)
    return next((it for it in reports if not system_of(it.package)), None) if do_fit else None


def _enough_cuda(suspicion: Suspicion, snapshot: Snapshot) -> str | None:
    """Return the driver's CUDA, if that is surely enough for what printed the message.

    A message that blames the driver may come from any library, and not from the listed framework.
    """
    supported, facts = driver_cuda(snapshot), suspicion.facts
    if not supported or "driver_cuda" in facts:
        return None
    if "cuda" in facts:
        is_enough = release(supported) >= release(facts["cuda"])
    elif suspicion.causes[0] == "driver-too-old":
        is_newest = not minimum_driver(str((major(supported) or 0) + 1))
        is_enough = is_newest and suspicion.finding.certainty == "possible"
    else:
        system = snapshot.system(facts.get("system"))
        is_enough = bool(system and system.cuda and not outruns_driver(system.cuda, supported))
    return supported if is_enough else None


def memory_shares(paste: Paste) -> Iterator[tuple[Statement, float]]:
    """Yield each of nvidia-smi's rows of memory, with the share that is in use."""
    for used, total in zip(paste.all("used_memory"), paste.all("total_memory"), strict=False):
        yield used, int(used.value) / max(int(total.value), 1)


def _is_idle(paste: Paste) -> bool:
    shares = [share for _, share in memory_shares(paste)]
    return bool(shares) and max(shares) < _IDLE_SHARE and not paste.first("exclusive")


def pointed_to(suspicion: Suspicion, paste: Paste) -> tuple[str, Statement] | None:
    """Return the one of a message's causes for which a pasted fact speaks, and that fact."""
    causes, os = suspicion.causes, paste.first("os")
    if os and paste.description.os == "macos" and "gpu-absent" in causes:
        return "gpu-absent", os
    other, has_nvidias = paste.first("other_gpu"), paste.first("gpu") or paste.first("driver")
    if other and not has_nvidias and "gpu-absent" in causes:
        return "gpu-absent", other
    if suspicion.facts.get("kind") == "nvidia" and "library-missing" in causes:
        return _by_stated_copies(suspicion.facts["library"], paste)
    runtime, supported = paste.first("runtime"), release(paste.value("driver_cuda"))
    if runtime and supported and release(runtime.value) > supported and "driver-too-old" in causes:
        return "driver-too-old", runtime  # a later minor runs, but not all that it compiles
    answer = paste.first("driver_answers")
    if answer and answer.value == "no" and not paste.first("driver"):
        cause = "gpu-not-exposed" if paste.description.container else "driver-missing"
        return (cause, answer) if cause in causes else None
    return None


def _by_stated_copies(library: str, paste: Paste) -> tuple[str, Statement] | None:
    name = parse_name(library)
    if not (name.family and name.number):
        return None
    copies = list(_copies(name.family, paste))
    for statement, version in copies:
        if _has_number(families()[name.family], version, name.number):
            return "library-off-path", statement
    return ("library-wrong-major", copies[0][0]) if copies else None


def _copies(family: str, paste: Paste) -> Iterator[tuple[Statement, str]]:
    """Yield what supplies a library, with its own version if it has one, and else its CUDA's."""
    known = families()[family]
    for cuda in CUDAS_WITH_WHEELS:
        if wheel := paste.first("version", known.wheel_for(cuda) or ""):
            yield wheel, wheel.value if known.separate else str(cuda)
    if known.separate:
        others = [
            paste.first("version", family),
            paste.first("cudnn") if family == "cudnn" else None,
        ]
    else:
        others = [stated_toolkit(paste)]
    yield from ((it, it.value) for it in others if it)


def stated_toolkit(paste: Paste) -> Statement | None:
    """Return the toolkit whose libraries a program would load: conda's, or else the machine's."""
    of_conda = paste.first("version", "cudatoolkit") or paste.first("version", "cuda-version")
    return of_conda or paste.first("toolkit")


def _has_number(family: LibraryFamily, version: str, number: str) -> bool:
    if family.separate:
        return major(version) == major(number)
    if "." in number and release(number) < (11,):  # each minor had its own name
        return release(version) == release(number)
    return major(family.number_in(version)) == major(number)
