"""`whycuda history`: a target's repairs, and the space that their backups hold."""

import os

import click

from whycuda.cli.dialogue import tell
from whycuda.cli.options import names_a_target, target_options
from whycuda.cli.output import json_option, show
from whycuda.model.base import WhycudaError
from whycuda.model.request import Request
from whycuda.model.results.fix import History
from whycuda.repair.history import listing, undo
from whycuda.repair.history.scopes import scope_for_undo
from whycuda.report.json import render_json
from whycuda.report.repairs import render_history, render_pruned


@click.command("history")
@click.argument("repair_id", metavar="[ID]", required=False)
@target_options
@click.option("--all", "everywhere", is_flag=True, help="List all your repairs.")
@click.option("--prune", is_flag=True, help="Delete the backups of ID, or of all that are listed.")
@json_option
def command(
    repair_id: str | None, request: Request, everywhere: bool, prune: bool, as_json: bool
) -> None:
    """List repairs, or delete their backups.

    They are the active environment's, unless you name another. With none active, all of yours.
    """
    if everywhere and names_a_target():
        raise WhycudaError("give either --all or one of --python and the like, not both")
    widely = everywhere or repair_id is not None
    scope = scope_for_undo(request, is_named=names_a_target(), widely=widely)
    home = os.path.expanduser("~")
    if prune:
        repairs = undo.prune(repair_id, scope, tell)
        text = render_pruned(repairs)
    elif repair_id is not None:
        repairs = (listing.describe(undo.find(repair_id, scope)),)
        text = render_history(repairs, home)
    else:
        repairs = listing.past_repairs(scope)
        target = "" if scope.with_others else scope.root
        text = render_history(repairs, home, target=target, others=listing.count_outside(scope))
    show(render_json(History(repairs=repairs)) if as_json else text)
