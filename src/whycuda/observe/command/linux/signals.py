"""Passes on the signals that were meant for the command, and only those that it did not get."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

from whycuda.host.files import read_or_empty

assert sys.platform != "win32"

_ENDING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
# Schedulers send the first three to ask for a checkpoint.
_PASSED_ON = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU, signal.SIGALRM, signal.SIGABRT}
_PASSED_ON |= {*_ENDING, signal.SIGTSTP, signal.SIGCONT}
_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
# A scheduler signals a job's processes one by one.
_SPREAD_SECONDS = 0.03


class Signals:
    """A context that catches signals: each only makes `descriptor` readable."""

    def __enter__(self) -> "Signals":
        self.received: set[int] = set()
        self.descriptor, self._writer = os.pipe()
        os.set_blocking(self._writer, False)
        self._earlier_writer = signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        # What `nohup` has ignored stays ignored, for the command too.
        caught = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
        self._earlier = {
            number: signal.signal(number, lambda *_: None)
            for number in (*caught, signal.SIGCHLD, signal.SIGWINCH)
        }
        self._witness: _Witness | None = None
        return self

    def __exit__(self, *_: object) -> None:
        if self._witness:
            self._witness.dismiss()
        for number, handler in self._earlier.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(self._earlier_writer)
        os.close(self.descriptor)
        os.close(self._writer)

    def note_start(self) -> None:
        """Note that the command runs. From now on it gets what is sent to the whole job."""
        self._witness = _Witness()

    @property
    def asked_to_end(self) -> bool:
        return not self.received.isdisjoint(_ENDING)

    def take(self) -> list[int]:
        """Return the signals that have come. Call it once `descriptor` is readable."""
        numbers = list(dict.fromkeys(os.read(self.descriptor, 256)))
        self.received.update(numbers)
        return numbers

    def pass_on(self, numbers: list[int], pid: int) -> None:
        """Send the command only the signals that missed it: a second Ctrl-C stops a checkpoint."""
        wanted = [number for number in numbers if number in _PASSED_ON]
        witness = self._witness
        to_group = [number for number in wanted if witness and witness.got(number)]
        if witness and to_group:
            self._witness = _Witness()
            witness.dismiss()
        for number in wanted:
            with suppress(OSError):
                if number not in to_group:
                    os.kill(pid, number)
                elif (group := os.getpgid(pid)) != os.getpgrp():  # as `timeout` makes
                    os.killpg(group, number)

    def follow_into_suspension(self, pid: int) -> bool:
        """After Ctrl-Z, stop once the command has, for the shell to see. Return whether it did."""
        if not (signal.SIGTSTP in self.received and _is_stopped(pid)):
            return False
        self.received.remove(signal.SIGTSTP)
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        return True


def _is_stopped(pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False


class _Witness:
    """An idle member of our process group, which blocks every signal.

    A signal does not say whether it was sent to one process or to a whole job. If it was the
    job, it is pending here as well.
    """

    def __init__(self) -> None:
        self._process = None
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
        with suppress(OSError):
            self._process = subprocess.Popen(
                ["cat"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")},
            )
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def got(self, number: int) -> bool:
        """Whether this signal reached the witness too, and so the whole process group."""
        deadline = time.monotonic() + _SPREAD_SECONDS
        while (pending := self._pending()) is not None:
            if (got := bool(pending >> (number - 1) & 1)) or time.monotonic() > deadline:
                return got
            time.sleep(0.002)
        return number in _FROM_KEYS and os.isatty(0)  # the best guess without /proc

    def dismiss(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()

    def _pending(self) -> int | None:
        status = read_or_empty(f"/proc/{self._process.pid}/status") if self._process else b""
        mask = re.search(rb"^ShdPnd:\s*(\w+)", status, re.M)
        return int(mask[1], 16) if mask else None
