"""Resolves a trial's paths as the kernel would, but through the stand-ins."""

import errno
import os
import sys
from typing import NamedTuple

assert sys.platform == "linux"

from whycuda.experiment.isolation.landlock.stand_ins import StandIns
from whycuda.experiment.isolation.linux.kernel import failure

_MOST_LINKS = 40
_MOST_REMEMBERED = 100_000


class PathEntry(NamedTuple):
    folder: str
    """Real, or made by the trial. Never a stand-in."""
    name: str
    actual: str
    """Where its file or folder is, or would be. Never a stand-in, nor a marker."""
    is_moved: bool
    """Whether the kernel, given the path as it is, might come to something else."""


class Paths:
    def __init__(self, stand_ins: StandIns) -> None:
        self._stand_ins = stand_ins
        self._known: dict[tuple[str, str, bool], PathEntry] = {}

    def forget(self) -> None:
        """Drop what is remembered, since an entry has changed."""
        self._known.clear()

    def find(self, thread: int, base: str, path: str, follows: bool, links: int = 0) -> PathEntry:
        """Return the entry that a thread names from a folder. It `follows` a last link or not."""
        key = ("/" if path.startswith("/") else base, path, follows)
        if not (entry := self._known.get(key)):
            entry = self._find(thread, *key, links)
            if len(self._known) > _MOST_REMEMBERED:
                self.forget()
            # What lies in these differs from thread to thread, and from moment to moment.
            if not path.startswith(("/proc", "/dev")) and not key[0].startswith("/proc"):
                self._known[key] = entry
        return entry

    def _find(self, thread: int, base: str, path: str, follows: bool, links: int) -> PathEntry:
        reals = self._stand_ins.reals
        head, _, name = path.rstrip("/").rpartition("/")
        if head:
            folder, is_moved = self.find(thread, base, head, True, links)[2:]
        else:
            folder, is_moved = reals.get(base, base), base in reals
        if name in ("", "."):
            return PathEntry(folder, ".", folder, is_moved)
        actual = plain = f"/{name}" if folder == "/" else f"{folder}/{name}"
        if name == "..":
            actual = os.path.dirname(folder) if os.path.isdir(folder) else plain
        else:
            if stand_in := self._stand_ins.of.get(folder):
                actual = f"{stand_in}/{name}"
            link = _link_text(actual, thread)
            if link and (real := self._stand_ins.marked_path(link)):
                actual, link = real, _link_text(real, thread)
            is_moved = is_moved or actual != plain
            if link and follows:
                if links > _MOST_LINKS:
                    raise failure(errno.ELOOP)
                entry = self.find(thread, folder, link, True, links + 1)
                return entry._replace(is_moved=True) if is_moved else entry
        return PathEntry(folder, name, reals.get(actual, actual), is_moved or actual in reals)


def _link_text(path: str, thread: int) -> str | None:
    """Return where a link leads. None for what is no link, or leads to a pipe or a deleted file."""
    try:
        text = os.readlink(path)
    except OSError:
        return None
    if not path.startswith("/proc/"):
        return text
    if path in ("/proc/self", "/proc/thread-self"):
        return str(thread)
    return text if os.path.lexists(os.path.join(os.path.dirname(path), text)) else None
