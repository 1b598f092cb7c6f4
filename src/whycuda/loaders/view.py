"""The files that a loader sees: the real ones, or those with a proposed change laid over them."""

import errno
import fnmatch
import itertools
import os
import stat
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from whycuda.binaries.elf import Elf, read_elf
from whycuda.binaries.errors import BadBinary
from whycuda.binaries.pe import Pe, read_pe
from whycuda.host.text import decode

MAX_TEXT = 64 << 20
_MAX_UNSIZED = 8 << 20
MAX_SETTINGS = 256 << 10
_ON_WINDOWS = os.name == "nt"

Read = TypeVar("Read", Elf, Pe)


class FileView:
    """The real files. It remembers what it has read, so make a new one after they have changed."""

    def __init__(self) -> None:
        self.denied: set[str] = set()
        """The files and folders that were asked for, and that this user may not read."""
        self.oversized: set[str] = set()
        """The files of settings that were too large to read."""
        self._listings: dict[str, frozenset[str] | None] = {}
        self._real_folders: dict[str, str] = {}
        self._spellings: dict[str, dict[str, str]] = {}
        self._binaries: dict[tuple[object, ...], Any] = {}

    def on_disk(self, path: str) -> str:
        """Return the name by which this process can open the file."""
        return path

    def listing(self, folder: str) -> frozenset[str] | None:
        """Return a folder's names, or None if it may not be listed. Its files may still open."""
        if folder not in self._listings:
            self._listings[folder] = self._list(folder)
        return self._listings[folder]

    def _list(self, folder: str) -> frozenset[str] | None:
        try:
            return frozenset(os.listdir(self.on_disk(folder)))
        except PermissionError:
            if _ON_WINDOWS or not os.access(self.on_disk(folder), os.X_OK):
                self.denied.add(folder)
            return None
        except (OSError, ValueError):
            return frozenset()

    def names(self, folder: str) -> list[str]:
        return sorted(self.listing(folder) or ())

    def find_all(self, folders: Iterable[str], *patterns: str) -> list[str]:
        """Return the paths that match a pattern such as `lib*/gcc`, one folder after another."""
        paths = []
        for folder, pattern in itertools.product(folders, patterns):
            found = [folder.replace("/", os.sep)]
            for part in pattern.split("/"):
                matching = ((it, _matching(self.listing(it) or (), part)) for it in found)
                found = [os.path.join(parent, name) for parent, names in matching for name in names]
            paths += found
        return paths

    def has_entry(self, path: str) -> bool:
        """Whether a folder has this entry, even as a dangling link."""
        folder, name = os.path.split(path)
        if _ON_WINDOWS:
            return self.find(folder or ".", name) is not None
        listing = self.listing(folder or ".")
        return os.path.lexists(self.on_disk(path)) if listing is None else name in listing

    def find(self, folder: str, name: str) -> str | None:
        """Return the path of a folder's entry as it is spelt there, whatever the case of `name`."""
        listing, path = self.listing(folder), os.path.join(folder, name)
        # A listing does not show the short names, such as PROGRA~1, that Windows also answers to.
        if listing is None or (_ON_WINDOWS and "~" in name):
            return path if os.path.lexists(self.on_disk(path)) else None
        if name in listing:
            return path
        if folder not in self._spellings:
            self._spellings[folder] = {entry.lower(): entry for entry in sorted(listing)}
        spelt = self._spellings[folder].get(name.lower())
        return spelt and os.path.join(folder, spelt)

    def status(self, path: str) -> os.stat_result | None:
        try:
            return os.stat(self.on_disk(path))
        except (OSError, ValueError):
            return None

    def size(self, path: str) -> int | None:
        return status.st_size if (status := self.status(path)) else None

    def is_writable(self, path: str) -> bool:
        return bool(self.status(path)) and os.access(self.on_disk(path), os.W_OK)

    def is_file(self, path: str) -> bool:
        status = self.status(path)
        return status is not None and stat.S_ISREG(status.st_mode)

    def is_folder(self, path: str) -> bool:
        status = self.status(path)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def real_folder(self, folder: str) -> str:
        if folder not in self._real_folders:
            # No folder has a NUL in its name, but a damaged list of files may name one.
            self._real_folders[folder] = folder if "\0" in folder else os.path.realpath(folder)
        return self._real_folders[folder]

    def tidy(self, path: str) -> str:
        """Return a path without `..`, which does not cancel as text where a folder is a link."""
        folder, name = os.path.split(path)
        plain = os.path.normpath(folder)
        if plain != folder and self.real_folder(plain) != self.real_folder(folder):
            plain = self.real_folder(folder)
        return os.path.join(plain, name)

    def entry_key(self, path: str) -> str:
        """Return one spelling for all paths to a folder's entry. A final link is not followed."""
        folder, name = os.path.split(path)
        return os.path.normcase(os.path.join(self.real_folder(folder), name))

    def real_path(self, path: str) -> str:
        folder, name = os.path.split(self.on_disk(path))
        path = os.path.join(self.real_folder(folder), name)
        return os.path.realpath(path) if os.path.islink(path) else path

    def read_bytes(self, path: str, limit: int = MAX_TEXT) -> bytes:
        """Return a file's bytes, or none for what is missing, unreadable or not a plain file."""
        if not self.is_file(path):
            return b""
        try:
            with open(self.on_disk(path), "rb") as file:
                # A read reserves all the memory that it asks for, and /proc gives no sizes.
                size = os.fstat(file.fileno()).st_size or _MAX_UNSIZED
                return file.read(min(size, limit))
        except OSError as error:
            self.denied |= {path} if isinstance(error, PermissionError) else set()
            return b""

    def read_settings(self, path: str) -> bytes:
        """Return the bytes of a file that people edit, or none if it is far too large for that."""
        data = self.read_bytes(path)
        if len(data) > MAX_SETTINGS:
            self.oversized.add(path)
            return b""
        return data

    def read_text(self, path: str) -> str:
        return decode(self.read_bytes(path))

    def read_lines(self, path: str, encoding: str = "utf-8") -> list[str]:
        """Return the lines of a file that people edit. `encoding` is for one that shows none."""
        return decode(self.read_settings(path), encoding).splitlines()

    def elf(self, path: str) -> Elf | BadBinary:
        return self._read_once(path, read_elf)

    def pe(self, path: str) -> Pe | BadBinary:
        return self._read_once(path, read_pe)

    def binary(self, path: str) -> Elf | Pe | BadBinary:
        elf = self.elf(path)
        is_other = isinstance(elf, BadBinary) and elf.problem == "not-a-library" and not elf.bits
        return self.pe(path) if is_other else elf

    def native(self, path: str) -> Elf | Pe | BadBinary:
        """Read a file in this system's own format, ELF or PE."""
        return self.pe(path) if _ON_WINDOWS else self.elf(path)

    def _read_once(self, path: str, read: Callable[[str], Read]) -> Read | BadBinary:
        """Read a binary, and return the same object by whichever name it is reached."""
        try:
            status = os.stat(self.on_disk(path))
        except PermissionError:
            return BadBinary("unreadable")
        except OSError as error:
            return BadBinary("link-loop" if error.errno == errno.ELOOP else "dangling-link")
        except ValueError:  # a name from a configuration file may hold a NUL
            return BadBinary("dangling-link")
        # Some network drives number no files.
        identity = (read, status.st_dev, status.st_ino or os.path.normcase(self.real_path(path)))
        if identity not in self._binaries:
            try:
                self._binaries[identity] = read(self.on_disk(path))
            except BadBinary as problem:
                self._binaries[identity] = problem
        file: Read | BadBinary = self._binaries[identity]
        return file


def _matching(names: Collection[str], pattern: str) -> list[str]:
    """Return the names that match, sorted. Most parts of a path need no pattern compiled."""
    if _ON_WINDOWS or any(mark in pattern for mark in "*?["):
        return sorted(fnmatch.filter(names, pattern)) if names else []
    return [pattern] if pattern in names else []


class Overlay(FileView):
    """The files as they would be after writing some text files, linking and removing."""

    def __init__(
        self,
        written: Mapping[str, bytes] | None = None,
        links: Mapping[str, str] | None = None,
        removed: Collection[str] = (),
    ) -> None:
        super().__init__()
        self._new_paths = [*(written or ()), *(links or ())]
        self._written = {self.entry_key(path): data for path, data in (written or {}).items()}
        self._links = {self.entry_key(path): to for path, to in (links or {}).items()}
        self._removed = {self.entry_key(path) for path in removed}

    def on_disk(self, path: str) -> str:
        key = self.entry_key(path)
        if key in self._links:
            return os.path.join(os.path.dirname(key), self._links[key])
        if any(key == gone or key.startswith(gone + os.sep) for gone in self._removed):
            return os.path.join(os.devnull, "removed")
        return path

    def _list(self, folder: str) -> frozenset[str] | None:
        listing = super()._list(folder)
        if listing is None:
            return None
        real = os.path.normcase(self.real_folder(folder))
        gone = {os.path.basename(key) for key in self._removed if os.path.dirname(key) == real}
        new = (path for path in self._new_paths if os.path.dirname(self.entry_key(path)) == real)
        kept = (name for name in listing if os.path.normcase(name) not in gone)
        spelt = {os.path.normcase(name): name for name in (*map(os.path.basename, new), *kept)}
        return frozenset(spelt.values())

    def is_file(self, path: str) -> bool:
        return self.entry_key(path) in self._written or super().is_file(path)

    def read_bytes(self, path: str, limit: int = MAX_TEXT) -> bytes:
        written = self._written.get(self.entry_key(path))
        return super().read_bytes(path, limit) if written is None else written[:limit]
