"""Paths and commands written for the examined system, which need not be this one.

A command for Windows is written for cmd.
"""

import re
import shlex
from typing import TYPE_CHECKING

from whycuda.model.observed.machine import OperatingSystem
from whycuda.model.observed.modules import ModuleLine

if TYPE_CHECKING:
    from pathlib import PurePath

_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\ud800-\udfff]"
_NO_BYTE = "[\ud800-\udc7f\udd00-\udfff]"
_PLAIN_IN_CMD = r"[\w.:\\/=+@~-]+"


def pure_path(path: str, os: OperatingSystem) -> "PurePath":
    from pathlib import PurePosixPath, PureWindowsPath  # slow, and a healthy check needs none

    return PureWindowsPath(path) if os == "windows" else PurePosixPath(path)


def list_separator(os: OperatingSystem) -> str:
    return ";" if os == "windows" else ":"


def quote(word: str, os: OperatingSystem = "linux") -> str:
    if os == "windows":
        return _for_cmd(one_line(word))
    is_plain = word.isprintable() or not re.search(_UNPRINTABLE, word)
    return shlex.quote(word) if is_plain else _spelled_out(word)


def command(*words: str, os: OperatingSystem) -> str:
    quoted = [quote(word, os) for word in words]
    if os == "windows" and words and quoted[0] == words[0] and re.search("[=+/@]", words[0]):
        quoted[0] = f'"{words[0]}"'  # cmd ends a program's name at these
    return " ".join(quoted)


def module_command(line: ModuleLine) -> str:
    """Return the shell line that unloads and loads a cluster's modules."""
    return " && ".join(command("module", *step, os="linux") for step in line.steps)


def _spelled_out(word: str) -> str:
    """Return a word as `$'…'` for bash and zsh, for a name that a terminal cannot show or take."""
    data = re.sub(_NO_BYTE, "?", word).encode("utf-8", "surrogateescape")
    plain = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in data)
    return "$'" + "".join(plain) + "'"


def one_line(word: str) -> str:
    """Return the word without control characters: cmd cannot write one, and no path has one."""
    return re.sub(_UNPRINTABLE, "?", word)


def _for_cmd(word: str) -> str:
    if re.fullmatch(_PLAIN_IN_CMD, word):
        return word
    # Quotes do not stop `%NAME%`. With quotes inside it, it names no variable and stays as it is.
    pieces = word.split("%") if word.count("%") > 1 else [word]
    return "%".join(map(_in_quotes, pieces))


def _in_quotes(text: str) -> str:
    """Return a text in quotes. Backslashes before a quote are doubled, or they would escape it."""
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", text).replace('"', '""') + '"'
