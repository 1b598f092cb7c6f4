"""Imports and jobs of `--deep` that did not pass. `api.probing` reads causes from their output."""

import re
from collections.abc import Iterator

from whycuda.knowledge.causes import UNKNOWN
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.probes import Job
from whycuda.model.repairs import ReplacePackages
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import dotted, release
from whycuda.rules.describing import titled
from whycuda.rules.failures import cause_of, last_words, manner_of
from whycuda.rules.findings import new_finding, page_remedies
from whycuda.rules.installing import install_remedy
from whycuda.rules.wheels import package_named, reinstall_remedy

_NUMPY_LACKS = re.compile(r"module 'numpy[\w.]*' has no attribute|import name '\w+' from 'numpy")
_NO_MODULE = re.compile(r"No module named '?(\w+)'?(?: |$)")


def findings(snapshot: Snapshot) -> Iterator[Finding]:
    return (_finding(snapshot, system, job) for system, job in failed_jobs(snapshot))


def failed_jobs(snapshot: Snapshot) -> Iterator[tuple[System, Job]]:
    for system in snapshot.systems:
        for job in snapshot.probes.jobs.get(system.id, ()):
            if job.outcome != "passed":
                yield system, job


def subject_of(system: System, job: Job) -> str:
    return f"{job.name} in {system.title}"


def _finding(snapshot: Snapshot, system: System, job: Job) -> Finding:
    cause, name = UNKNOWN, titled(system)
    summary, evidence = f"{job.name} fails in {name}", [Evidence("seen", job.error)]
    if job.death:
        cause = cause_of(job.death)
        summary = f"{name} {manner_of(job.death)} in {job.name}"
        evidence = [Evidence("seen", summary), *last_words(job.output)]
    elif job.outcome == "cpu":
        summary = f"{name} runs on the CPU, although the GPU works"
        evidence += last_words(job.output)
    if job.outcome == "wrong":
        cause, summary = "gpu-fault", f"{job.name} gives a wrong result in {name}"
        remedies = page_remedies(cause, snapshot.host.os)
    elif mismatch := _python_mismatch(snapshot, job):
        cause, summary, remedies = "package-mismatch", f"{name} {mismatch[0]}", [mismatch[1]]
    else:
        remedies = _reinstall(snapshot, system)
    return new_finding(
        system.id,
        cause,
        subject_of(system, job),
        summary,
        evidence,
        remedies,
        certainty="possible" if job.outcome == "wrong" else "proven",
        severity="warning" if job.optional else "error",
    )


def _python_mismatch(snapshot: Snapshot, job: Job) -> tuple[str, Remedy] | None:
    """In a user's log these could be the user's own mistakes. In a job they are the package's."""
    numpy = package_named(snapshot, "numpy")
    if numpy and _NUMPY_LACKS.search(job.error):
        earlier = (f"numpy<{dotted(release(numpy.version))}",)
        change = ReplacePackages(install=earlier, conda=numpy.manager == "conda")
        remedy = install_remedy(snapshot, "go back to an earlier NumPy", change)
        return f"uses a name that NumPy {numpy.version} does not have", remedy
    if absent := _NO_MODULE.search(job.error):
        # A module's name need not be its package's, so no command is offered that would guess.
        remedy = Remedy(f"install the package that provides `{absent[1]}`")
        return f"needs the module `{absent[1]}`, which is not installed", remedy
    return None


def _reinstall(snapshot: Snapshot, system: System) -> list[Remedy]:
    package = package_named(snapshot, system.package)
    return reinstall_remedy(snapshot, [package]) if package else []
