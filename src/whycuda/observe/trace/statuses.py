"""What a traced process's exit status means. It is a shell's: 128 and the number of a signal."""

import os

from whycuda.host.ntstatus import status_for
from whycuda.model.results.run import SHELLS
from whycuda.model.trace import TracedProcess

NOT_FOUND = REFUSED_BY_LOADER = 127
KILLED = 137
_FROM_SIGILL_TO_SIGSEGV = range(132, 140)


def is_refused(process: TracedProcess) -> bool:
    """Whether the loader ended it, for want of a library or a symbol."""
    is_shell = os.path.basename(process.executable) in SHELLS  # it only passes that status on
    return process.status == REFUSED_BY_LOADER and bool(process.loads) and not is_shell


def has_crashed(process: TracedProcess) -> bool:
    """Whether it died of a fault in native code, and was not ended from outside."""
    status = process.status or 0
    if exception := status_for(status):
        return bool(exception.cause)
    return status in _FROM_SIGILL_TO_SIGSEGV and status != KILLED
