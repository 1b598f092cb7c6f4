"""What `check` and `fix` add to a report before it is handed over."""

from typing import TypeVar

from msgspec.structs import replace

from whycuda.actions.context import context_of
from whycuda.actions.writer import write_remedies
from whycuda.diagnosis.summaries import NO_FRAMEWORK
from whycuda.model.findings import Report
from whycuda.model.snapshot import Snapshot
from whycuda.repair.places import was_never_repaired

_Report = TypeVar("_Report", bound=Report)
_WRONG_PYTHON = replace(
    NO_FRAMEWORK, why=f"{NO_FRAMEWORK.why}; activate yours, or name it with --python"
)


def finished(report: _Report, snapshot: Snapshot, *, is_named: bool) -> _Report:
    """Return the report with any half-made repair, and with a named target in its commands."""
    if is_named:
        report = write_remedies(report, context_of(snapshot, names_target=True))
    unchecked = (
        _WRONG_PYTHON if it == NO_FRAMEWORK and not is_named else it for it in report.unchecked
    )
    if was_never_repaired(snapshot.target):
        return replace(report, unchecked=tuple(unchecked))
    from whycuda.repair.history.listing import interrupted_repairs

    return replace(report, unchecked=(*unchecked, *interrupted_repairs(snapshot.target)))
