"""Gives a process the exception of its worker, where it has only that exception's text.

A pool or a data loader catches an error in a worker, and raises a copy in the main process. The
copy has lost its frames and the name that was lacking, and often has the same words for any error.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from whycuda.model.trace import RaisedError, TracedProcess
from whycuda.observe.trace.reading.lacking import with_what_lacks
from whycuda.observe.trace.reading.processes import Joined


def with_workers_error(process: TracedProcess, joined: Sequence[Joined]) -> TracedProcess:
    """Return the process as if it had made the worker's failing call itself."""
    chains = [
        (worker, chain)
        for worker, noted, _ in (joined if process.errors else ())
        if noted and worker.pid != process.pid and not noted.errors
        for chain in noted.printed
        if chain
    ]
    for at, error in enumerate(process.errors):
        for worker, chain in chains:
            if _quotes(error, chain[0]):
                # Python's own pools put the text into a cause that was never raised.
                return _joined_at(process, at if error.frames else max(at - 1, 0), worker, chain)
    return process


def _quotes(error: RaisedError, other: RaisedError) -> bool:
    """Whether an exception's message holds the traceback of another."""
    lines = [f'{it.file}", line {it.line},' for it in other.frames[-1:]]
    words = other.message.strip().partition("\n")[0]
    return any(it in error.message for it in lines) and words in error.message


def _joined_at(
    process: TracedProcess, at: int, worker: TracedProcess, chain: Sequence[RaisedError]
) -> TracedProcess:
    """Return the process with the worker's exceptions in place of its own from `at` on."""
    imported = {it.module for it in process.imports}
    imports = (*process.imports, *(it for it in worker.imports if it.module not in imported))
    first, *causes = (with_what_lacks(it, imports) for it in chain)
    first = replace(first, frames=process.errors[at].frames + first.frames)
    return replace(process, errors=(*process.errors[:at], first, *causes), imports=imports)
