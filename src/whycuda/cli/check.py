"""`whycuda check`."""

import sys

import click
from msgspec.structs import replace

from whycuda.api.aiming import aimed_at
from whycuda.api.checking import check_and_remember, report_on
from whycuda.cli.options import (
    depth_options,
    image_options,
    siteconf_option,
    target_options,
    what_if_options,
)
from whycuda.cli.reporting import Reporting, report_options
from whycuda.model.base import NoPython
from whycuda.model.machine import WhatIf
from whycuda.model.request import Request
from whycuda.repair.history import interrupted_repairs
from whycuda.snapshots.files import read_snapshot


@click.command("check")
@target_options
@click.option("--for", "named", metavar="SYSTEM", multiple=True, help="Only this: pytorch, nvcc.")
@depth_options
@what_if_options
@image_options
@siteconf_option
@click.option("--from", "saved", metavar="SNAPSHOT", help="Diagnose a saved snapshot instead.")
@report_options
def command(
    request: Request,
    what_if: WhatIf,
    named: tuple[str, ...],
    siteconf: str | None,
    saved: str | None,
    reporting: Reporting,
) -> None:
    """Find why the GPU does not work, and how to mend it.

    With no target, this examines the active Python environment. The status is 1 if there is an
    error, and 0 if not.
    """
    request = replace(request, named=named, only_named=True, siteconf=siteconf)
    if saved:
        snapshot = read_snapshot(saved)
        reporting.finish(report_on(snapshot, request, what_if), snapshot)
    is_bare = request.targets in ({}, {"python": click.get_current_context().obj})
    request = replace(request, mentions_others=is_bare)
    try:
        snapshot, report = check_and_remember(request, what_if)
    except NoPython:
        if "nvcc" not in named:
            raise
        snapshot, report = check_and_remember(replace(request, python=sys.executable), what_if)
    if not (is_bare or request.root):
        report = aimed_at(report, *snapshot.target.option, snapshot.host.os)
    unchecked = (*report.unchecked, *interrupted_repairs())
    reporting.finish(replace(report, unchecked=unchecked), snapshot)
