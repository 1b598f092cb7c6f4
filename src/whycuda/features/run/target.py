"""Examines the target that a finished command ran, and fits the report to that target."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.actions.context import WritingContext, context_of
from whycuda.actions.writer import write_remedies
from whycuda.features.check.presenting import with_trees
from whycuda.features.run.relevance import without_idle_systems
from whycuda.host.environ import THIS_OS
from whycuda.host.shell.installer_words import changes_packages
from whycuda.model.findings import Report, Unchecked
from whycuda.model.request import Request
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.observe.command.outcome import CommandOutcome
from whycuda.observe.command.suspects import Suspect
from whycuda.registry.system_names import is_named

_OF_THE_SHELL = re.compile(r"PATH$|VIRTUAL_ENV|LOADEDMODULES|SLURM_")
_VARIABLES_MISSED = Unchecked(
    "the variables that the script gave the program",
    "it ended too soon to be seen, so they were taken from the script's text; to be sure, put "
    "`whycuda run --` in front of the program, inside the script",
)


class Checked(NamedTuple):
    snapshot: Snapshot | None
    report: Report
    used: list[str]
    """The ids of the systems that the program used."""


def check_suspect(suspect: Suspect, blamed: tuple[str, ...], what_if: WhatIf) -> Checked:
    """Examine a suspect. `blamed` are the systems that its output names."""
    from whycuda.features.check.examining import examine_with_modules, report_on

    request = replace(suspect.request, named=(*suspect.request.named, *blamed))
    try:
        snapshot, report = examine_with_modules(request, what_if)
    except Exception as error:  # the output still has something to say
        target = next(map(str, filter(None, request.targets.values())), "the target")
        return Checked(None, Report(target=target, unchecked=(Unchecked(target, str(error)),)), [])
    named = [system.id for system in snapshot.systems if is_named(system, request.named)]
    loaded = {it.id for it in snapshot.systems if _holds_any(it.folder, suspect.mapped)}
    used = [it.id for it in snapshot.systems if it.id in {*named, *loaded}]
    # A script in another folder never meets a module in this one that hides a package.
    shadowing = {path: id for path, id in snapshot.shadowing_files.items() if id not in loaded}
    if used != named or shadowing != snapshot.shadowing_files:  # the first, from a source tree
        snapshot = replace(snapshot, shadowing_files=shadowing)
        report = report_on(snapshot, replace(request, named=tuple(used)), what_if)
    if not suspect.seen:
        report = replace(report, unchecked=(*report.unchecked, _VARIABLES_MISSED))
    return Checked(snapshot, without_idle_systems(report, used) if used else report, used)


def _holds_any(folder: str | None, paths: frozenset[str]) -> bool:
    start = os.path.normcase(f"{folder}/")
    return any(os.path.normcase(path).startswith(start) for path in paths)


def for_target(snapshot: Snapshot | None, report: Report, request: Request | None) -> Report:
    """Return the report with remedies that name the target, and what changed since it worked."""
    if snapshot is None or request is None:
        return write_remedies(report, WritingContext(THIS_OS))
    given = _set_by_the_command(snapshot, request) if snapshot.host.os == "linux" else {}
    context = context_of(snapshot, names_target=True, given=given)
    report = write_remedies(with_trees(report, snapshot), context)
    if report.errors:
        from whycuda.features.diff.comparing import with_changes

        with suppress(Exception):
            return with_changes(snapshot, report, request)
    return report


def _set_by_the_command(snapshot: Snapshot, request: Request) -> dict[str, str]:
    """Return the program's variables that this shell lacks, without which `fix` sees no fault."""
    given = request.environ or {}
    return {
        name: given[name]
        for name in snapshot.variables
        if name in given and given[name] != os.environ.get(name) and not _OF_THE_SHELL.match(name)
    }


def remember_success(outcome: CommandOutcome, request: Request, *, is_proof: bool) -> None:
    """Keep the state of a command's target as the last good one. See `remember_run`."""
    if changes_packages(outcome.command):  # it may just have broken the environment
        return
    from whycuda.features.diff.comparing import remember_run

    with suppress(Exception):  # the command has succeeded, whatever happens here
        remember_run(replace(request, imports=()), is_proof=is_proof)
