"""Lines of Python as the fields of a note: a file, a line's number and a function for each."""

import os
import sys

from . import log

_DEEPEST = 200
_LIBRARY = os.path.dirname(os.__file__)
_FIRST_FOLDER = log.quietly(os.getcwd)() or ""


def full_path(name):
    """Return the path of a file of code. Old Pythons keep it as it was given."""
    # A notebook names each cell after the process too, and so differently in each run.
    name = name.replace("_%d%s" % (os.getpid(), os.sep), os.sep)
    return name if name.startswith("<") else os.path.normpath(os.path.join(_FIRST_FOLDER, name))


def in_standard_modules(*names):
    """Return how the file names of these modules' code begin."""
    frozen = ["<frozen " + name for name in names]
    ends = (".py", os.sep)
    return tuple(frozen + [os.path.join(_LIBRARY, name + end) for name in names for end in ends])


_MACHINERY = (log.HOOK_FOLDER,) + in_standard_modules("importlib", "runpy", "zipimport")


def caller(passed_over=()):
    """Return the innermost frame that is not the hook's, the import machinery's or passed over."""
    frame, unwanted = sys._getframe(1), _MACHINERY + passed_over
    while frame is not None and frame.f_code.co_filename.startswith(unwanted):
        frame = frame.f_back
    return frame


def fields(frame, line=None):
    if frame is None:
        return ["", 0, ""]
    code = frame.f_code
    return [full_path(code.co_filename), line or frame.f_lineno or 0, code.co_name]


def of_stack(frame):
    """Return a frame and its callers, outermost first."""
    lines = []
    while frame is not None:
        lines.append((frame, None))
        frame = frame.f_back
    return _joined(lines[::-1])


def of_traceback(traceback):
    lines = []
    while traceback is not None:
        lines.append((traceback.tb_frame, traceback.tb_lineno))
        traceback = traceback.tb_next
    return _joined(lines)


def _joined(lines):
    lines = [it for it in lines if not it[0].f_code.co_filename.startswith(_MACHINERY)]
    del lines[_DEEPEST // 2 : -_DEEPEST // 2]
    return [field for frame, line in lines for field in fields(frame, line)]
