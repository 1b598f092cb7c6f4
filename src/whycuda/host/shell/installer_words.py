"""Tells from a command's words whether it starts an installer, and for what."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile

from whycuda.host.shell.python_words import is_python, main_of

_PIP = re.compile(r"pip[\d.]*|__pip-runner__\.py")
_FETCHING = {"pip": {"install", "wheel", "download"}, "uv": {"pip", "sync", "add", "lock", "run"}}
_TOOLS = {*_FETCHING, "conda", "mamba", "micromamba", "poetry", "pdm", "pipenv", "pixi", "setup.py"}
_CHANGING = {"install", "uninstall", "add", "remove", "sync", "update", "upgrade", "develop"}


def installer_in(words: Sequence[str]) -> str | None:
    """Return `pip` or `uv` if a program's words start it with an order that may fetch packages."""
    name, arguments = _tool_in(words)
    return name if _FETCHING.get(name, set()).intersection(arguments) else None


def changes_packages(command: Sequence[str]) -> bool:
    """Whether a command installs or removes packages, also behind `sudo` or in `sh -c`."""
    words = re.findall(r"[^\s;&|()]+", " ".join(command))
    starts = (at for at in range(len(words)) if _name_of(words[at]) in _TOOLS)
    orders = (takewhile(lambda it: it != "run", words[at:]) for at in starts)
    return not all(map(_CHANGING.isdisjoint, orders))


def _tool_in(words: Sequence[str]) -> tuple[str, Sequence[str]]:
    """Return the name and arguments of a program, or of the script or module that a Python runs."""
    if words and is_python(words[0]):
        main = main_of(words[1:])
        return _name_of(main.value), main.arguments
    return _name_of(words[0]) if words else "", words[1:]


def _name_of(program: str) -> str:
    name = os.path.basename(program).lower().removesuffix(".exe")
    return "pip" if _PIP.fullmatch(name) else name
