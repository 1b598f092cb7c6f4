"""Decides which path the kernel is given for an entry, and copies what is about to change."""

import errno
import os
import stat
import sys

assert sys.platform == "linux"

from whycuda.experiment.isolation.landlock.paths import PathEntry, Paths
from whycuda.experiment.isolation.landlock.stand_ins import StandIns
from whycuda.experiment.isolation.linux.kernel import failure, is_kernel_path

_LARGEST_COPY = 2 << 30
_EXCLUSIVE = os.O_CREAT | os.O_EXCL


class Copies:
    """Each method raises the `OSError` that the real disk would have answered with."""

    def __init__(self, stand_ins: StandIns, paths: Paths, own_folders: list[str]) -> None:
        self._stand_ins, self._paths = stand_ins, paths
        self._own = tuple(f"{folder}/" for folder in own_folders)

    def is_own(self, path: str) -> bool:
        """Whether the trial may change what is at the path."""
        return f"{path}/".startswith(self._own)

    def for_reading(self, entry: PathEntry) -> str:
        return self._stand_ins.of.get(entry.actual, entry.actual)

    def for_running(self, entry: PathEntry) -> str:
        """A program finds its files from where it lies, so one that was placed is copied there."""
        is_elsewhere = entry.actual != os.path.join(entry.folder, entry.name)
        if is_elsewhere and not self.is_own(entry.actual) and os.path.isfile(entry.actual):
            return self._copy(entry)
        return entry.actual

    def for_opening(self, entry: PathEntry, flags: int) -> str:
        actual = entry.actual
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            return self._writable_folder(actual)
        if flags & os.O_CREAT and not os.path.lexists(actual):
            return self.for_creating(entry)
        if not flags & (os.O_ACCMODE | os.O_TRUNC) or flags & _EXCLUSIVE == _EXCLUSIVE:
            return self.for_reading(entry)
        if actual.startswith("/proc/sys"):
            raise failure(errno.EROFS)
        if self.is_own(actual) or is_kernel_path(actual):
            return actual
        if not stat.S_ISREG(os.lstat(actual).st_mode):  # the kernel or Landlock refuses
            return actual
        _refuse_unless(os.access(actual, os.W_OK), actual)
        return self._copy(entry, is_emptied=bool(flags & os.O_TRUNC))

    def for_creating(self, entry: PathEntry) -> str:
        if os.path.lexists(entry.actual):
            return entry.actual
        return f"{self._writable_folder(entry.folder)}/{entry.name}"

    def for_removing(self, entry: PathEntry) -> str:
        """Return the entry's own place, from which it can be removed, renamed or replaced."""
        if entry.name in (".", ".."):
            raise failure(errno.EINVAL)
        is_folder = stat.S_ISDIR(os.lstat(entry.actual).st_mode)
        place = f"{self._writable_folder(entry.folder)}/{entry.name}"
        if is_folder and os.path.islink(place):
            self._stand_ins.replace_marker(place, entry.actual)
        return place

    def for_replacing(self, entry: PathEntry) -> str:
        is_there = os.path.lexists(entry.actual)
        return self.for_removing(entry) if is_there else self.for_creating(entry)

    def for_changing(self, entry: PathEntry) -> str:
        """Return the entry's copy, whose mode, times or length may change, if it can have one."""
        actual = entry.actual
        status = os.lstat(actual)
        if self.is_own(actual) or is_kernel_path(actual):
            return actual
        _refuse_unless(status.st_uid == os.geteuid() or os.access(actual, os.W_OK), actual)
        if stat.S_ISDIR(status.st_mode):
            return self._stand_in(actual)
        return self._copy(entry) if stat.S_ISREG(status.st_mode) else actual

    def _writable_folder(self, folder: str) -> str:
        if self.is_own(folder) or is_kernel_path(folder):
            return folder
        _refuse_unless(os.access(folder, os.W_OK), folder)
        return self._stand_in(folder)

    def _stand_in(self, folder: str) -> str:
        if folder not in self._stand_ins.of:
            self._paths.forget()
        return self._stand_ins.make(folder)

    def _copy(self, entry: PathEntry, *, is_emptied: bool = False) -> str:
        """Put a copy of a real file in place of its marker."""
        import shutil

        if not is_emptied and os.path.getsize(entry.actual) > _LARGEST_COPY:
            raise failure(errno.EFBIG)
        folder = entry.folder if self.is_own(entry.folder) else self._stand_in(entry.folder)
        draft, place = f"{folder}/.whycuda-copy", f"{folder}/{entry.name}"
        shutil.copyfile(os.devnull if is_emptied else entry.actual, draft)
        shutil.copystat(entry.actual, draft)
        os.replace(draft, place)
        self._paths.forget()
        return place


def _refuse_unless(is_allowed: bool, real: str) -> None:
    if os.statvfs(real).f_flag & os.ST_RDONLY:
        raise failure(errno.EROFS)
    if not is_allowed:
        raise failure(errno.EACCES)
