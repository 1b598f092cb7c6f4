"""The line with which a command that has no sure answer hands over to `solve`."""

from collections.abc import Sequence

from whycuda.actions.own_name import line_as_started
from whycuda.host.environ import THIS_OS
from whycuda.host.shell.quoting import command
from whycuda.model.findings import Report
from whycuda.report.text import command_lines

_WITHOUT_A_CAUSE = ("unknown-error", "native-crash")
_EXAMPLE = ("YOUR_COMMAND",)


def has_sure_answer(report: Report) -> bool:
    """Whether the first finding is an error whose cause is more than a guess."""
    first = next(iter(report.errors), None)
    return bool(first and first.certainty != "possible" and first.cause not in _WITHOUT_A_CAUSE)


def solve_hint(words: Sequence[str] = (), options: Sequence[str] = ()) -> str:
    """Return the advice to try `solve` on a command, or on the user's own where none is known."""
    lead = "To find the cause by experiment:" if words else "If your program fails, find out why:"
    line = command("whycuda", "solve", *options, "--", *(words or _EXAMPLE), os=THIS_OS)
    return "\n".join((lead, *command_lines([line_as_started(line)], {}, 2)))
