"""Notes how a process ends: by an exception, a call of `sys.exit`, a crash or a hang."""

import os
import stat
import sys

from . import frames, imports, log

_STACK_SIGNAL = 23
"""SIGURG, which a process ignores unless it asks for it."""
_LONGEST_MESSAGE, _LONGEST_CHAIN = 16000, 12
_RETURN = compile("", "", "exec").co_code[-1 if sys.version_info < (3, 6) else -2]

_threads = __import__("thread" if str is bytes else "_thread")
_main_thread = _threads.get_ident()
_has_uncaught = False
_last_kept = None


def watch():
    if log.descriptor is None:  # this process may not write to the trace's folder
        return None
    _note_where_errors_go()
    sys.exit, os._exit = _Exit(sys, "exit"), _Exit(os, "_exit")
    imports.after_import("traceback", _watch_printing)
    log.when_forked.append(_take_over_as_main_thread)
    if str is bytes:  # its `atexit` is a file, which calls this one too
        sys.exitfunc = _at_exit
    else:
        __import__("atexit").register(_at_exit)
        faulthandler = __import__("faulthandler")
        if not faulthandler.is_enabled():  # or else the user wants the stack printed
            faulthandler.enable(log.descriptor)
    if log.option("may-hang"):
        _offer_stack()
    return {"sys.excepthook": _note_uncaught, "compile": _note_kept_error}


@log.quietly
def _note_where_errors_go():
    mode = os.fstat(2).st_mode
    if stat.S_ISREG(mode):
        log.note("errors-go-to", "file")
    elif stat.S_ISCHR(mode) and not os.isatty(2):
        log.note("errors-go-to", "nowhere")


def _take_over_as_main_thread():
    global _main_thread
    _main_thread = _threads.get_ident()
    del imports.main_frames[:]


def _offer_stack():
    """Prepare to write the stack when whycuda asks: on a signal, or else when a file appears."""
    faulthandler = sys.modules.get("faulthandler")
    if hasattr(faulthandler, "register"):
        faulthandler.register(_STACK_SIGNAL, log.descriptor)
        return
    sleep = __import__("time").sleep

    def await_request():
        while not os.path.exists(os.path.join(log.FOLDER, "stacks-wanted")):
            sleep(0.1)
        log.note("stack", *frames.of_stack(sys._current_frames()[_main_thread]))

    _threads.start_new_thread(log.quietly(await_request), ())


class _Exit(object):
    """Stands in for `sys.exit` or `os._exit`. A function would turn into a method in a class."""

    def __init__(self, module, name):
        self.__module__, self.__name__ = module.__name__, name
        self._original, self._is_last = getattr(module, name), module is os

    def __call__(self, *arguments, **options):
        if self._is_last or _threads.get_ident() == _main_thread:
            _note_exit(*arguments[:1])
        if self._is_last:
            _note_end()
        self._original(*arguments, **options)

    def __reduce__(self):
        return self.__name__


@log.quietly
def _note_exit(code=None):
    status = int(code) if isinstance(code, int) else int(code is not None)
    _, error, traceback = sys.exc_info()
    is_passed_on = isinstance(error, SystemExit)  # then the first call tells more
    log.note("exit", log.now(), status, *[] if is_passed_on else frames.of_stack(frames.caller()))
    if status and isinstance(error, Exception):
        # Python 2 still has an exception after the `except` that dealt with it.
        _note_error("printed" if str is bytes else "handled", error, traceback)


def _note_uncaught(hook, kind, error, traceback):
    global _has_uncaught
    _has_uncaught = True
    _note_error("uncaught", error, traceback)
    log.flush()


def _note_kept_error(*unused):
    """Note the exception that a notebook's kernel is showing. It may be killed before its end."""
    global _last_kept
    error = getattr(sys, "last_value", None)
    if error is not None and id(error) != _last_kept and not _has_uncaught:
        _last_kept = id(error)
        _note_error("printed", error, getattr(sys, "last_traceback", None))


@log.quietly
def _at_exit():
    if hasattr(sys, "last_value") and not _has_uncaught:
        # With audit events, it was not Python that put it there. A test runner does.
        kind = "printed" if log.HAS_AUDIT else "uncaught"
        _note_error(kind, sys.last_value, getattr(sys, "last_traceback", None))
    while imports.main_frames:  # nothing else tells of a `raise SystemExit`
        frame = imports.main_frames.pop()  # if kept, it would keep the script's files from closing
        has_returned = frame.f_code.co_code[frame.f_lasti] == _RETURN
        log.note("main-left", *[] if has_returned else frames.fields(frame))
    _note_end()


@log.quietly
def _note_end():
    imports.settle()
    imports.note_import_path()
    log.flush()
    log.note_limits()
    # The driver opens this device to count the GPUs, and maps it only for a context.
    log.note("end", log.now(), "yes" if "/dev/nvidia-uvm" in log.read("/proc/self/maps") else "")


def _watch_printing(traceback):
    """Note the exceptions that the program puts into words itself, as one that catches all does."""
    if not hasattr(traceback, "TracebackException"):
        return
    describe = traceback.TracebackException.__init__

    def __init__(self, *arguments, **options):
        is_error = arguments[1:] and isinstance(arguments[1], Exception)  # no mere way to stop
        if is_error and options.get("_seen") is None:  # or else it is a link of a chain
            _note_error("printed", arguments[1], getattr(arguments[1], "__traceback__", None))
        describe(self, *arguments, **options)

    __init__.__wrapped__ = describe
    traceback.TracebackException.__init__ = __init__


@log.quietly
def _note_error(kind, error, traceback):
    """Note an exception and those that led to it. Each begins with the count of its fields."""
    fields, chain = [log.now()], []
    while error is not None and len(chain) < _LONGEST_CHAIN and id(error) not in map(id, chain):
        chain.append(error)
        described = _described(error) + frames.of_traceback(traceback)
        if isinstance(error, SyntaxError) and error.filename:
            described += [frames.full_path(error.filename), error.lineno or 0, "<module>"]
        fields += [len(described)] + described
        error = _cause_of(error)
        traceback = getattr(error, "__traceback__", None)
    log.note(kind, *fields)


def _cause_of(error):
    own = getattr(error, "__cause__", None)
    if own is None and not getattr(error, "__suppress_context__", True):
        own = error.__context__
    is_group = type(error).__name__.endswith("ExceptionGroup")
    return error.exceptions[0] if own is None and is_group else own


def _described(error):
    """Return an exception's type, its message, the file that it names and who lacks a name."""
    message = (log.quietly(log.text)(error) or "")[:_LONGEST_MESSAGE]
    path = getattr(error, "path" if isinstance(error, ImportError) else "filename", None)
    path = log.text(path) if isinstance(path, (str, bytes)) else None
    owner = log.quietly(_owner)(error, message) if isinstance(error, AttributeError) else None
    return [error.__class__.__name__, message, path, owner]


def _owner(error, message):
    """Return the module that lacks an attribute, or that defines the class which does."""
    if sys.version_info >= (3, 10) and error.obj is not None:
        if isinstance(error.obj, type(sys)):
            return error.obj.__name__
        return (error.obj if isinstance(error.obj, type) else type(error.obj)).__module__
    if not message.startswith(("'", "type object '")) or message.startswith("'module'"):
        return None  # the message or its line names the module
    name, classes, seen = message.split("'")[1], [object], set()
    for each in classes:
        if id(each) not in seen:
            seen.add(id(each))
            classes += type.__subclasses__(each)
    owners = {each.__module__ for each in classes if each.__name__ == name}
    return owners.pop() if len(owners) == 1 else None
