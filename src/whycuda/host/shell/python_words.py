"""Tells a Python by its name, and from its arguments what it runs."""

import os
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

_NAME = re.compile(r"(python|pypy)w?[\d.]*[dmtuw]*(\.exe)?", re.I)
# Switches may be run together, and the last may have its value in the same word.
_WITH_VALUE = re.compile(r"-[A-Za-z3]*?([cmQWX])(.*)", re.S)


class PythonMain(NamedTuple):
    """What a Python runs as its `__main__`."""

    kind: Literal["script", "module", "code"]
    value: str
    """The script's path, which is `-` for standard input, the module's name, or the code."""
    arguments: tuple[str, ...]


def is_python(program: str) -> bool:
    """Whether a program's name or path is a Python's, such as `python3.13t` or `pythonw.exe`."""
    return bool(_NAME.fullmatch(os.path.basename(program)))


def main_of(arguments: Sequence[str]) -> PythonMain:
    """Return what a Python runs, given the words after its name."""
    words = iter(arguments)
    for word in words:
        if word == "-" or not word.startswith("-"):
            return PythonMain("script", word, tuple(words))
        if option := _WITH_VALUE.fullmatch(word):
            value = option[2] or next(words, "")
            if option[1] in "cm":
                return PythonMain("code" if option[1] == "c" else "module", value, tuple(words))
    return PythonMain("script", "-", ())
