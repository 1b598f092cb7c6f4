"""Finds the line of a script or a start-up file that sets a variable."""

import os

from whycuda.experiment.candidates.variables.parts import Part
from whycuda.experiment.inquiry import Inquiry
from whycuda.loaders.view import FileView
from whycuda.model.observed.target import Target
from whycuda.observe.machine.assignments import LISTS
from whycuda.observe.machine.variables import with_places
from whycuda.observe.trace.shell_scripts import statements_in_scripts


def place_of(inquiry: Inquiry, part: Part) -> str | None:
    """Return the `file:line` that gives the failing process this part, if it can be found."""
    command, value = inquiry.command, inquiry.environ[part.name]
    in_shell = command.environ.get(part.name)
    is_listed = part.name in LISTS
    if in_shell is None or ((part.entry or "") not in in_shell if is_listed else in_shell != value):
        return _line_of_script(inquiry, part)
    unknown = Target(kind="program", executable="", working_folder=command.working_folder)
    target = inquiry.snapshot.target if inquiry.snapshot else unknown
    places = with_places(FileView(), command.environ, target, [part.name])[part.name].set_in
    return places.get(os.path.normpath(part.entry or "") if is_listed else value)


def _line_of_script(inquiry: Inquiry, part: Part) -> str | None:
    """Return the last line that sets the variable, one that spells out the entry before others."""
    script = statements_in_scripts(inquiry.command, inquiry.failure.trace)
    setting = (it for it in script if part.name in it[1].assignments)
    lines = [(place, statement.assignments[part.name]) for place, statement in setting]
    name = os.path.basename(part.entry or "")
    spelt = [place for place, word in lines if name in word]
    return next(reversed(spelt or [place for place, _ in lines]), None)
