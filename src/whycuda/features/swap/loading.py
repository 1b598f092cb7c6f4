"""Loads a cuDNN in a child, as a program that carries its libraries in one folder would."""

import os
import sys
from typing import NamedTuple

from whycuda.features.swap.copies import CudnnCopy
from whycuda.features.swap.slots import Slot
from whycuda.host.environ import THIS_OS
from whycuda.host.processes.starting import Unavailable, death_of, run_briefly
from whycuda.knowledge.libraries import parse_name
from whycuda.model.observed.libraries import ALTERED_SEARCH_PATH
from whycuda.observe.probes.children import describe_death
from whycuda.repair.pins.load_order import in_load_order

_ANSWERED = "@whycuda"
# With that mode, Windows searches the DLL's own folder and PATH, as it does for a program.
_SCRIPT = f"""\
import ctypes, sys
load = lambda path: ctypes.CDLL(path, winmode={ALTERED_SEARCH_PATH})
print("{_ANSWERED}", load(sys.argv[1]).cudnnGetVersion(), flush=True)
for part in sys.argv[2:]:
    load(part)
"""
_TIME_LIMIT = 120


class LoadErrors(NamedTuple):
    main: str | None = None
    parts: str | None = None
    """From cuDNN 8 on, the main library loads these only when there is work for them."""


def load_errors(slot: Slot) -> LoadErrors:
    """Load the slot's cuDNN in a child, and return the errors of its main library and parts."""
    if slot.os != THIS_OS:
        return LoadErrors(*[f"a {slot.os.title()} library cannot be loaded here"] * 2)
    copy = CudnnCopy(slot.copy.folder, slot.copy.major)
    if not copy.part("cudnn"):
        return LoadErrors(*["it is not there"] * 2)
    stems = {parse_name(name).stem for name in copy.libraries} - {"cudnn"}
    names = (copy.part(stem) or "" for stem in ("cudnn", *sorted(stems)))
    main, *parts = (os.path.join(copy.folder, name) for name in names)
    variable = "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH"
    folders = os.pathsep.join(filter(None, [copy.folder, os.environ.get(variable)]))
    environ = {**os.environ, variable: folders}
    command = [sys.executable, "-ISc", _SCRIPT, main, *in_load_order(parts)]
    try:
        status, output, _ = run_briefly(command, environ, seconds=_TIME_LIMIT)
    except Unavailable as reason:
        return LoadErrors(str(reason), str(reason))
    if status is None:
        return LoadErrors(*[f"loading did not end in {_TIME_LIMIT} s"] * 2)
    if status == 0:
        return LoadErrors()
    said = [line for line in output.strip().splitlines() if not line.startswith(_ANSWERED)]
    error = said[-1] if said else f"it {describe_death(death_of(status, '', None, '', 0))}"
    return LoadErrors(None if _ANSWERED in output else error, error)
