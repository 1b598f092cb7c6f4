"""`whycuda causes`: an offline page for each cause."""

import click

from whycuda.cli.options import complete_cause
from whycuda.cli.output import json_option, show, text_width
from whycuda.host.environ import THIS_OS
from whycuda.knowledge.causes import cause_named, causes
from whycuda.model.base import WhycudaError
from whycuda.registry.known import problems
from whycuda.report.causes import as_json_page, render_index, render_manual, render_page
from whycuda.report.json import render_json


@click.command("causes")
@click.argument("name", metavar="[ID]", required=False, shell_complete=complete_cause)
@json_option
@click.option("--markdown", is_flag=True, help="Write Markdown instead of text.")
def command(name: str | None, as_json: bool, markdown: bool) -> None:
    """Read about a cause that a report names, or list them all."""
    if as_json and markdown:
        raise WhycudaError("give either --json or --markdown, not both")
    known = causes()
    for problem in problems():
        show(f"whycuda: {problem.what}: {problem.why}", err=True)
    chosen = list(known.values()) if name is None else [known[cause_named(name)]]
    if as_json:
        pages = [as_json_page(cause) for cause in chosen]
        show(render_json(pages if name is None else pages[0]))
    elif markdown:
        show(render_manual(chosen))
    elif name is None:
        show(render_index(chosen, text_width()))
    else:
        show(render_page(chosen[0], THIS_OS, text_width()))
