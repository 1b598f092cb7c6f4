"""Fresh compile caches for the jobs: a warm one would hide a broken compiler."""

import contextlib
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from string import Template

from whycuda.host.environ import home_folder
from whycuda.host.files import is_root_in_users_folder, nearest_existing
from whycuda.host.processes.starting import Processes
from whycuda.model.guard import SystemFault
from whycuda.registry.hooks import Hook
from whycuda.registry.known import known_systems

_MOVE_CACHES: Hook[[Mapping[str, str], str], tuple[str, str]]
_MOVE_CACHES = Hook("settings", "move_caches", tuple)


def scratch_for(processes: Processes) -> str | None:
    """Make a folder in which compiled code can be run, until the processes are closed."""
    environ = processes.environ
    usual = (environ.get("TEMP"),) if sys.platform == "win32" else ("/tmp", "/var/tmp", "/dev/shm")
    for place in filter(None, (environ.get("TMPDIR"), *usual, home_folder(environ))):
        if os.path.isabs(place) and os.path.isdir(place) and _is_usable(place):
            with contextlib.suppress(OSError):
                scratch = tempfile.mkdtemp(prefix="whycuda-", dir=place)
                processes.remove_at_end(scratch)
                return scratch
    return None


def cache_variables(environ: Mapping[str, str], folder: str, scratch: str) -> dict[str, str]:
    """Return the variables that move each cache to `scratch`. Paths are relative to `folder`.

    A cache that the user could not use stays, so that the job fails as theirs do.
    """
    home = home_folder(environ)
    variables = {}
    declared = (each for it in known_systems() for each in it.job_variables.caches.items())
    for name, default in (*declared, ("TMPDIR", "")):
        usual = Template(default).safe_substitute(defaultdict(lambda: "~", environ))
        own = environ.get(name) or (home + usual[1:] if usual.startswith("~") else usual)
        if not own or _is_usable(os.path.join(folder, own)):
            variables[name] = scratch
    if sys.platform == "win32":
        variables.pop("TMPDIR", None)  # it would hide a TEMP that a scanner watches
    for known in known_systems() if is_root_in_users_folder(home) else ():
        with contextlib.suppress(SystemFault):
            variables.update(_MOVE_CACHES(known.id, environ, scratch))
    return variables


def _is_usable(folder: str) -> bool:
    folder = nearest_existing(folder)  # the framework would create the rest
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        return False
    if sys.platform == "win32":
        return True
    disk = os.statvfs(folder)
    return not disk.f_flag & os.ST_NOEXEC and (disk.f_bavail > 0 or not disk.f_blocks)
