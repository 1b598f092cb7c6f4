"""Reads files within limits, and says why one is not what its name claims."""

import os
import stat
from typing import TypeVar

import msgspec

from whycuda.host.saved_text import SavedText
from whycuda.model.findings import Unchecked

Shape = TypeVar("Shape")

LARGEST_LOCK, LARGEST_LIST, LARGEST_EDITED = 32 << 20, 4 << 20, 256 << 10
MOST_INCLUDED = 100
_MOST_DOTS = 1000
"""On one line of TOML. The parser takes quadratic time over a dotted key."""


class Malformed(Exception):
    """A file cannot be read as its kind. The message is a clause that says why."""


class Unselectable(Malformed):
    """The file is sound, and lacks the part that was asked for."""


def read_text(path: str, largest: int) -> str:
    """Return a plain file's text, with Unix line ends."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise Malformed("it is not a plain file")
        with open(path, "rb") as file:
            data = file.read(largest + 1)
    except (OSError, ValueError) as error:
        raise Malformed(getattr(error, "strerror", None) or str(error)) from None
    if len(data) > largest:
        raise Malformed(f"it is over {largest >> 10:,} kB, far more than any real one")
    text = SavedText.decode(data).text
    if "\0" in text:
        raise Malformed("it is not text")
    return text.replace("\r\n", "\n")


def decode_toml(text: str, shape: type[Shape]) -> Shape:
    """Return a TOML text as a value of this type. Raise `Malformed`."""
    if any(len(line) > _MOST_DOTS < line.count(".") for line in text.split("\n")):
        raise Malformed(f"a line of it has over {_MOST_DOTS:,} dots")
    try:
        return msgspec.toml.decode(text, type=shape)
    except (ValueError, msgspec.DecodeError) as error:
        raise Malformed(str(error)) from None
    except RecursionError:
        raise Malformed("it is nested too deeply") from None


class Includes:
    """Reads the files that another one names. One that cannot be read is empty, and is noted."""

    def __init__(self, read_already: dict[str, str]) -> None:
        self.unread: list[Unchecked] = []
        self._texts = dict(read_already)

    def __call__(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = ""
            try:
                if len(self._texts) > MOST_INCLUDED:
                    raise Malformed(f"over {MOST_INCLUDED} files are included")
                largest = LARGEST_EDITED if path.endswith(".toml") else LARGEST_LIST
                self._texts[path] = read_text(path, largest)
            except Malformed as error:
                self.unread.append(Unchecked(path, f"it was not read: {error}"))
        return self._texts[path]
