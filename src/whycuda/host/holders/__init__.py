"""Which running processes hold a file: open, loaded as a library, or locked."""

import os
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from itertools import takewhile

from whycuda.host.shell.python_words import is_python, main_of
from whycuda.model.lists import grouped
from whycuda.model.observed.caches import FileHolder

if sys.platform == "win32":
    from whycuda.host.holders.windows import program_of, users_of
else:
    from whycuda.host.holders.linux import program_of, users_of

__all__ = ["holder_with_pid", "holders_of", "program_of", "running_holder"]

_SCRIPT = re.compile(r"[\w .()+-]+\.(?:pyw?|jl|js|sh)", re.I)


def holders_of(
    paths: Collection[str], *, loaded_only: bool = False
) -> dict[str, tuple[FileHolder, ...]]:
    """Return, for each path that is held, the processes seen to hold it, this one included.

    `loaded_only` spares the search of open files, which is the slow part. A hard-linked twin
    under another path does not count as loaded.
    """
    real = {path: os.path.normcase(os.path.realpath(path)) for path in paths if "\0" not in path}
    existing = set(filter(os.path.exists, real.values()))
    users = set(users_of(existing, loaded_only) if existing else ())
    pids, named = grouped(users), {pid: holder_with_pid(pid) for pid in {it for _, it in users}}
    return {
        given: tuple(named[pid] for pid in sorted(pids[path]))
        for given, path in real.items()
        if path in pids
    }


def holder_with_pid(pid: int) -> FileHolder:
    return FileHolder(pid=pid, name=_name(pid))


def running_holder(pid: int, started_by: float) -> FileHolder | None:
    """Return the process if it still runs. One that started later only has the same number."""
    import psutil

    try:
        process = psutil.Process(pid)
        if process.create_time() > started_by or process.status() == psutil.STATUS_ZOMBIE:
            return None
    except psutil.NoSuchProcess:
        return None
    except (psutil.Error, OSError):
        pass  # another user's
    return holder_with_pid(pid)


def _name(pid: int) -> str | None:
    """Return a process's program, with its script. Other arguments may be secrets, and stay out."""
    name = program_of(pid)
    if name:
        import psutil

        with suppress(psutil.Error, OSError):
            words = psutil.Process(pid).cmdline()[1:]
            if is_python(name):
                main = main_of(words)
                if main.kind == "module":
                    return f"{name} -m {main.value}"
                words = [main.value] if main.kind == "script" else []
            # Behind another program's `-c` or `-m` there may be code.
            before_code = takewhile(lambda it: it not in ("-c", "-m"), words[:5])
            if script := next(filter(_SCRIPT.fullmatch, map(os.path.basename, before_code)), None):
                return f"{name} {script}"
    return name
