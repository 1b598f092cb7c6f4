"""`whycuda fix`: repairs what `check` finds, and verifies it."""

import sys

import click
from msgspec.structs import replace

from whycuda.cli import dialogue, options
from whycuda.cli.consent import insisting_on_consent
from whycuda.cli.output import fitted, layout, show
from whycuda.cli.reporting import Reporting, report_options
from whycuda.cli.solve_hint import has_sure_answer, solve_hint
from whycuda.features.fix.target import fix_target
from whycuda.model.request import Request
from whycuda.model.results.fix import FixReport
from whycuda.model.what_if import WhatIf
from whycuda.repair.engine.signals import roll_back_when_ended
from whycuda.report.repairs import render_steps, undo_hint

_NOTHING = "There is nothing to repair."
_NOT_RUN = "Your own program was not run."


@click.command("fix")
@options.target_options
@options.project_options
@options.for_option("Repair only this package, and its warnings too.")
@click.option("--deep", is_flag=True, help="Check and verify with a small job on the GPU.")
@options.file_options
@options.what_if_options
@dialogue.dry_run_option
@dialogue.yes_option
@report_options
def command(
    request: Request, deep: bool, what_if: WhatIf, dry_run: bool, yes: bool, reporting: Reporting
) -> None:
    """Repair what `check` finds, after asking.

    `whycuda undo` takes the repair back. Your own program is not run: `whycuda solve` does that.
    """
    request = replace(request, depth="deep" if deep else "default")
    confirm = dialogue.confirmer(yes=yes, dry_run=dry_run)
    request = insisting_on_consent(request, "fix")
    if confirm:
        roll_back_when_ended()
    snapshot, report = fix_target(
        request,
        what_if,
        reporting.ignored,
        is_named=options.names_a_target(),
        confirm=confirm,
        tell=dialogue.tell,
        is_project=dialogue.project_asker(yes=yes),
    )
    report = replace(report, findings=reporting.show(report, snapshot).findings)
    if reporting.form != "json":
        steps = [step for step in report.steps if not confirm or step.state != "planned"]
        last = _last_word(report, asked=bool(confirm), dry_run=dry_run)
        blocks = [render_steps(steps, **layout()), fitted(last)]
        is_left_open = not any(step.state == "planned" for step in report.steps)
        blocks += [solve_hint()] * (is_left_open and not has_sure_answer(report))
        text = "".join(f"\n{block}\n" for block in blocks if block).rstrip("\n")
        show(text, err=reporting.form != "text")
    sys.exit(reporting.status(report))


def _last_word(report: FixReport, *, asked: bool, dry_run: bool) -> str:
    by_hand = "whycuda cannot repair the errors above by itself: follow their steps."
    if report.repair:
        last = by_hand if report.errors else _NOT_RUN
        return f"{undo_hint(report.repair)} {last}"
    if any(step.state == "planned" for step in report.steps):
        return "Nothing was changed." if asked else dialogue.not_asked(dry_run=dry_run)
    if report.errors:
        return f"Nothing was changed. {by_hand}"
    if report.steps:
        return "Nothing was changed."
    for it in report.findings:
        if it.severity == "warning" and any(remedy.repair for remedy in it.remedies):
            return f"{_NOTHING} To change packages for a warning, add `--for {it.system}`."
    return _NOTHING
