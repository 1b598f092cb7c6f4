"""`whycuda undo`: takes a repair back."""

import os

import click

from whycuda.cli.dialogue import dry_run_option, tell
from whycuda.cli.options import names_a_target, target_options
from whycuda.cli.output import json_option, show
from whycuda.model.request import Request
from whycuda.repair.history.scopes import scope_for_undo
from whycuda.repair.history.undo import undo
from whycuda.report.json import render_json
from whycuda.report.repairs import render_undone


@click.command("undo")
@click.argument("repair_id", metavar="[ID]", required=False)
@target_options
@dry_run_option
@click.option("--partly", is_flag=True, help="Undo all but what is needed or has changed since.")
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)  # typed by habit
@json_option
def command(
    repair_id: str | None, request: Request, dry_run: bool, partly: bool, as_json: bool
) -> None:
    """Take back the last repair or swap, or an earlier one.

    That is the active environment's, unless you name another. With none active, it is your last.
    """
    scope = scope_for_undo(request, is_named=names_a_target(), widely=repair_id is not None)
    repair = undo(repair_id, tell, scope, dry_run=dry_run, partly=partly)
    show(render_json(repair) if as_json else render_undone(repair, os.path.expanduser("~")))
