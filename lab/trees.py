"""Clones trees of files by hard link, and tells whether one has changed."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    mode: int
    """Type and permissions."""
    link: str | None = None
    size: int = 0
    stamp: tuple[int, int] = (0, 0)
    """Inode and time of change. A file with the same size and stamp is not read."""


Listing = dict[str, Entry]


def link_tree(source: Path, destination: Path) -> None:
    shutil.copytree(source, destination, symlinks=True, copy_function=os.link, dirs_exist_ok=True)


def replace_file(path: Path, content: bytes) -> None:
    """Gives `path` a new inode, so that the files that shared the old one keep their bytes."""
    mode = path.stat().st_mode if path.exists() else stat.S_IFREG | 0o644
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    path.chmod(stat.S_IMODE(mode))


def clone_environment(base: Path, clone: Path) -> None:
    """Makes an environment of its own: its scripts and its installers act on the clone."""
    link_tree(base, clone)
    old, new = os.fsencode(base), os.fsencode(clone)
    for path in _plain_files(clone / "bin"):
        if _is_text(path) and old in (text := path.read_bytes()):
            replace_file(path, _quote_shebang(text.replace(old, new), new))
    for path in _plain_files(clone / "conda-meta"):  # conda writes these in place
        replace_file(path, path.read_bytes())


def list_tree(root: Path) -> Listing:
    top = os.path.join(root, "")
    return {found.path.removeprefix(top): _entry(found) for found in _walk(top)}


def touched(before: Listing, root: Path) -> list[str]:
    """Paths that were added, removed, replaced or written since `before`."""
    now = list_tree(root)
    return sorted(path for path in before.keys() | now.keys() if before.get(path) != now.get(path))


def differences(before: Listing, twin: Path, root: Path) -> list[str]:
    """Paths whose bytes, mode or link differ from `before`. `twin` holds the bytes of that time."""
    now = list_tree(root)

    def same(path: str) -> bool:
        old, new = before.get(path), now.get(path)
        if old is None or new is None or old._replace(stamp=new.stamp) != new:
            return False
        if old.stamp == new.stamp:
            return True
        written_in_place = (twin / path).samefile(root / path)
        return not written_in_place and filecmp.cmp(twin / path, root / path, shallow=False)

    return sorted(path for path in before.keys() | now.keys() if not same(path))


def _walk(folder: str) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            yield entry
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path)


def _entry(found: os.DirEntry[str]) -> Entry:
    status = found.stat(follow_symlinks=False)
    if found.is_symlink():
        return Entry(status.st_mode, link=os.readlink(found.path))
    if found.is_dir():
        return Entry(status.st_mode)
    return Entry(status.st_mode, size=status.st_size, stamp=(status.st_ino, status.st_mtime_ns))


def _plain_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if path.is_file() and not path.is_symlink()]


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" not in file.read(1024)


def _quote_shebang(script: bytes, prefix: bytes) -> bytes:
    """A `#!` line cannot hold a space; installers then start the script through the shell."""
    first, _, rest = script.partition(b"\n")
    if b" " not in prefix or not first.startswith(b"#!" + prefix):
        return script
    return b"#!/bin/sh\n'''exec' \"" + first[2:] + b'" "$0" "$@"\n\' \'\'\'\n' + rest
