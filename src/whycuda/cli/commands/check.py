"""`whycuda check`."""

import sys
from typing import NoReturn

import click

from whycuda.cli import options
from whycuda.cli.examples import COMMANDS
from whycuda.cli.file_choices import choice_options
from whycuda.cli.output import show
from whycuda.cli.reporting import Reporting, report_options
from whycuda.cli.solve_hint import has_sure_answer, solve_hint
from whycuda.features.check.saved import FileChoices, judge_saved
from whycuda.model.base import WhycudaError
from whycuda.model.request import Request
from whycuda.model.what_if import WhatIf
from whycuda.report.text import printable


@click.command("check", context_settings={"allow_extra_args": True})
@options.target_options
@options.project_options
@options.for_option("Check only this package, or nvcc.", only=True)
@options.depth_options
@options.what_if_options
@options.image_options
@options.file_options
@click.option(
    "--from",
    "saved",
    metavar="FILE",
    help="Check a snapshot, or what a project's file would install.",
)
@choice_options
@report_options
def command(
    request: Request, what_if: WhatIf, saved: str | None, chosen: FileChoices, reporting: Reporting
) -> None:
    """Find why the GPU does not work, and how to fix it.

    This examines the active Python environment, unless you name another. --from takes a snapshot,
    a requirements file, pyproject.toml, a lock file, environment.yml, a Dockerfile or a Compose
    file. The exit status is 1 if there is an error, and 0 if not.
    """
    if words := click.get_current_context().args:
        from whycuda.cli.did_you_mean import stray_words

        raise stray_words(words, COMMANDS)
    is_bare = not options.names_a_target()
    if saved is not None:
        if request.root or not is_bare:
            raise WhycudaError("--from takes the place of --python and the like: give only one")
        if request.project:
            raise WhycudaError("--project is for an installed environment: give --from alone")
        report, snapshot = judge_saved(saved, chosen, request, what_if, _tell)
        (reporting if snapshot.described else reporting.for_elsewhere()).finish(report, snapshot)
    chosen.refuse_any()
    _examine(request, what_if, reporting, is_bare)


def _tell(line: str) -> None:
    show(printable(line), err=True)


def _examine(request: Request, what_if: WhatIf, reporting: Reporting, is_bare: bool) -> NoReturn:
    # Imported here, since judging a file needs none of what examines a machine.
    from whycuda.cli.consent import with_consent
    from whycuda.features.check_target import check_target

    report = reporting.show(*check_target(with_consent(request), what_if, is_named=not is_bare))
    if reporting.form == "text" and not (request.root or has_sure_answer(report)):
        show(f"\n{solve_hint()}")
    sys.exit(reporting.status(report))
