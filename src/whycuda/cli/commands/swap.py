"""`whycuda swap cudnn`: replaces the cuDNN that a target carries."""

import sys

import click

from whycuda.cli import dialogue
from whycuda.cli.options import names_a_target, target_options, what_if_options
from whycuda.cli.output import fitted, json_option, layout, show
from whycuda.features.swap.swapping import swap_cudnn
from whycuda.model.base import WhycudaError
from whycuda.model.request import Request
from whycuda.model.results.fix import SwapReport
from whycuda.model.what_if import WhatIf
from whycuda.repair.engine.signals import roll_back_when_ended
from whycuda.report.json import render_json
from whycuda.report.repairs import render_steps, undo_hint


@click.command("swap")
@click.argument("library", type=click.Choice(["cudnn"], case_sensitive=False), expose_value=False)
@click.option(
    "--with",
    "source",
    required=True,
    metavar="PATH",
    help="NVIDIA's zip, tgz or tar.xz, a wheel, or a folder.",
)
@target_options
@what_if_options
@dialogue.dry_run_option
@dialogue.yes_option
@json_option
def command(
    source: str, request: Request, what_if: WhatIf, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Replace the cuDNN that a program comes with.

    `whycuda undo` puts the old one back.
    """
    if not names_a_target() or len(request.targets) > 1:
        raise WhycudaError("say whose cuDNN, with one of --python, --program, --julia and --matlab")
    confirm = dialogue.confirmer(yes=yes, dry_run=dry_run)
    roll_back_when_ended()
    report = swap_cudnn(source, request, what_if, confirm, dialogue.tell)
    show(render_json(report) if as_json else _as_text(report, asked=bool(confirm), dry_run=dry_run))
    sys.exit(0 if report.repair or not report.steps else 1)


def _as_text(report: SwapReport, *, asked: bool, dry_run: bool) -> str:
    if not report.steps:
        return fitted("Exactly these files are there already. Nothing was changed.")
    steps = render_steps(report.steps, **layout())
    if report.repair:
        return f"{steps}\n\n{fitted(undo_hint(report.repair))}"
    if not asked:
        return f"{steps}\n\n{fitted(dialogue.not_asked(dry_run=dry_run))}"
    declined = report.steps[0].state == "planned"
    return "Nothing was changed." if declined else f"{steps}\n\nNothing was changed."
