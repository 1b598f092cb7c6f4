"""Progress and questions for the commands that change files. All of it goes to standard error."""

import sys
from collections.abc import Callable, Sequence

import click

from whycuda.cli.output import ask, layout, show
from whycuda.model.base import WhycudaError
from whycuda.model.observed.project import Project
from whycuda.model.results.fix import RepairStep
from whycuda.report.repairs import render_steps
from whycuda.report.text import printable

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")


def with_yes(*, dry_run: bool) -> str:
    """Return how to call a command again so that it acts. It refuses --yes beside --dry-run."""
    return "with --yes" + " in place of --dry-run" * dry_run


def not_asked(*, dry_run: bool) -> str:
    """Return the last words after a plan about which nobody was asked."""
    return f"Nothing was changed. To make this change, run this again {with_yes(dry_run=dry_run)}."


def tell(line: str) -> None:
    """Print a line of progress to standard error."""
    show(printable(line), err=True)


def confirmer(*, yes: bool, dry_run: bool) -> Callable[[Sequence[RepairStep]], bool] | None:
    """Return what shows a plan and asks about it, or None if the command may not change files."""
    if yes and dry_run:
        raise WhycudaError("give either --yes or --dry-run, not both")

    def confirm(steps: Sequence[RepairStep]) -> bool:
        show(render_steps(steps, **layout()) + "\n", err=True)
        return yes or ask("Go ahead?")

    return confirm if yes or (can_ask() and not dry_run) else None


def project_asker(*, yes: bool) -> Callable[[Project], bool]:
    """Return what asks whether a guessed file is the environment's. `--yes` agrees to no guess."""

    def is_project(project: Project) -> bool:
        question = printable(f"Is this environment made from {project.lock or project.file}?")
        return not yes and can_ask() and ask(question)

    return is_project


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
