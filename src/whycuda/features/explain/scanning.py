"""Reads logs from text, exceptions, files and folders."""

import io
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

from whycuda.host.files import ENVIRONMENT_MARKS
from whycuda.logs.files.names import MOST_LOGS, in_natural_order, is_log_path, may_hold_logs
from whycuda.logs.files.reading import read_log
from whycuda.logs.scanner import Explanation, Scanner
from whycuda.model.base import UsageError, WhycudaError

Log = str | bytes | BaseException | os.PathLike[str] | IO[bytes] | IO[str]


def scan(logs: Iterable[Log]) -> Explanation:
    """Return what the logs show, as parts of one failure."""
    scanner = Scanner(None)
    for log in logs:
        _read(scanner, log)
    explanation = scanner.explanation()
    if not explanation.files:
        raise WhycudaError("there is no log to explain")
    if explanation.outcome == "empty":
        verb = "is" if len(explanation.files) == 1 else "are"
        raise WhycudaError(f"{explanation.report.target} {verb} empty: give the text of the error")
    return explanation


def _name(log: Log) -> str:
    if isinstance(log, os.PathLike):
        return os.fsdecode(log)
    name = None if isinstance(log, BaseException) else getattr(log, "name", None)
    return {"<stdin>": "standard input"}.get(name, name) if isinstance(name, str) else "the log"


def _read(scanner: Scanner, log: Log) -> None:
    name = _name(log)
    try:
        if not isinstance(log, os.PathLike):
            read_log(_stream(log), name, scanner)
        elif os.path.isdir(log):
            _read_folder(scanner, name)
        else:
            with open(log, "rb") as file:
                read_log(file, name, scanner)
    except OSError as error:
        raise WhycudaError(f"cannot read {name}: {error.strerror or error}") from error


def _read_folder(scanner: Scanner, folder: str) -> None:
    def unlisted(error: OSError) -> None:
        scanner.pass_over(error.filename, f"cannot list it: {error.strerror}")

    with scanner.collection(folder):
        for path in _logs_in(folder, unlisted):
            try:
                _read(scanner, Path(path))
            except WhycudaError as error:
                scanner.pass_over(path, str(error))


def _stream(log: str | bytes | BaseException | IO[bytes] | IO[str]) -> IO[bytes] | IO[str]:
    if isinstance(log, BaseException):
        import traceback

        log = "".join(traceback.format_exception(log))
    if isinstance(log, str):
        log = log.encode(errors="replace")
    if not (isinstance(log, bytes) or hasattr(log, "read")):
        kind = type(log).__name__
        raise UsageError(f"a log is text, an exception, a path or an open file, not a {kind}")
    return io.BytesIO(log) if isinstance(log, bytes) else log


def _logs_in(folder: str, on_error: Callable[[OSError], None]) -> list[str]:
    """Return the paths of the logs at any depth, but for those inside a Python environment."""
    found: list[str] = []
    for parent, folders, files in os.walk(folder, onerror=on_error):
        if parent != folder and ENVIRONMENT_MARKS.intersection((*folders, *files)):
            folders.clear()
            continue
        folders[:] = filter(may_hold_logs, folders)
        paths = (os.path.normpath(os.path.join(parent, it)) for it in filter(is_log_path, files))
        found += filter(os.path.isfile, paths)  # opening a pipe would wait for ever
        if len(found) > MOST_LOGS:
            raise WhycudaError(f"{folder} holds over {MOST_LOGS:,} logs: name those of one failure")
    return in_natural_order(found)
