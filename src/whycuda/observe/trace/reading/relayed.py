"""Finds the exception of a Python that survives it, and leaves the failing to its parent.

So does a notebook's kernel: only its words reach the program that runs the notebook.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whycuda.logs.cleaning.prefixes import without_colours
from whycuda.model.trace import TracedProcess
from whycuda.observe.trace.blame import is_shown, is_users_frame
from whycuda.observe.trace.reading.lacking import with_what_lacks
from whycuda.observe.trace.reading.notes import Noted


def with_relayed_errors(
    processes: Sequence[TracedProcess], notes: Sequence[Noted]
) -> Iterator[TracedProcess]:
    """Yield the processes, each with the exception of its own that its parent has quoted."""
    printed = {it.pid: it.printed for it in notes if not it.is_fork}
    quotes = {
        it.pid: without_colours(it.errors[0].message)
        for it in processes
        if it.errors and not any(map(is_users_frame, it.errors[0].frames))
    }
    for process in processes:
        quote = "" if process.errors else quotes.get(process.parent or 0, "")
        chains = (it for it in printed.get(process.pid, [])[::-1] if it and is_shown(it[0], quote))
        errors = tuple(with_what_lacks(it, process.imports) for it in next(chains, ()))
        yield replace(process, errors=errors) if errors else process
