"""Watches one statement of a trial, and makes the files `reached` and `past` as it comes so far.

Tracing slows all Python code down. So it rests while an installed package is imported, unless the
statement is in one, and it ends for good with the answer.
"""

import os
import sys

from . import frames, imports, log

_SUSPENDS = 0x20 | 0x80 | 0x200
"""The flags of generators and coroutines, which also "return" in the middle of a statement."""
_LIBRARY = os.path.dirname(os.__file__)


def watch():
    place = log.option("place")
    if place:
        _Statement(place[0], int(place[1]), int(place[2]), place[3]).watch()


def _is_installed(file):
    return "-packages" + os.sep in file or file.startswith(_LIBRARY)


@log.quietly
def _mark(name):
    os.close(os.open(os.path.join(log.FOLDER, name), os.O_WRONLY | os.O_CREAT))


class _Statement(object):
    def __init__(self, file, first, last, function):
        real, twin = log.twin_prefixes()
        self.file = os.path.normcase(file)
        if twin and self.file.startswith(real):
            self.file = twin + self.file[len(real) :]
        self.first, self.last, self.function = first, last, function
        self.is_past = False
        self.is_its_file = {}
        self.resting_for = None
        self.tracer = self.enter

    def watch(self):
        imports.after_import("threading", lambda threading: threading.settrace(self.tracer))
        if not _is_installed(self.file):
            imports.when_beginning.append(self.rest)
            imports.when_ending.append(self.resume)
        sys.settrace(self.tracer)

    def rest(self, module, file):
        if file and _is_installed(file) and sys.gettrace() is self.tracer:
            self.resting_for = self.resting_for or (module, sys.modules["_thread"].get_ident())
            if self.resting_for[0] == module:
                sys.settrace(None)

    def resume(self, module):
        if self.resting_for == (module, sys.modules["_thread"].get_ident()):
            self.resting_for = None
            sys.settrace(sys.gettrace() or self.tracer)

    def enter(self, frame, event, argument):
        """Return the tracer for a frame that begins or resumes, if it holds the statement."""
        if self.is_past:
            sys.settrace(None)
            return None
        code = frame.f_code
        is_its_file = self.is_its_file.get(code.co_filename)
        if is_its_file is None:
            is_its_file = os.path.normcase(frames.full_path(code.co_filename)) == self.file
            self.is_its_file[code.co_filename] = is_its_file
        if not is_its_file or self.function not in ("", code.co_name):
            return None
        if self.file == "<string>" and frame.f_globals.get("__name__") != "__main__":
            return None  # `exec` gives its code the same name as `python -c` does
        return frame.f_trace or _Visit(self).step

    def finish(self):
        self.is_past = True
        sys.settrace(None)
        _mark("past")


class _Visit(object):
    """Follows one frame through the statement."""

    def __init__(self, statement):
        self.statement = statement
        self.entered_at = None
        """While the frame is in the statement, the instruction at which it came in."""

    def step(self, frame, event, argument):
        suspends = frame.f_code.co_flags & _SUSPENDS
        if event == "exception":
            # That is also how the result of an `await` comes.
            if not (suspends and argument[0] is StopIteration):
                self.entered_at = None
        elif event == "line" and self.statement.first <= frame.f_lineno <= self.statement.last:
            if self.entered_at is None:
                self.entered_at = frame.f_lasti
                _mark("reached")
            elif self.entered_at == frame.f_lasti:  # it is all that its loop holds
                self.statement.finish()
        elif self.entered_at is not None and (event == "line" or not suspends):
            self.statement.finish()
        return self.step
