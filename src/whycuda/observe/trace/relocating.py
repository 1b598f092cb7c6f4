"""Rewrites a trace that was taken in a twin, as if it had been taken in the real place."""

import re
from collections.abc import Mapping
from functools import partial

from whycuda.model.base import with_each_text
from whycuda.model.trace import Trace


def relocated(trace: Trace, real_paths: Mapping[str, str]) -> Trace:
    """Return the trace with each twin's path, wherever it occurs, replaced by the real one."""
    spellings = dict(real_paths)
    for twin, real in real_paths.items():  # as a message quotes a Windows path
        spellings.setdefault(twin.replace("\\", "\\\\"), real.replace("\\", "\\\\"))
    if not spellings:
        return trace
    longest_first = sorted(spellings, key=len, reverse=True)
    pattern = re.compile(rf"(?:{'|'.join(map(re.escape, longest_first))})(?![\w-]|\.\w)")
    return with_each_text(trace, partial(pattern.sub, lambda match: spellings[match[0]]))
