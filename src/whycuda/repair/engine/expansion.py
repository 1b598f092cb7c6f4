"""Expands changes into edits of one folder entry each, without touching the disk.

Folders are emptied and filled entry by entry because a container's overlay file system cannot
rename a folder of its image.
"""

import contextlib
import os
import sys
from collections.abc import Iterable
from typing import NamedTuple

from whycuda.repair.disk import changes, files
from whycuda.repair.disk.bytecode import BYTECODE_FOLDER, bytecode_names
from whycuda.repair.disk.changes import MakeLink, PlaceFile, Remove, StepError, WriteFile
from whycuda.repair.engine.storage.journal import ANYTHING, FOLDER, Content
from whycuda.repair.places import STORE_NAME

NewEntry = WriteFile | PlaceFile | MakeLink | Content
"""The content is `FOLDER`, or `ANYTHING` for a path that programs will fill again."""


class Edit(NamedTuple):
    """A change to one folder entry: whether it displaces an old one, and what takes its place."""

    path: str
    replaces: bool
    new: NewEntry | None


def expand(wanted: Iterable[changes.FileChange], own_folders: tuple[str, ...]) -> list[Edit]:
    """Return the edits. No link out of `own_folders` is followed: its target may be shared."""
    tree = _PlannedTree(own_folders)
    for change in wanted:
        tree.apply(change)
    return tree.edits


class _PlannedTree:
    """The files as they will be after the edits so far."""

    def __init__(self, own_folders: tuple[str, ...]) -> None:
        self.edits: list[Edit] = []
        self._own_folders = own_folders
        self._new: dict[str, NewEntry] = {}
        self._gone: set[str] = set()
        self._listings: dict[str, dict[str, str]] = {}
        """For each folder, its names under a spelling that ignores case where the system does."""
        self._known_folders: set[str] = set()
        """Paths with no link in them, which spare each of many files a walk from the top."""

    def apply(self, change: changes.FileChange) -> None:
        folder, name = os.path.split(change.path)
        if not os.path.isabs(folder) or name in ("", ".", ".."):
            raise StepError(f"{change.path} is not the full path of a file")
        if isinstance(change, changes.EnsureFolder):
            if os.path.lexists(change.path) and not os.path.isdir(change.path):
                raise StepError(f"{change.path} is a file, and cannot be made a folder")
            self._enter(change.path, create=True)
            return
        removing = isinstance(change, Remove | changes.RemoveIfEmpty)
        will_be_filled = isinstance(change, Remove) and change.regenerated
        real_folder = self._enter(folder, create=will_be_filled or not removing)
        if real_folder is None:
            return
        path = self._entry(real_folder, name)
        if name.endswith(".py"):
            self._remove_bytecode(real_folder, name)
        if isinstance(change, changes.RemoveIfEmpty):
            self._remove_if_empty(path)
        elif isinstance(change, Remove):
            self._remove(path)
            if change.regenerated:
                self.edits.append(Edit(path, False, ANYTHING))
        else:
            if self._is_folder(path):
                self._remove(path)
            self._edit(path, change)

    def _listing(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            self._listings[folder] = {os.path.normcase(name): name for name in os.listdir(folder)}
        return self._listings[folder]

    def _entry(self, folder: str, name: str) -> str:
        """Return the entry's path. On Windows it is spelt as on disk, so that it has only one."""
        if sys.platform == "win32":
            with contextlib.suppress(PermissionError):
                listed = self._listing(folder).get(os.path.normcase(name))
                name = listed or self._unlisted(folder, name)
        return os.path.join(folder, name)

    def _unlisted(self, folder: str, name: str) -> str:
        """Return the spelling of a name that no listing shows, as `PROGRA~1`, or on a share."""
        path = os.path.join(folder, name)
        if folder in self._new or os.path.normcase(path) in self._gone or not os.path.lexists(path):
            return name
        if "~" in name and not files.is_link(path):
            name = os.path.basename(os.path.realpath(path))
        if os.path.normcase(os.path.join(folder, name)) not in self._gone:
            self._listing(folder)[os.path.normcase(name)] = name
        return name

    def _exists(self, path: str) -> bool:
        folder, name = os.path.split(path)
        if folder in self._listings:
            return os.path.normcase(name) in self._listings[folder]
        return os.path.lexists(path)

    def _is_folder(self, path: str) -> bool:
        if path in self._new:
            return self._new[path] == FOLDER
        return self._exists(path) and files.is_folder(path)

    def _is_own(self, path: str) -> bool:
        return any(files.is_inside(path, folder) for folder in self._own_folders)

    def _edit(self, path: str, new: NewEntry | None) -> None:
        folder, name = os.path.split(path)
        self.edits.append(Edit(path, self._exists(path), new))
        self._new.pop(path, None)
        self._known_folders.discard(path)
        if new is None:
            self._gone.add(os.path.normcase(path))
            self._listing(folder).pop(os.path.normcase(name), None)
            return
        self._listing(folder)[os.path.normcase(name)] = name
        self._new[path] = new
        if new == FOLDER:
            self._listings[path] = {}

    def _enter(self, folder: str, *, create: bool) -> str | None:
        """Return the folder's path with no link in it, or None if there is no such folder."""
        parent, name = os.path.split(folder)
        if parent == folder:
            return os.path.realpath(folder)  # a drive's letter may stand for a share or a folder
        if folder in self._known_folders:
            return folder
        real_parent = self._enter(parent, create=create)
        if real_parent is None:
            return None
        if name in (".", ".."):
            return os.path.normpath(os.path.join(real_parent, name))
        path = self._entry(real_parent, name)
        if self._is_folder(path):
            self._known_folders.add(path)
            return path
        if destination := self._linked_folder(path):
            if self._is_own(destination) or not self._is_own(real_parent):
                return self._enter(destination, create=create)
            self._unshare(path, destination)
            return path
        if create:
            self._edit(path, FOLDER)
        return path if create else None

    def _linked_folder(self, path: str) -> str | None:
        new = self._new.get(path)
        if isinstance(new, MakeLink):
            path = os.path.join(os.path.dirname(path), new.points_to)
        elif new is not None or not self._exists(path):
            return None
        return os.path.realpath(path) if os.path.isdir(path) else None

    def _unshare(self, link: str, destination: str) -> None:
        """Put a folder of links, whose entries can be changed, in place of a linked folder."""
        self._edit(link, FOLDER)
        for name in sorted(os.listdir(destination)):
            path = os.path.join(link, name)
            self._edit(path, MakeLink(path, os.path.join(destination, name)))

    def _remove(self, path: str) -> None:
        if os.path.basename(path) == STORE_NAME or path in self._own_folders:
            raise StepError(f"{path} holds backups, and cannot be moved")
        if self._is_folder(path):
            for name in sorted(self._listing(path).values()):
                self._remove(os.path.join(path, name))
        if self._exists(path):
            self._edit(path, None)

    def _remove_if_empty(self, path: str) -> None:
        if self._is_folder(path) and not self._listing(path):
            self._remove(path)

    def _remove_bytecode(self, folder: str, source_name: str) -> None:
        self._remove(self._entry(folder, source_name + "c"))
        cache = self._enter(os.path.join(folder, BYTECODE_FOLDER), create=False)
        if cache and (names := bytecode_names(source_name, self._listing(cache).values())):
            for name in names:
                self._remove(os.path.join(cache, name))
            self._remove_if_empty(cache)
