"""What a set of variables means on the system that whycuda runs on."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Protocol

from whycuda.model.observed.machine import OperatingSystem

_ON_WINDOWS = os.name == "nt"
THIS_OS: OperatingSystem = "windows" if _ON_WINDOWS else "linux"
_PROGRAM_ENDINGS = ".COM;.EXE;.BAT;.CMD"


class _Files(Protocol):
    def is_file(self, path: str) -> bool: ...


def home_folder(environ: Mapping[str, str]) -> str:
    return environ.get("USERPROFILE" if _ON_WINDOWS else "HOME") or os.path.expanduser("~")


def parse_environ(block: str) -> dict[str, str]:
    """Return the variables in a block such as /proc/PID/environ, or the output of `env -0`."""
    pairs = (entry.partition("=") for entry in block.split("\0"))
    return {name: value for name, equals, value in pairs if equals}


def listed_folders(value: str) -> list[str]:
    """Return the entries of a list such as PATH. On Linux an empty one is the current folder."""
    if not _ON_WINDOWS:
        return value.split(":")
    entries = (entry.replace('"', "") for entry in re.findall(r'(?:"[^"]*"|[^;])+', value))
    return [entry for entry in entries if entry.strip()]


def program_names(command: str, environ: Mapping[str, str]) -> list[str]:
    """Return the file names that a shell tries for a command, in order."""
    if not _ON_WINDOWS:
        return [command]
    endings = listed_folders((environ.get("PATHEXT") or _PROGRAM_ENDINGS).lower())
    is_complete = command.lower().endswith((*endings, ".exe"))
    return [command] if is_complete else [command + ending for ending in endings]


def program_paths(command: str, environ: Mapping[str, str], folder: str = "") -> Iterator[str]:
    """Return the paths that a shell tries for a command. Relative ones start from `folder`."""
    listed = [""] if os.path.dirname(command) else listed_folders(environ.get("PATH", os.defpath))
    names = program_names(command, environ)
    return (os.path.join(folder, entry, name) for entry in listed for name in names)


def which(view: _Files, command: str, environ: Mapping[str, str], folder: str = "") -> str | None:
    """Return the file that a shell would run for a command."""
    return next(filter(view.is_file, program_paths(command, environ, folder)), None)
