"""Tells the variables that a command cannot do without, so that no bisection has to."""

import os
import re
from collections.abc import Sequence

from whycuda.experiment.candidates.variables.parts import Part, without
from whycuda.experiment.failures import Failure
from whycuda.experiment.inquiry import Inquiry
from whycuda.host.environ import listed_folders, which
from whycuda.loaders.view import FileView

_MOST_ROUNDS = 4
_IS_ABSENT = re.compile(r"No such file|not found|is not recognized")


def dispensable(inquiry: Inquiry, parts: Sequence[Part]) -> list[Part]:
    """Return the parts, less those that the command is seen to miss when all are taken away."""
    rest = list(parts)
    for _ in range(_MOST_ROUNDS):
        outcome = inquiry.attempt(without(rest, inquiry.environ)) if rest else None
        later = outcome.failure if outcome and outcome.verdict == "other" else None
        if not (later and (missed := _missed(inquiry, rest, later))):
            break
        rest = [it for it in rest if it not in missed]
    return rest


def _missed(inquiry: Inquiry, parts: Sequence[Part], later: Failure) -> list[Part]:
    """Return the variable that a failure asks for, or what led to a program that it lacks."""
    whole = [it for it in parts if not (it.entry or it.set_at)]
    if any(it.type == "KeyError" for it in later.errors[:1]):
        return [it for it in whole if f"'{it.name}'" in later.names]
    words = re.findall(r"[\w.+-]+", later.words) if _IS_ABSENT.search(later.words) else []
    ran = (it.arguments[0] for it in inquiry.failure.trace.processes if it.arguments)
    if not (program := next((it for it in ran if os.path.basename(it) in words), None)):
        return []
    environ = inquiry.environ
    if os.path.dirname(program):
        return [it for it in whole if program.startswith(os.path.join(environ[it.name] or "?", ""))]
    # The last copy is kept, since an earlier one may be the fault.
    entries = reversed(listed_folders(environ.get("PATH", "")))
    folder = inquiry.command.working_folder
    holders = (it for it in entries if which(FileView(), program, {**environ, "PATH": it}, folder))
    return [Part("PATH", it) for it in holders if Part("PATH", it) in parts][:1]
