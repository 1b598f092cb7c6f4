"""Gives a stopped system call the paths at which the trial's view of its files lies."""

import os
import sys

assert sys.platform == "linux"

from whycuda.experiment.isolation.landlock.copies import Copies
from whycuda.experiment.isolation.landlock.paths import PathEntry, Paths
from whycuda.experiment.isolation.landlock.stand_ins import StandIns
from whycuda.experiment.isolation.landlock.system_calls import SystemCall, number_of
from whycuda.experiment.isolation.landlock.tracing import StoppedCall
from whycuda.experiment.isolation.linux import kernel

_NO_FOLLOW, _FOLLOW = 0x100, 0x400
_WRITING = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
_EXCLUSIVE = os.O_CREAT | os.O_EXCL
_AS_CREAT = os.O_CREAT | os.O_WRONLY | os.O_TRUNC
_LENGTH_AT, _TYPE_AT, _LINK_TYPE, _UNKNOWN_TYPE = 16, 18, 10, 0
"""Of a `linux_dirent64`."""


class FileCalls:
    def __init__(self, stand_ins: StandIns, own_folders: list[str]) -> None:
        self._stand_ins = stand_ins
        self.paths = Paths(stand_ins)
        self.copies = Copies(stand_ins, self.paths, own_folders)

    def handle(self, stopped: StoppedCall, call: SystemCall) -> None:
        action, index = call.action, call.argument
        flags = stopped.argument(call.flags) if call.flags else _AS_CREAT * (action == "open")
        only_reads = action in ("read", "examine", "run", "list") or (
            action == "open" and not flags & _WRITING
        )
        if only_reads and not self._stand_ins.of:
            return
        if index is None or not (path := stopped.path(index)):
            self._handle_open_file(stopped, call)
            return
        follows = _follows(call, flags) or (only_reads and path.endswith("/"))
        entry = self._find(stopped, call, index, path, follows)
        if action in ("rename", "link"):
            self._handle_pair(stopped, call, index, entry, flags)
            return
        place = self._place(call, entry, flags)
        if action == "change" and not self._may_change(place):
            stopped.answer(0)
        elif entry.is_moved or place != entry.actual:
            slash = "/" if path.endswith("/") else ""
            stopped.point_at(index, os.fsencode(f"{place}{slash}\0"))
        if action in ("create", "remove"):
            stopped.at_end = lambda _: self.paths.forget()

    def _find(
        self, stopped: StoppedCall, call: SystemCall, index: int, path: str, follows: bool
    ) -> PathEntry:
        base = "/" if path.startswith("/") else stopped.open_file(index - 1 if call.at else None)
        return self.paths.find(stopped.thread, base, path, follows)

    def _place(self, call: SystemCall, entry: PathEntry, flags: int) -> str:
        match call.action:
            case "read":
                return self.copies.for_reading(entry)
            case "open":
                return self.copies.for_opening(entry, flags)
            case "run":
                return self.copies.for_running(entry)
            case "create":
                return self.copies.for_creating(entry)
            case "remove":
                return self.copies.for_removing(entry)
            case "change":
                return self.copies.for_changing(entry)
        return entry.actual

    def _may_change(self, place: str) -> bool:
        """Whether a mode or a time may really change. Landlock guards neither."""
        return self.copies.is_own(place) or place.startswith("/proc/")

    def _handle_open_file(self, stopped: StoppedCall, call: SystemCall) -> None:
        if call.action == "list" and self.copies.is_own(stopped.open_file(0)):
            address = stopped.argument(1)
            stopped.at_end = lambda size: _hide_markers(stopped, address, size)
        changes_it = call.action == "change" and (call.argument is None or call.at)
        if changes_it and not self._may_change(stopped.open_file(0)):
            stopped.answer(0)

    def _handle_pair(
        self, stopped: StoppedCall, call: SystemCall, index: int, old: PathEntry, flags: int
    ) -> None:
        """Rename or link. Before Linux 5.19 Landlock lets no trial do so between two folders."""
        second = index + 1 + call.at
        new = self._find(stopped, call, second, stopped.path(second), False)
        try:
            if call.action == "rename":
                source, place = self.copies.for_removing(old), self.copies.for_replacing(new)
            else:
                source, place = self.copies.for_changing(old), self.copies.for_creating(new)
            if not (self.copies.is_own(source) and self.copies.is_own(place)):
                stopped.point_at(second, os.fsencode(f"{place}\0"))
                return
            if call.action == "rename":
                kernel.call("syscall", number_of("renameat2"), 0, source, 0, place, flags)
            else:
                os.link(source, place, follow_symlinks=False)
            stopped.answer(0)
        finally:
            self.paths.forget()


def _follows(call: SystemCall, flags: int) -> bool:
    if call.action == "open":
        return not flags & os.O_NOFOLLOW and flags & _EXCLUSIVE != _EXCLUSIVE
    return not flags & _NO_FOLLOW if call.follows else bool(flags & _FOLLOW)


def _hide_markers(stopped: StoppedCall, address: int, size: int) -> None:
    """Call the type of each link in a listing unknown, so that the program asks for it."""
    if size > 0:
        listing, start = bytearray(stopped.read(address, size)), 0
        while start < size:
            if listing[start + _TYPE_AT] == _LINK_TYPE:
                listing[start + _TYPE_AT] = _UNKNOWN_TYPE
            start += int.from_bytes(listing[start + _LENGTH_AT : start + _TYPE_AT], sys.byteorder)
        stopped.write(address, bytes(listing))
