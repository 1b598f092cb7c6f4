"""How a rule states a finding. Unless it says otherwise, that is an error which files predict."""

from collections.abc import Iterable

from whycuda.knowledge.causes import causes
from whycuda.model.findings import MACHINE, Certainty, Evidence, Finding, Remedy, Severity
from whycuda.model.machine import OperatingSystem


def new_finding(
    system: str,
    cause: str,
    subject: str,
    summary: str,
    evidence: Iterable[Evidence] = (),
    remedies: Iterable[Remedy] = (),
    certainty: Certainty = "predicted",
    severity: Severity = "error",
) -> Finding:
    return Finding(
        cause=cause,
        severity=severity,
        certainty=certainty,
        system=system,
        subject=subject,
        summary=summary,
        evidence=tuple(evidence),
        remedies=tuple(remedies),
    )


def machine_finding(
    cause: str,
    subject: str,
    summary: str,
    evidence: Iterable[Evidence],
    remedies: Iterable[Remedy],
    certainty: Certainty = "predicted",
    severity: Severity = "error",
) -> Finding:
    return new_finding(MACHINE, cause, subject, summary, evidence, remedies, certainty, severity)


def layer_of(finding: Finding) -> str | None:
    return causes()[finding.cause].layer if finding.cause in causes() else None


def page_remedies(cause: str, os: OperatingSystem, most: int | None = 2) -> list[Remedy]:
    """The first steps on the cause's page, for a rule that knows nothing more exact."""
    steps = (step for step in causes()[cause].fix if step.suits(os))
    return [Remedy(step.say, step.commands_on(os), step.root) for step in steps][:most]
