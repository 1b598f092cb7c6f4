"""Reads files and folders that may be gone or forbidden, as those in /proc often are."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress

ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
"""A virtual or conda environment has one of these in its top folder."""


def is_environment(prefix: str) -> bool:
    """Whether a folder is the top of a virtual or conda environment."""
    return any(os.path.exists(os.path.join(prefix, it)) for it in ENVIRONMENT_MARKS)


def read_or_empty(path: str, limit: int = -1) -> bytes:
    """Return a file's bytes, at most `limit` of them, or none if it cannot be read."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read(limit)
    return b""


def names_or_empty(folder: str) -> list[str]:
    """Return a folder's entries in no order, or none if it cannot be listed."""
    with suppress(OSError):
        return os.listdir(folder)
    return []


def sha256(path: str) -> str:
    """Return the hash of a file's content, in hexadecimal. Raise `OSError`."""
    import hashlib  # slow to import

    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def nearest_existing(path: str) -> str:
    """Return the path, or else the nearest folder above it that exists, or else its root."""
    while not os.path.lexists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path


def is_root_in_users_folder(folder: str) -> bool:
    """Whether root would leave files in another user's folder, on which that user then fails."""
    with suppress(OSError):
        return sys.platform != "win32" and os.geteuid() == 0 and os.stat(folder).st_uid != 0
    return False


def ancestors(path: str) -> Iterator[str]:
    """Yield the folders above the path, the nearest first."""
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)
