"""A finding that rests on one statement of a paste."""

from whycuda.model.findings import Evidence, Finding, Remedy, Severity
from whycuda.model.paste import Statement
from whycuda.rules.findings import new_finding

STATED = "stated"
"""The label of evidence that comes from a paste."""


def fault_in(
    cause: str,
    system: str,
    summary: str,
    said: Statement,
    *remedies: Remedy,
    severity: Severity = "warning",
) -> Finding:
    """Return a warning that cites the statement, and has what that is about for its subject."""
    evidence = [Evidence(STATED, said.citation)]
    subject = said.package or ("nvcc" if said.fact == "toolkit" else "GPU")
    return new_finding(system, cause, subject, summary, evidence, remedies, severity=severity)
