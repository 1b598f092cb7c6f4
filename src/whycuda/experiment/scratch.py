"""Private folders that are gone afterwards, however whycuda ends."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator

from whycuda.host.environ import home_folder
from whycuda.host.files import nearest_existing
from whycuda.host.processes.groups import start_guard
from whycuda.model.base import WhycudaError
from whycuda.model.observed.target import Target
from whycuda.repair.disk import files
from whycuda.repair.places import root_of

_LITTLE_ROOM = 100 << 20
_AMPLE_ROOM = 20 << 30
"""Enough for two releases of a framework, with their libraries."""


def scratch_folder() -> contextlib.AbstractContextManager[str]:
    """Return a folder for small files, in the first usual place that works."""
    return guarded_folder(
        sorted(_usual_places(), key=lambda place: free_room(place) < _LITTLE_ROOM)
    )


def scratch_beside(target: Target | None) -> contextlib.AbstractContextManager[str]:
    """Return a folder for downloads and trials: one whose files can run, with room to spare.

    It is on the environment's file system if possible, since hard links reach no further.
    """
    places, device = _usual_places(), None
    if target and target.kind == "python":
        root = os.path.realpath(root_of(target))
        places = [place for place in places if not files.is_inside(place, root)]
        places.append(os.path.dirname(root))
        device = _device(root)

    def drawbacks(place: str) -> tuple[bool, bool, bool, int]:
        room = min(free_room(place), _AMPLE_ROOM)
        return room < _LITTLE_ROOM, is_noexec(place), _device(place) != device, -(room >> 30)

    return guarded_folder(sorted(places, key=drawbacks))


@contextlib.contextmanager
def guarded_folder(places: Iterable[str]) -> Iterator[str]:
    """Yield a new folder in the first place that takes one. A guard removes it after a kill."""
    with contextlib.ExitStack() as stack:
        guard, reason = None, "there is no temporary folder"
        with contextlib.suppress(OSError):  # without a guard, only a kill leaves the folder
            guard = stack.enter_context(start_guard()).stdin
        for place in places:
            folder = os.path.join(place, f".whycuda-{os.urandom(5).hex()}")
            with contextlib.suppress(OSError):
                if guard:
                    guard.write(f"={os.fsencode(folder).hex()}\n".encode())
            try:
                os.mkdir(folder, 0o700)
            except OSError as error:
                reason = files.describe_error(error)
                continue
            stack.callback(discard_if_possible, folder)
            yield folder
            return
    raise WhycudaError(f"cannot make a scratch folder ({reason}): set TMPDIR to one with room")


def discard_if_possible(folder: str) -> None:
    """Delete a scratch folder. What a dying process still holds is left to the guard."""
    with contextlib.suppress(OSError):
        files.discard(folder)


def is_noexec(folder: str) -> bool:
    """Whether the folder is on a mount that runs no program and loads no library."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return bool(os.statvfs(folder).f_flag & os.ST_NOEXEC)
    return False


def _usual_places() -> list[str]:
    """Return the existing folders that are meant for passing files, then the last resorts."""
    home = home_folder(os.environ)
    places = [os.environ.get(name) for name in ("TMPDIR", "TEMP", "TMP")]
    if sys.platform == "win32":
        places += [os.environ.get("LOCALAPPDATA"), home, os.curdir]
    else:
        places += ["/tmp", "/var/tmp", os.path.join(home, ".cache"), home, os.curdir, "/dev/shm"]
    found = []
    for place in filter(None, places):
        with contextlib.suppress(OSError):  # the working folder may have been removed
            found.append(os.path.realpath(place))
    return list(filter(os.path.isdir, dict.fromkeys(found)))


def free_room(folder: str) -> int:
    """Return the free bytes of the disk on which a folder is, or would be."""
    try:
        return shutil.disk_usage(nearest_existing(folder)).free
    except OSError:
        return 0


def _device(folder: str) -> int | None:
    try:
        return os.stat(folder).st_dev
    except OSError:
        return None
