"""`whycuda solve`: makes a command work, by experiment."""

import sys

import click

from whycuda.actions.own_name import as_started
from whycuda.cli import dialogue, options
from whycuda.cli.did_you_mean import hint_on_script
from whycuda.cli.numbers import Duration
from whycuda.cli.output import ask, layout, show, text_width
from whycuda.cli.reporting import Reporting, report_options
from whycuda.features.solve.permissions import Permissions
from whycuda.features.solve.solving import Conversation, SolveOptions, solve
from whycuda.features.solve.wording import Hints
from whycuda.model.base import WhycudaError
from whycuda.model.findings import Report
from whycuda.model.results.solve import SolveReport
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.observe.command.outcome import CannotStart
from whycuda.repair.engine.signals import roll_back_when_ended
from whycuda.report.repairs import render_steps, undo_hint
from whycuda.report.text import paragraphs, wrapped
from whycuda.report.trials import ruled_out_words, trial_line

_SHARE = "To ask for help, add --markdown and share that report, which hides names and secrets."


@click.command("solve", context_settings={"allow_interspersed_args": False})
@click.option("--yes", "-y", is_flag=True, help="Agree to downloads and to the repair.")
@click.option("--dry-run", is_flag=True, help="Download nothing, and change nothing.")
@click.option(
    "--budget", type=Duration(), default=5, metavar="MINUTES", help="Time for trials. Default: 5."
)
@click.option(
    "--timeout",
    type=Duration(),
    metavar="SECONDS",
    help="Count this long without output as a hang.",
)
@click.option("--expect-gpu", is_flag=True, help="Count a run that uses no GPU as a failure.")
@click.option("--rerun", is_flag=True, help="Allow trials that may change files or go online.")
@click.option("--offline", is_flag=True, help="Download nothing.")
@options.project_flags
@options.what_if_options
@report_options
@click.argument("words", metavar="-- COMMAND...", nargs=-1)
def command(
    yes: bool,
    dry_run: bool,
    budget: float,
    timeout: float | None,
    expect_gpu: bool,
    rerun: bool,
    offline: bool,
    project: str | None,
    what_if: WhatIf,
    reporting: Reporting,
    words: tuple[str, ...],
) -> None:
    """Make a failing command work, by trying changes safely.

    Your command runs once for real, and then again in isolated trials, each with a change. The
    change that makes it work is applied, after asking, and `whycuda undo` takes it back. The exit
    status is 0 if the command works at the end.
    """
    if not words:
        raise WhycudaError("give the command to run: `whycuda solve -- python train.py`")
    confirm = dialogue.confirmer(yes=yes, dry_run=dry_run)
    is_text, answer = reporting.form == "text", None if dialogue.can_ask() else False

    def show_findings(report: Report, snapshot: Snapshot | None) -> None:
        if is_text:
            show("", err=True)
            reporting.show(report, snapshot)
            show("")

    downloads = False if offline or dry_run else yes or answer
    permissions = Permissions(downloads, rerun or (False if dry_run else answer), ask)
    agreeing = dialogue.with_yes(dry_run=dry_run)
    downloading = "without --offline" + f", {agreeing}" * (not yes) if offline else agreeing
    conversation = Conversation(
        dialogue.tell,
        lambda trial: show(trial_line(trial, **layout()), err=True),
        show_findings,
        permissions,
        confirm,
        Hints(downloading, _SHARE * (reporting.form in ("text", "json"))),
        dialogue.project_asker(yes=yes),
    )
    chosen = SolveOptions(
        budget * 60, timeout, expect_gpu, what_if, reporting.ignored, not is_text, project
    )
    roll_back_when_ended()
    try:
        snapshot, report, interruption = solve(words, chosen, conversation)
    except CannotStart as error:
        raise WhycudaError(f"{error}{hint_on_script('solve', words)}") from None
    if not is_text:
        reporting.show(report, snapshot)
    if reporting.form != "json":
        show(_closing(as_started(report), agreeing, asked=bool(confirm)), err=not is_text)
    if interruption:
        raise interruption
    sys.exit(0 if report.works else 1)


def _closing(report: SolveReport, agreeing: str, *, asked: bool) -> str:
    steps = [step for step in report.steps if not asked or step.state != "planned"]
    last = report.summary
    if not asked and any(step.state == "planned" for step in steps):
        last = f"{last.removesuffix('.')}. To make this change, run this again {agreeing}."
    return paragraphs(
        (
            [render_steps(steps, **layout())],
            wrapped(ruled_out_words(report), text_width()),
            wrapped(last, text_width()) + ([undo_hint(report.repair)] if report.repair else []),
        )
    )
