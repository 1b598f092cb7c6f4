"""Code in the working folder that a check would run, though nobody activated or named it.

The folder may be a stranger's checkout. Until the user confirms such code, only files are read.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.host.environ import THIS_OS, listed_folders
from whycuda.host.files import ancestors
from whycuda.host.shell.quoting import command
from whycuda.loaders.view import FileView
from whycuda.model.base import WhycudaError
from whycuda.model.findings import ONLY_BY_RUNNING, Unchecked
from whycuda.model.request import Request
from whycuda.observe.targets.choosing import Chooser
from whycuda.observe.targets.opening import chooser_for
from whycuda.registry.known import framework_modules

_ON_WINDOWS = os.name == "nt"
_VERSION_FILES = (".python-version", ".tool-versions")
# What a check, a compiler or an installer starts by its bare name.
_TOOL = re.compile(
    r"((\w+-){2,3})?(python|nvcc|ptxas|cicc|fatbinary|nvlink|nvidia-smi|g?cc|[gc]\+\+|clang(\+\+)?"
    r"|cl|as|ld(\.\w+)?|(lld-)?link|ninja|ldconfig|(ba|tcl)?sh|cmd|reg|findstr|modulecmd|uv|conda"
    r"|(micro)?mamba)(-?[\d.]+)?" + r"\.(exe|com|bat|cmd)" * _ON_WINDOWS,
    re.I,
)
_LIBRARY = re.compile(r".+\.dll" if _ON_WINDOWS else r"lib.+\.so(\.\d+)*", re.I)
_IMPORTED = {*framework_modules(), *sys.stdlib_module_names, "numpy", "sitecustomize"}
# For each list of folders, the names in it that running a check can reach.
_REACHED: dict[str, Callable[[str], object]] = {
    "PATH": lambda name: _TOOL.fullmatch(name) or (_ON_WINDOWS and _LIBRARY.fullmatch(name)),
    "LD_LIBRARY_PATH": _LIBRARY.fullmatch,
    "LIBRARY_PATH": lambda name: name == "specs",  # it tells gcc which programs to start
    "PYTHONPATH": lambda name: name.partition(".")[0] in _IMPORTED,
}


class FoundCode(NamedTuple):
    path: str
    how: str
    """How it was come upon, as a clause that follows its path."""
    files: tuple[str, ...]
    """The files that a confirmation is tied to."""
    option: tuple[str, str] = ("--python", "python")
    """The words that name the target, and so let its code run."""

    def naming_command(self, *words: str) -> str:
        """Return the whycuda command that names the target, and so lets this code run."""
        return command("whycuda", *words, *self.option, os=THIS_OS)

    @property
    def unchecked(self) -> Unchecked:
        why = (
            f"{self.path} {self.how}, so only files were read, and no Python, library or compiler "
            f"was run. If you trust it, run `{self.naming_command()}`"
        )
        return Unchecked(ONLY_BY_RUNNING, why)


def unconfirmed_code(request: Request) -> FoundCode | None:
    """Return what the request would run from the working folder without the user's consent."""
    if request.targets or request.confirmed or request.depth == "static":
        return None
    chooser = chooser_for(request, FileView())
    if not (found := [*_found_python(chooser), *_on_search_paths(chooser)]):
        return None
    first = found[0]._replace(files=tuple(file for each in found for file in each.files))
    try:
        return first._replace(option=("--python", chooser.python(None)))
    except WhycudaError:
        return first


def static_unless_trusted(request: Request) -> Request:
    """Return the request, at the static depth if it would run unconfirmed code."""
    return replace(request, depth="static") if unconfirmed_code(request) else request


def _found_python(chooser: Chooser) -> Iterator[FoundCode]:
    if any(chooser.active_pythons()):
        return
    if not (prefix := next(chooser.environments(), None)):
        yield from _version_files(chooser.view, chooser.working_folder)
    elif not _is_in_use(prefix, python := chooser.interpreter_in(prefix) or "", chooser.environ):
        is_here = chooser.working_folder in (prefix, *ancestors(prefix))
        place = "the working folder" if is_here else "the project around the working folder"
        how = f"is in {place}, and was neither activated nor named"
        yield FoundCode(prefix, how, (python, os.path.join(prefix, "pyvenv.cfg")))


def _is_in_use(prefix: str, python: str, environ: Mapping[str, str]) -> bool:
    """Whether whycuda runs from it, or the user has put it on PATH, as images do."""
    listed = filter(os.path.isabs, listed_folders(environ.get("PATH", "")))
    on_path = {os.path.normcase(os.path.normpath(each)) for each in listed}
    is_own = os.path.realpath(prefix) == os.path.realpath(sys.prefix)
    return is_own or os.path.normcase(os.path.dirname(os.path.abspath(python))) in on_path


def _version_files(view: FileView, folder: str) -> Iterator[FoundCode]:
    """Yield each file that points the shims of pyenv, asdf or mise at a path."""
    for above in (folder, *ancestors(folder)):
        for path in (os.path.join(above, name) for name in _VERSION_FILES):
            lines = (line.partition("#")[0] for line in view.read_lines(path))
            if any(re.search(r"path:|[/\\]|\.\.", line) for line in lines):
                yield FoundCode(path, "names a Python by its path", (path,))


def _on_search_paths(chooser: Chooser) -> Iterator[FoundCode]:
    """Yield the code that an empty or relative entry of a search path leads to."""
    view, environ, folder = chooser.view, chooser.environ, chooser.working_folder
    for variable, is_reached in _REACHED.items():
        entries = listed_folders(environ[variable]) if environ.get(variable) else []
        how = f"is reached through an empty or relative entry of {variable}"
        routes = {entry: how for entry in entries if not os.path.isabs(entry)}
        if _ON_WINDOWS and variable == "PATH":
            routes[""] = "is in the working folder, which Windows searches for programs and DLLs"
        for entry, how in routes.items():
            place = os.path.normpath(os.path.join(folder, entry))
            for path in (os.path.join(place, it) for it in view.names(place) if is_reached(it)):
                if variable == "PYTHONPATH" or view.is_file(path):
                    yield FoundCode(path, how, (path,))
