"""Tells what kind of file a path is, and reads it."""

import os
import re

from whycuda.host.text import decode
from whycuda.model.base import WhycudaError
from whycuda.model.setups import Choices, Setup
from whycuda.observe.described.files.formats import Format, format_named, format_shown
from whycuda.observe.projects.texts import Malformed, Unselectable

_HEAD = 8192
_OF_A_SNAPSHOT = re.compile(r"\A\s*\{\s*\"|```|~~~")


def format_of(path: str) -> Format | None:
    """Return a file's format by its name or else by its text, or None if it may be a snapshot."""
    head = _head(path)
    if _OF_A_SNAPSHOT.match(head) or path.endswith((".json", ".gz")):
        return None
    return format_named(path) or (None if _OF_A_SNAPSHOT.search(head) else format_shown(head))


def read_setups(path: str, form: Format, choices: Choices) -> list[Setup]:
    """Return each environment that a file would make."""
    if not os.path.exists(path):
        raise WhycudaError(f"cannot read {path}: No such file or directory")
    try:
        return form.read_all(path, choices)
    except Unselectable as error:
        raise WhycudaError(f"{path}: {error}") from None
    except Malformed as error:
        other = format_shown(_head(path))
        hint = f"; it looks like {other.title}" if other and other != form else ""
        raise WhycudaError(f"cannot read {path} as {form.title}: {error}{hint}") from None


def _head(path: str) -> str:
    """Return the start of a plain file. A pipe is left unread, for the reader of snapshots."""
    try:
        with open(path if os.path.isfile(path) else os.devnull, "rb") as file:
            return decode(file.read(_HEAD)).replace("\r\n", "\n")
    except OSError:
        return ""
