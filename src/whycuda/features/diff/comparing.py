"""Compares two snapshots, or a target that fails with the state in which it last worked."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from whycuda.diagnosis.what_if import suppose
from whycuda.features.check.examining import redacted, report_on
from whycuda.features.diff.differences import differences, one_sided
from whycuda.features.diff.facts import facts_of
from whycuda.model.base import WhycudaError
from whycuda.model.differences import LastGood
from whycuda.model.findings import MACHINE, ONLY_BY_RUNNING, Finding, Report, Unchecked
from whycuda.model.observed.probes import Probes
from whycuda.model.request import Request
from whycuda.model.results.diff import DiffReport, Side
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.observe.snapshot import take_snapshot
from whycuda.registry.system_names import refuse_unknown_names
from whycuda.snapshots.identity import identity_of
from whycuda.snapshots.last_good import recall, remember
from whycuda.snapshots.pseudonyms import file_behind
from whycuda.snapshots.redaction import without_own_identity

_UNPROBED = Unchecked(ONLY_BY_RUNNING, "on one side, only files were read")
_THIS_MACHINE = WhatIf()


def compare(
    before: Snapshot,
    after: Snapshot,
    names: tuple[str, str],
    what_if: WhatIf = _THIS_MACHINE,
    named: Sequence[str] = (),
) -> DiffReport:
    """Return what differs between two snapshots, which must be redacted alike."""
    is_uneven = (before.depth == "static") != (after.depth == "static")
    if is_uneven:
        before, after = (replace(s, depth="static", probes=Probes()) for s in (before, after))
    before, after = suppose(before, what_if), suppose(after, what_if)
    old, new = (report_on(side, Request(named=tuple(named))) for side in (before, after))
    gained, lost = one_sided(new.findings, old.findings), one_sided(old.findings, new.findings)
    failures = sorted([*gained, *lost], key=lambda finding: finding.severity != "error")
    return DiffReport(
        before=_side(names[0], before, old, lost),
        after=_side(names[1], after, new, gained),
        differences=differences(facts_of(before), facts_of(after), failures),
        findings=tuple(gained),
        unchecked=(_UNPROBED,) * is_uneven,
    )


def _side(name: str, snapshot: Snapshot, report: Report, own: list[Finding]) -> Side:
    return Side(
        name=name,
        date=snapshot.date,
        target=report.target,
        machine=report.machine,
        errors=len(report.errors),
        own_errors=tuple(finding.summary for finding in own if finding.severity == "error"),
    )


def counterpart(saved: Snapshot, request: Request, *, is_named: bool) -> Snapshot:
    """Return a new snapshot of the named target, or else of the one most like the saved one."""
    if saved.depth == "static":
        request = replace(request, depth="static")
    if not is_named:
        request = _likeliest_request(saved, request)
    return redacted(take_snapshot(request), request)


def _likeliest_request(saved: Snapshot, request: Request) -> Request:
    target, bare = saved.target, replace(request, python=None)
    if target.is_application:
        return replace(bare, applications={target.kind: ""})
    path = target.executable
    if saved.host.home and path.startswith(saved.host.home):
        path = os.path.expanduser("~") + path.removeprefix(saved.host.home)
    is_local = os.path.isabs(path) and not path.startswith(("\\\\", "//"))
    path = (file_behind(path) if is_local else None) or path
    is_here = is_local and os.path.isfile(path)
    if target.kind == "python" and (not is_here or _is_meant(request, path)):
        return request
    if not is_here:
        raise WhycudaError(f"{target.executable} is not here: name its counterpart with --program")
    # A snapshot may be anybody's, so nothing that it names is run.
    return replace(bare, depth="static", **{target.kind: path})


def _is_meant(request: Request, saved_python: str) -> bool:
    """Whether the user's own Python is the saved one, or an active one with CUDA code."""
    try:
        own = take_snapshot(replace(request, depth="static"))
    except WhycudaError:
        return False
    is_active = request.python or os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return own.target.executable == saved_python or bool(is_active and own.systems)


def since_last_good(request: Request, what_if: WhatIf) -> DiffReport:
    """Compare the target as it is now with the state in which it last worked."""
    now = take_snapshot(request)
    good = recall(now.target)
    if good is None:
        raise WhycudaError(
            f"{now.target.executable} has not been seen to work here: name a snapshot to compare"
        )
    refuse_unknown_names(request.named, good, now)
    sides = redacted(good, request), redacted(now, request)
    return compare(*sides, ("last good", "now"), what_if, request.named)


def _as_remembered(taken: Snapshot, request: Request) -> Snapshot:
    """Return the snapshot without the user's own names. Others stay, since it is never shared."""
    return without_own_identity(taken, identity_of(request.environ or {}))


def remember_as_good(taken: Snapshot, request: Request) -> None:
    """Keep a snapshot as its target's last good state."""
    remember(taken.target, _as_remembered(taken, request))


def with_changes(
    taken: Snapshot, report: Report, request: Request, what_if: WhatIf = _THIS_MACHINE
) -> Report:
    """Return the report with what has changed since the target last worked."""
    good = None if request.nvcc_command else recall(taken.target)
    if good is None or not good.date:
        return report
    found = compare(good, _as_remembered(taken, request), ("", ""), what_if, request.named)
    # A system that the earlier check left out, or another GPU, may never have worked. But an old
    # error that is not this failure's, as the lack of a GPU often is, says nothing of that.
    if found.before.errors and found.after.errors and not found.after.own_errors:
        earlier = report_on(suppose(good, what_if), Request(named=request.named)).errors
        if all(it.cause in {old.cause for old in earlier} for it in report.errors[:1]):
            return report
    return replace(report, last_good=LastGood(good.date, found.differences))


def remember_run(request: Request, *, is_proof: bool = True) -> None:
    """Remember the target's state after a command has succeeded.

    A command that was not seen to use CUDA is no proof, and then the files must look sound too.
    """
    request = replace(request, depth="static")
    taken = take_snapshot(request)
    if is_proof or all(it.system == MACHINE for it in report_on(taken, Request()).errors):
        remember_as_good(taken, request)
