"""How grave a fault in pasted facts is, going by the rest of the text."""

from collections.abc import Sequence

from msgspec.structs import replace

from whycuda.diagnosis.pasted.exclusions import sees_gpu_statement
from whycuda.knowledge.catalogue import system_of
from whycuda.knowledge.causes import UNKNOWN
from whycuda.logs.scanner import Suspicion
from whycuda.model.findings import Evidence, Finding
from whycuda.model.paste import Paste, Statement
from whycuda.model.snapshot import Snapshot
from whycuda.registry.known import known_system
from whycuda.rules.findings import layer_of
from whycuda.rules.hardware import driver_version, gpus

WITHOUT_CUDA = ("cpu-only-build", "platform-unsupported")
_OF_THE_MACHINE = ("gpu", "capability", "driver", "driver_cuda", "os")


def weighed(
    finding: Finding, paste: Paste, snapshot: Snapshot, suspicions: Sequence[Suspicion]
) -> Finding:
    """Return a fault as a graver one if a failure may be its work, or as a lesser one."""
    errors = [it for it in suspicions if it.finding.severity == "error"]
    if finding.severity == "note":
        return _suspected(finding) if _may_be_at_work(finding, suspicions) else finding
    if not any(it.finding.system == finding.system for it in errors):
        finding = _without_victim(finding, paste, snapshot)
    doubt = hint_behind(finding, paste) or (None if errors else paste.first("works"))
    if not doubt or finding.severity == "note":
        return finding
    evidence = (*finding.evidence, Evidence("going by", doubt.citation))
    return replace(finding, severity="warning", evidence=evidence)


def hint_behind(finding: Finding, paste: Paste) -> Statement | None:
    """Return a statement that is only hinted at, and on which the finding may rest."""
    for it in (it for it in paste.statements if it.hinted and it.fact != "sees_gpu"):
        owner = system_of(it.package) if it.package else None
        if (owner and owner.id in finding.systems) or it.fact in _OF_THE_MACHINE:
            return it
    return None


def _may_be_at_work(note: Finding, suspicions: Sequence[Suspicion]) -> bool:
    """Whether an error has no explanation, or has the note's cause among others of its layer."""
    if note.cause in ("harmless-message", *WITHOUT_CUDA):
        return False
    return any(
        it.finding.cause == UNKNOWN
        or (note.cause in it.causes and layer_of(note) == layer_of(it.finding))
        for it in suspicions
        if it.finding.severity != "note"
    )


def _suspected(note: Finding) -> Finding:
    evidence = tuple(it for it in note.evidence if it.role != "cost")
    return replace(note, severity="warning", certainty="possible", evidence=evidence)


def _without_victim(finding: Finding, paste: Paste, snapshot: Snapshot) -> Finding:
    """Return a finding as a lesser one, where the text does not show that it harms anyone."""
    if finding.subject == "image":  # a text names the images that it has left behind too
        return replace(finding, severity="warning")
    if finding.cause in WITHOUT_CUDA:
        known = known_system(finding.system)
        others = (it for it in snapshot.systems if it.id != finding.system)
        if sees_gpu_statement(paste, None, "yes") and any(
            it.role == "framework" and it.cuda for it in others
        ):
            return replace(finding, severity="note")
        in_passing = [it for it in paste.all("gpu") if it.origin == "prose"]
        has_gpu = driver_version(snapshot) or (gpus(snapshot) and not in_passing)
        is_wanted = known and known.trains_models and has_gpu
        return finding if is_wanted else replace(finding, severity="warning")
    versions = (paste.first("version", it.package or "") for it in snapshot.systems)
    is_hearsay = any(it and it.origin == "prose" for it in versions)
    is_of_packages = finding.cause in ("package-mismatch", "package-conflict")
    return replace(finding, severity="warning") if is_hearsay and is_of_packages else finding
