"""The report's heading, its line for each system, and what was not checked."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from whycuda.knowledge.architectures import architecture
from whycuda.knowledge.libraries import parse_name
from whycuda.model.findings import (
    MACHINE,
    Evidence,
    Finding,
    GpuVerdict,
    Report,
    SystemSummary,
    Unchecked,
    Verdict,
)
from whycuda.model.observed.toolchain import NVCC
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import dotted, release
from whycuda.registry.known import known_system
from whycuda.rules.describing import is_inside, library_title
from whycuda.rules.hardware import bus_shows_gpus, capabilities, driver_version, driver_works
from whycuda.rules.machine.devices import gpu_in_sight
from whycuda.rules.machine.driver.age import unknown_releases

_FILES_ONLY = "only its files were read"
NO_FRAMEWORK = Unchecked("frameworks", "this Python has no package with CUDA code")
_NONE_LISTED = Unchecked("frameworks", "no package that whycuda knows is listed")


def describe_target(snapshot: Snapshot) -> str:
    target = snapshot.target
    words = target.executable
    if snapshot.described:
        python = dotted(release(target.python_version))
        return ", ".join(filter(None, (snapshot.described.title, python and f"Python {python}")))
    if target.kind == "python":
        place = f"at {target.executable}" if target.flavour == "system" else f"in {target.prefix}"
        words = f"Python {dotted(release(target.python_version))} {place}"
    elif target.is_application:
        title = known.title if (known := known_system(target.kind)) else target.kind
        place = f"with {target.project}" if target.project else f"in {target.prefix}"
        words = " ".join(filter(None, (title, target.version, place)))
    if snapshot.image:
        return f"{words}, inside {snapshot.image}"
    return f"process {target.pid}: {words}" if target.pid else words


def summarise(
    snapshot: Snapshot, system: System, findings: Sequence[Finding], failed: Sequence[Unchecked]
) -> SystemSummary:
    """Return the report's line for a system. `failed` lists the checks that crashed."""
    others = {other.title for other in snapshot.systems if other is not system}
    unsure = any(item.what not in others for item in failed)
    severities = {f.severity for f in findings if system.id in f.systems}
    failing = {f.system for f in findings if f.severity == "error"}
    blocked = not failing.isdisjoint((MACHINE, system.framework))
    detail = [f"CUDA {system.cuda}"] if system.cuda else []
    detail += [f"cuDNN {dotted(release(it))}" for it in _cudnn_versions(snapshot, system)[-1:]]
    evidence: list[Evidence] = []
    if system.builds and snapshot.toolchain:
        from whycuda.rules.toolchain.inventory import build_details, inventory

        detail += build_details(snapshot, system)
        evidence += inventory(snapshot, system)
    if not system.gpu_build:
        detail = [system.other_accelerator or "CPU only"]
    if blocked and severities <= {"note"}:
        framework = snapshot.system(system.framework) if system.framework in failing else None
        because = f", because {framework.title} has an error" if framework else " on a GPU"
        detail.append(f"not tested{because}")
    elif system.id == NVCC and detail and severities - {"note"}:  # it may have compiled a kernel
        detail.append(f"but see the {'error' if 'error' in severities else 'warning'} above")
    tried = _what_was_tried(snapshot, system)
    is_checked = tried.is_enough and not (blocked or unsure or system.unchecked)
    verdict: Verdict = "warning" if "warning" in severities else "ok" if is_checked else "unchecked"
    return SystemSummary(
        system=system.id,
        title=system.title,
        version=system.version,
        status="error" if "error" in severities else verdict,
        detail=", ".join(detail),
        tried="" if blocked or "error" in severities else tried.words,
        evidence=tuple(evidence),
    )


def gpu_verdict(name: str | None, capability: str, report: Report) -> GpuVerdict:
    """Return a GPU's row of the table, from the report on that GPU alone."""
    verdict = partial(GpuVerdict, name=name, capability=capability)
    for first in report.findings[:1]:
        if first.severity != "note":
            return verdict(status=first.severity, cause=first.cause, summary=first.summary)
    return verdict(status="ok" if any(it.status == "ok" for it in report.systems) else "unchecked")


def _cudnn_versions(snapshot: Snapshot, system: System) -> list[str]:
    """Return the versions of the cuDNNs that it carries, then of those that it loads."""
    every = (path for path in snapshot.libraries if parse_name(path).stem == "cudnn")
    paths: list[str | None] = [path for path in every if is_inside(snapshot, path, system.folder)]
    used = [load for load in system.loads if load.stage == "use" or load.need != "attempt"]
    used.sort(key=lambda load: load.stage == "use")
    paths += (found.path for load in used for found in load.resolutions)
    files = filter(None, (snapshot.libraries.get(path or "") for path in paths))
    return [file.version for file in files if file.family == "cudnn" and file.version]


def unchecked(snapshot: Snapshot) -> Iterator[Unchecked]:
    """Yield what was not checked, and why."""
    yield from snapshot.unchecked
    yield from (item for system in snapshot.systems for item in system.unchecked)
    yield from unknown_releases(snapshot)
    if snapshot.toolchain:
        from whycuda.rules.toolchain.inventory import unchecked_builds

        yield from unchecked_builds(snapshot)
    machine, needs_gpu = snapshot.machine, any(system.needs_gpu for system in snapshot.systems)
    may_have_gpu = gpu_in_sight(snapshot) or not bus_shows_gpus(snapshot)
    asked = [it for it in snapshot.systems if it.id != NVCC or any(b.required for b in it.builds)]
    if snapshot.target.kind == "python" and not asked:
        yield _NONE_LISTED if snapshot.described else NO_FRAMEWORK
    elif needs_gpu and not capabilities(snapshot) and (may_have_gpu or machine.supposed):
        why = "its model is not known; name it, as in `--gpu A100`"
        yield Unchecked("whether there is code for the GPU", why)
    for unknown in (it for it in capabilities(snapshot) if not architecture(it)):
        yield Unchecked("compilers for the GPU", f"whycuda does not know capability {unknown}")
    if machine.supposed and snapshot.systems and not driver_version(snapshot):
        yield Unchecked("the driver's version", "it is not known; give it, as in `--driver 570.86`")
    if snapshot.depth == "static" and not machine.supposed and may_have_gpu:
        yield Unchecked("whether the driver starts", "only files were read")


class _Tried(NamedTuple):
    words: str
    is_enough: bool = True
    """Whether it earns a tick."""


def _what_was_tried(snapshot: Snapshot, system: System) -> _Tried:
    if snapshot.described:
        is_told = system.kernel_files and capabilities(snapshot) and driver_version(snapshot)
        fits = is_told and not system.assumption
        return _Tried("its build suits the GPU and the driver") if fits else _Tried("", False)
    passed = [job for job in snapshot.probes.jobs.get(system.id, ()) if job.outcome == "passed"]
    if work := [job.name for job in passed[1:] if not job.without_gpu]:
        more = f" and {len(work) - 1} more" if work[1:] else ""
        return _Tried(f"passed {work[0]}{more}" + ", without a GPU" * (not driver_works(snapshot)))
    has_libraries = any(load.need != "attempt" for load in system.loads)
    if system.tools and not has_libraries:  # it only compiles, which files say little about
        return _Tried("no kernel was compiled; `--deep` tries one", is_enough=False)
    if snapshot.depth == "static" or snapshot.image:
        return _Tried(_FILES_ONLY)
    done = ["it imports"] * bool(passed)
    if not system.loads:
        return _Tried(", ".join(done) or ("" if system.builds else _FILES_ONLY))
    probe = snapshot.probes.systems.get(system.id)
    if not probe or (len(probe.loads) < len(system.loads) and not probe.death):
        return _Tried("its libraries could not be tried", is_enough=False)
    pairs = zip(system.loads, probe.loads, strict=False)
    needed = (seen for load, seen in pairs if load.need == "required" or load.undecided)
    has_lost = probe.death or any(seen.error for seen in needed)
    done += ["its libraries load"] * (not has_lost)
    families = (parse_name(call.library or "").family for call in probe.calls if not call.failed)
    if called := sorted(set(map(library_title, families))):
        done.append(f"{' and '.join(called)} ran on the GPU")
    elif system.tools:
        done.append("no kernel was compiled")
    return _Tried(", ".join(done))
