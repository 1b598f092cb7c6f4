"""The caller's side: starts a worker, passes on its progress and questions, and waits for it."""

import locale
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from subprocess import PIPE, Popen
from typing import IO, TypeVar, cast

from whycuda.api.worker import messages
from whycuda.host.processes.starting import OutputTail
from whycuda.model.base import WhycudaError
from whycuda.model.results.fix import RepairStep

_Result = TypeVar("_Result")
_Confirm = Callable[[Sequence[RepairStep]], bool]

_MOST_OUTPUT = 1 << 20
_GRACE_SECONDS, _PAUSE_SECONDS = 1.0, 0.2
# The caller's folders come last: one of them may hold the very file that hides a library.
_START = """\
import sys
own, *others = sys.argv[1:]
sys.path[:] = dict.fromkeys([own] * (own not in sys.path) + sys.path + others)
from whycuda.api.worker.serving import main
main()"""


def in_worker(
    job: Callable[[messages.Caller], _Result],
    tell: Callable[[str], object],
    confirm: _Confirm | None = None,
    folder: str | None = None,
    environ: Mapping[str, str] | None = None,
) -> tuple[_Result, str]:
    """Return what a picklable job returns, and what its children printed.

    An exception here, such as Ctrl-C's or a callback's, is passed on once the job has rolled back.
    """
    order = pickle.dumps(messages.Order(job, confirm is not None, os.getpid()))
    worker = _start(folder, environ)
    assert worker.stdin and worker.stdout and worker.stderr
    output, said = OutputTail(worker.stderr, _MOST_OUTPUT), _messages_on(worker.stdout)
    try:
        _send(worker.stdin, order)
        last = _converse(worker.stdin, said, tell, confirm)
    except BaseException:
        _send(worker.stdin, messages.STOP)
        raise
    finally:
        with suppress(OSError), worker.stdin:  # closing the input also means stop
            worker.wait()
    if isinstance(last, WhycudaError):
        raise last
    printed = output.take(_GRACE_SECONDS).decode(locale.getpreferredencoding(False), "replace")
    if isinstance(last, messages.Done):
        return cast(_Result, last.result), printed
    why = f"whycuda's own process ended with status {worker.returncode}"
    last_line = printed.strip().rpartition("\n")[2]
    raise WhycudaError(f"{why}: {last_line}" if last_line else why) from RuntimeError(printed)


def _start(folder: str | None, environ: Mapping[str, str] | None) -> Popen[bytes]:
    if not sys.executable or getattr(sys, "frozen", False):
        raise WhycudaError("this application has no Python that whycuda could start")
    flags = ["-I", *["-B"] * sys.dont_write_bytecode, *["-Xutf8"] * sys.flags.utf8_mode]
    flags += [f"-Xpycache_prefix={sys.pycache_prefix}"] * bool(sys.pycache_prefix)
    own = str(Path(__file__).absolute().parents[3])
    others = (it for it in sys.path if isinstance(it, str) and os.path.isabs(it))
    try:
        return Popen(
            [sys.executable, *flags, "-c", _START, own, *others],
            cwd=folder,
            env=environ,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            # It has no terminal, and Ctrl-C reaches only the caller. Each system has its own way.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise WhycudaError(f"cannot start whycuda's own process: {error}") from None


def _messages_on(pipe: IO[bytes]) -> SimpleQueue[object]:
    """Return a queue of the worker's messages, which ends with None."""
    said: SimpleQueue[object] = SimpleQueue()

    def read() -> None:
        try:
            with pipe, suppress(EOFError, pickle.UnpicklingError):
                while (line := pipe.readline()) and not line.endswith(messages.GREETING):
                    pass
                while True:
                    said.put(pickle.load(pipe))
        finally:
            said.put(None)

    threading.Thread(target=read, daemon=True).start()
    return said


def _converse(
    answers: IO[bytes],
    said: SimpleQueue[object],
    tell: Callable[[str], object],
    confirm: _Confirm | None,
) -> object:
    """Return the worker's last message, or None if it has died."""
    while True:
        try:  # on Windows, Ctrl-C is seen only between waits
            message = said.get(timeout=_PAUSE_SECONDS)
        except Empty:
            continue
        if isinstance(message, messages.Line):
            tell(message.text)
        elif isinstance(message, messages.Question):
            _send(answers, messages.YES if confirm and confirm(message.steps) else messages.NO)
        else:
            return message


def _send(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError):  # the worker has died, which reading from it will show
        pipe.write(data)
        pipe.flush()
