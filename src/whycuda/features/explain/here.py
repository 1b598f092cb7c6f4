"""Explains a log with the facts of this machine."""

import contextlib
from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.actions.context import context_of
from whycuda.actions.writer import write_remedies
from whycuda.diagnosis.symptoms.messages import with_log
from whycuda.features.check.examining import examine_with_modules, with_files_consulted
from whycuda.features.diff.comparing import with_changes
from whycuda.features.explain.file_lock_evidence import with_holders
from whycuda.host.shell.quoting import quote
from whycuda.logs.scanner import Explanation
from whycuda.model.base import WhycudaError
from whycuda.model.findings import ONLY_BY_RUNNING, Report, Unchecked
from whycuda.model.request import Request
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.registry.known import applications


def explain_here(
    explanation: Explanation, request: Request, what_if: WhatIf, *, is_named: bool
) -> tuple[Report, Snapshot]:
    """Return the report on the log and this machine, and the snapshot behind it.

    Where no target `is_named`, an application's log is taken to be about that application.
    """
    for guess in () if is_named else _guesses(explanation):
        with contextlib.suppress(WhycudaError):
            report, snapshot = _explained(explanation, guess, what_if, is_named=True)
            if guess.depth == "static":
                report = replace(report, unchecked=(_only_read(snapshot), *report.unchecked))
            return report, snapshot
    return _explained(explanation, request, what_if, is_named=is_named)


def _guesses(explanation: Explanation) -> Iterator[Request]:
    """Yield the likely targets of a log's applications. A project here may be a stranger's."""
    for id in filter(applications().get, explanation.systems):
        if here := applications()[id].project_here:
            yield Request(applications={id: here}, depth="static")
        yield Request(applications={id: ""})


def _only_read(snapshot: Snapshot) -> Unchecked:
    option, project = snapshot.target.option
    why = (
        f"the project {project} was not named, so only files were read, and no library was "
        f"loaded. If you trust it, add `{option} {quote(project, snapshot.host.os)}`"
    )
    return Unchecked(ONLY_BY_RUNNING, why)


def _explained(
    explanation: Explanation, request: Request, what_if: WhatIf, *, is_named: bool
) -> tuple[Report, Snapshot]:
    request = replace(request, named=explanation.systems)
    snapshot, checked = examine_with_modules(request, what_if)
    report = with_holders(with_log(explanation, snapshot, checked), explanation)
    snapshot, report = with_files_consulted(snapshot, report)
    if report.errors and not request.pid:
        report = with_changes(snapshot, report, request, what_if)
    if is_named:
        report = write_remedies(report, context_of(snapshot, names_target=True))
    return report, snapshot
