"""Findings and commands that the rules for Julia share."""

from collections.abc import Iterable

from whycuda.model.findings import Certainty, Evidence, Finding, Remedy, Severity
from whycuda.model.repairs import MoveAside
from whycuda.model.shell import command, pure_path
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.rules.findings import new_finding


def finding(
    cause: str,
    subject: str,
    summary: str,
    evidence: Iterable[Evidence],
    remedies: Iterable[Remedy],
    severity: Severity = "error",
    certainty: Certainty = "predicted",
) -> Finding:
    return new_finding("julia", cause, subject, summary, evidence, remedies, certainty, severity)


def moving_aside(snapshot: Snapshot, caches: Iterable[str]) -> MoveAside:
    """Each package's whole folder, since Julia may give its next cache another name.

    The cache of a package with no UUID lies by itself, in the folder of all.
    """

    def place(cache: str) -> str:
        folder = pure_path(cache, snapshot.host.os).parent
        return cache if folder.parent.name == "compiled" else str(folder)

    return MoveAside(tuple(dict.fromkeys(map(place, caches))))


def module_of(system: System) -> str:
    """Its name in Julia's code, where no quoting would keep a snapshot's text from running."""
    return next((name for name in system.modules if name.isidentifier()), "CUDA")


def in_julia(snapshot: Snapshot, summary: str, code: str) -> Remedy:
    target = snapshot.target
    words = (target.executable, f"--project={target.project}", "-e", code)
    return Remedy(summary, (command(*words, os=snapshot.host.os),))
