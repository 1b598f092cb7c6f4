"""`whycuda explain`: the first cause in a pasted error or a log."""

import glob
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from whycuda.cli.options import names_a_target, target_options, what_if_options
from whycuda.cli.output import show
from whycuda.cli.reporting import Reporting, report_options
from whycuda.cli.solve_hint import solve_hint
from whycuda.features.explain.pasted import explain_pasted
from whycuda.features.explain.scanning import Log, scan
from whycuda.model.base import WhycudaError
from whycuda.model.request import Request
from whycuda.model.what_if import WhatIf

_ERROR_NAME = re.compile(r"CU[A-Z]+_(?:ERROR|STATUS)_\w+|cudaError\w+")
_LOG_NAME = re.compile(r"\.(?:log|txt|out|err|gz|xz|bz2|zst|zip|tar|csv|md|ipynb)$")


@click.command("explain")
@click.argument("logs", metavar="[LOG | FOLDER | -]...", nargs=-1)
@click.option("--here", is_flag=True, help="It failed on this machine: examine that too.")
@click.option("--from", "saved", metavar="SNAPSHOT", help="Add the facts of a saved snapshot.")
@target_options
@what_if_options
@report_options
def command(
    logs: tuple[str, ...],
    here: bool,
    saved: str | None,
    request: Request,
    what_if: WhatIf,
    reporting: Reporting,
) -> None:
    """Find the cause in a log, or in an error that you paste.

    The log may come from any machine. The exit status is 1 if it shows an error, and 0 if not.
    """
    is_named = names_a_target()
    here = here or is_named
    if here and saved is not None:
        raise WhycudaError("--from takes the place of --here, --python and the like: give only one")
    sources = list(_sources(logs or ("-",)))
    if saved is not None:
        from whycuda.features.explain.saved import explain_with_snapshot
        from whycuda.snapshots.files import read_snapshot

        snapshot = read_snapshot(saved)
        report = explain_with_snapshot(scan(sources), snapshot, what_if)
        reporting.for_elsewhere().finish(report, snapshot)
    if here:
        from whycuda.cli.consent import with_consent
        from whycuda.features.explain.here import explain_here

        request = with_consent(request)
        reporting.finish(*explain_here(scan(sources), request, what_if, is_named=is_named))
    report = replace(reporting, is_reply=True).show(explain_pasted(scan(sources), what_if))
    if reporting.form == "text" and not report.errors:
        show(f"\n{solve_hint()}")
    sys.exit(reporting.status(report))


def _sources(arguments: tuple[str, ...]) -> Iterator[Log]:
    unquoted = " ".join(arguments)
    names_a_file = any(it == "-" or os.path.lexists(it) or glob.glob(it) for it in arguments)
    if not names_a_file and _is_known(unquoted):
        arguments = (unquoted,)
    for argument in dict.fromkeys(arguments):
        if argument == "-":
            yield _standard_input()
        elif os.path.lexists(argument):
            yield Path(argument)
        elif matching := sorted(glob.glob(argument)):  # Windows' shells leave patterns to us
            yield from map(Path, matching)
        elif _is_message(argument) or _is_known(argument):
            yield argument  # the error itself, in quotes
        else:
            raise WhycudaError(f"there is no file {argument!r}: give a log, or `-` to paste one")


def _is_message(argument: str) -> bool:
    is_sentence = "\n" in argument or ": " in argument or argument.count(" ") > 2
    return bool(_ERROR_NAME.fullmatch(argument)) or (is_sentence and not _LOG_NAME.search(argument))


def _is_known(words: str) -> bool:
    """Whether a few words, which might be a mistyped file's name, are a known message or fact."""
    may_be_text = " " in words.strip() and not _LOG_NAME.search(words)
    if not may_be_text or os.path.lexists(words):
        return False
    report = explain_pasted(scan([words]), WhatIf())
    return bool(report.findings or report.systems)


def _standard_input() -> Log:
    if sys.stdin is None:
        raise WhycudaError("standard input is closed: give a log file")
    if sys.stdin.isatty():
        end = "Ctrl-Z and Enter" if os.name == "nt" else "Ctrl-D"
        show(f"Paste the error, then press {end} on a new line.", err=True)
    return sys.stdin.buffer
