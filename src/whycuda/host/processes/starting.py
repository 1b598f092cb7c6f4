"""Starts processes that cannot outlive whycuda, and that show no dialog when they crash."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from typing import IO, Literal, NamedTuple

from whycuda.host.ntstatus import status_for
from whycuda.host.processes.groups import Groups, Process
from whycuda.host.processes.limits import impose_limits
from whycuda.model.observed.probes import Death
from whycuda.model.process_limits import ProcessLimit

# A process that is stuck inside a broken driver cannot be killed, and must not hold up the report.
_PATIENCE_AFTER_KILL = 3
_OUTPUT_KEPT = 4 << 20


class Unavailable(Exception):
    """A probe could not be made, which says nothing about the machine. The argument says why."""


class Finished(NamedTuple):
    status: int | None
    """The exit status. None if it ran out of time."""
    output: str
    """Both streams, in order."""
    death: Death | None
    """How it crashed or hung. A failing status is no death."""


class Processes:
    """Child processes, each in a group of its own so that what it starts is ended with it."""

    def __init__(
        self, environ: Mapping[str, str], working_folder: str, limits: Sequence[ProcessLimit] = ()
    ) -> None:
        self.environ = environ
        self._limits = limits
        self.folder = working_folder if os.access(working_folder, os.X_OK) else None
        self._groups = Groups()
        self._running: set[Process] = set()
        self._lock = threading.Lock()
        self._closed = False

    def start(
        self, command: Sequence[str], variables: Mapping[str, str], folder: str | None = None
    ) -> Process:
        with self._lock:
            if self._closed:
                raise Unavailable("whycuda was interrupted")
            try:
                environ = {**self.environ, **variables}
                process = self._groups.start(command, environ, folder or self.folder)
            except OSError as error:
                raise Unavailable(f"{command[0]} does not start: {error.strerror}") from error
            self._running.add(process)
            impose_limits(process.pid, self._limits)
        return process

    def run(
        self,
        command: Sequence[str],
        variables: Mapping[str, str] | None = None,
        *,
        seconds: float,
        folder: str | None = None,
        encoding: str = "utf-8",
    ) -> Finished:
        """Run a command with no input, and end whatever it leaves running."""
        process = self.start(command, variables or {}, folder)
        assert process.stdin and process.stdout
        process.stdin.close()
        printed = OutputTail(process.stdout, _OUTPUT_KEPT)
        try:
            await_end(process, seconds)
            status = process.poll()
        finally:
            self.end(process)
        output = decoded(printed.take(_PATIENCE_AFTER_KILL), encoding)
        death = death_of(status, os.path.basename(command[0]), None, output[-2000:], seconds)
        return Finished(status, output, None if death.manner == "exit" else death)

    def progress(self, process: Process, pid: int) -> object:
        """Return a process's page faults, which stand still in a deadlock or an endless loop."""
        return self._groups.progress(process, pid)

    def end(self, process: Process) -> None:
        with self._lock:
            if process in self._running:
                self._running.remove(process)
                self._groups.kill(process)
        await_end(process, _PATIENCE_AFTER_KILL)

    def remove_at_end(self, folder: str) -> None:
        with self._lock:
            self._groups.remove_at_end(folder)

    def close(self) -> None:
        with self._lock:
            self._closed, running = True, list(self._running)
        for process in running:
            self.end(process)
        self._groups.close()


def run_briefly(
    command: Sequence[str], environ: Mapping[str, str], *, seconds: float, folder: str = ""
) -> Finished:
    """Run one command to its end. Raise `Unavailable` if it does not start."""
    with contextlib.closing(Processes(environ, folder)) as processes:
        return processes.run(command, seconds=seconds)


class OutputTail:
    """Keeps the end of what is written to a pipe, which a child's daemon may never close."""

    def __init__(self, pipe: IO[bytes], most_bytes: int) -> None:
        self.heard_at = time.monotonic()
        self._data = bytearray()
        self._reader = threading.Thread(target=self._read, args=(pipe, most_bytes), daemon=True)
        self._reader.start()

    def _read(self, pipe: IO[bytes], most_bytes: int) -> None:
        with pipe:
            while piece := os.read(pipe.fileno(), 1 << 16):
                self._data += piece
                del self._data[:-most_bytes]
                self.heard_at = time.monotonic()

    def take(self, seconds: float) -> bytes:
        """Wait at most so long for the pipe to close, and return what has come."""
        self._reader.join(seconds)
        return bytes(self._data)


def decoded(printed: bytes, encoding: str = "utf-8") -> str:
    return printed.decode(encoding, "replace").replace("\r\n", "\n")


def last_error_line(output: str) -> str:
    """Return the last line that names an error, or else the last line."""
    lines = output.strip().splitlines()
    errors = [line for line in lines if "error" in line.lower()]
    return "".join((errors or lines)[-1:])[:300]


def await_end(process: Process, seconds: float) -> None:
    """Wait for a process to end, at most so long. `Popen.wait` would overshoot by up to 50 ms."""
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.002)


def death_of(
    status: int | None, step: str, library: str | None, output: str, waited: float
) -> Death:
    """Return how a process died. One with no exit status has run out of time."""
    manner: Literal["signal", "exit", "timeout"]
    if status is None:
        manner, detail = "timeout", f"{waited:.0f} s"
    elif exception := status_for(status):
        manner, detail = "signal", exception.name
    elif status >= 0:
        manner, detail = "exit", f"status {status}"
    else:
        names = {-number: number.name for number in signal.Signals}
        manner, detail = "signal", names.get(status, f"signal {-status}")
    return Death(manner=manner, detail=detail, step=step, library=library, output=output)
