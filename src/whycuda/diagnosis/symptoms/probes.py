"""Failed calls and jobs as symptoms. One that a known fault explains is no further fault."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from whycuda.diagnosis.symptoms.linking import fault_behind, with_symptom
from whycuda.diagnosis.symptoms.symptom import Symptom, causes_in
from whycuda.knowledge.causes import UNKNOWN
from whycuda.knowledge.libraries import parse_name
from whycuda.model.findings import MACHINE, Finding
from whycuda.model.observed.probes import Job
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.registry.known import known_system
from whycuda.rules.failures import as_raised, last_words
from whycuda.rules.hardware import driver_works
from whycuda.rules.libraries import failed_calls
from whycuda.rules.packages.failed_jobs import failed_jobs, job_finding

_WANTS_GPU = (
    r"(?i)libcuda\.so|nvcuda\.dll|libnvidia-ml|NVIDIA driver|CUDA driver|\bassert\b.*(?:cuda|gpu)"
    r"|\bno (?:\w+ )?(?:GPU|CUDA device)|(?:CUDA|GPU) is not available"
)
_UNEXPLAINED = (UNKNOWN, "native-crash")
# The job is ours and tiny, so the fault is no bug of the user's.
_NOT_OF_A_JOB = (*_UNEXPLAINED, "program-bug", "fork-after-init")


def with_failed_probes(snapshot: Snapshot, findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings, and each failed probe as a consequence of one or as a fault itself."""
    found, outputs = list(findings), _failed_compilations(snapshot)
    for symptom in _symptoms(snapshot):
        failure = symptom.finding
        assert failure
        if fault := fault_behind(symptom, found):
            shown = found[found.index(fault)] = with_symptom(fault, symptom)
            found.append(replace(failure, caused_by=fault.key))
            if fault.system not in (failure.system, MACHINE) and shown.severity == failure.severity:
                found.append(replace(shown, system=failure.system))  # it folds to `also_affects`
        else:
            found.append(failure)
            outputs |= {failure.subject: symptom.job} if symptom.job else {}
    return [
        _read_from_output(snapshot, it, outputs[it.subject], found)
        if it.cause in _UNEXPLAINED and it.subject in outputs and not it.caused_by
        else it
        for it in found
    ]


def _failed_compilations(snapshot: Snapshot) -> dict[str, Job]:
    if not snapshot.toolchain:
        return {}
    from whycuda.rules.toolchain.trials import failed_trials

    return failed_trials(snapshot)


def _symptoms(snapshot: Snapshot) -> Iterator[Symptom]:
    for failure in failed_calls.findings(snapshot):
        yield Symptom(
            kind="call",
            finding=failure,
            systems=(failure.system,),
            libraries=(parse_name(failure.subject).family,),
            causes=(failure.cause,),
            is_exact=True,
        )
    yield from (_of_job(snapshot, system, job) for system, job in failed_jobs(snapshot))


def _of_job(snapshot: Snapshot, system: System, job: Job) -> Symptom:
    failure = job_finding(snapshot, system, job)
    is_first = job is snapshot.probes.jobs[system.id][0]
    # A job that was tried without a working driver has failed before it needed one.
    is_early = is_first or not driver_works(snapshot)
    known = known_system(system.id)
    compiling = known.compiling_jobs if known else {}
    never_compiles = compiling and job.name not in compiling
    printed = last_words(job.output) if job.outcome in ("died", "cpu") else []
    words = (job.error, *(line.text for line in printed))
    return Symptom(
        kind="import" if is_first and snapshot.target.kind == "python" else "job",
        finding=replace(failure, stage="start") if is_early else failure,
        systems=(system.id, *filter(None, [system.framework]), *compiling.get(job.name, ())),
        words=words,
        job=job,
        ruled_out={"cache-unusable", *causes_in("toolchain")} if never_compiles else (),
        is_vague=not (job.lacks and job.provider),
        is_exact=True,
        wants_gpu=bool(re.search(_WANTS_GPU, " ".join((*words, as_raised(job))))),
    )


def _read_from_output(
    snapshot: Snapshot, failure: Finding, job: Job, findings: Iterable[Finding]
) -> Finding:
    """Return a failure that no rule explains with the cause that its output names, if any."""
    from whycuda.diagnosis.symptoms.messages import narrowed
    from whycuda.logs.scanner import Scanner

    scanner = Scanner(failure.subject)
    scanner.feed(job.output.encode(errors="replace") + b"\n")
    logged = (it for each in scanner.explanation().suspicions for it in narrowed(each, snapshot))
    useful = (it for it in logged if it.severity != "note" and it.cause not in _NOT_OF_A_JOB)
    if not (named := next(useful, None)):
        return failure
    for known in (it for it in findings if it.severity == "error" and not it.caused_by):
        if (known.cause, known.system) == (named.cause, failure.system):  # and in more detail
            return replace(failure, caused_by=known.key)
    return replace(
        failure,
        cause=named.cause,
        subject=named.subject,
        certainty=named.certainty,
        summary=f"{failure.summary}: {named.summary}",
        evidence=(*failure.evidence, *(it for it in named.evidence if it.role != "quote")),
        remedies=(*named.remedies, *(it for it in failure.remedies if it.repair)),
    )
