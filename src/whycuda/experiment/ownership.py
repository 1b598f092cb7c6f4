"""Tells the user's own code from what is installed."""

import os
from functools import cache

from whycuda.host.shell.python_words import main_of
from whycuda.loaders.view import FileView
from whycuda.model.trace import TracedProcess
from whycuda.observe.installed.records import METADATA_ENDINGS

_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_CYTHON = (".pyx", ".pxd", ".pxi")
_TYPED_IN = ("<string>", "<stdin>")


def is_standard(file: str, process: TracedProcess) -> bool:
    """Whether a file is of Python's own library, or is code that a program has generated."""
    if file.startswith("<"):
        main = main_of(process.arguments[1:])
        return not (file in _TYPED_IN and (main.kind == "code" or main.value == "-"))
    holders = (folder for folder in process.import_path if _is_below(file, folder))
    return not _is_in_package_folder(file) and any(map(_holds_standard_library, holders))


def is_installed(file: str, process: TracedProcess) -> bool:
    """Whether an installer put a file there: a package's module, or one of its scripts."""
    if _is_in_package_folder(file):
        return True
    if os.path.dirname(file) == os.path.dirname(process.executable):
        return not file.endswith(".py")
    # The first entry is the script's folder, in which a build may have left its metadata.
    holders = (folder for folder in process.import_path[1:] if _is_below(file, folder))
    return any(map(_holds_distributions, holders))


def is_users(file: str, process: TracedProcess) -> bool:
    return not (is_standard(file, process) or is_installed(file, process) or is_compiled_in(file))


def is_compiled_in(file: str) -> bool:
    """Whether a frame names an extension's source as it lay on the machine that built it."""
    return file.endswith(_CYTHON) and not os.path.isfile(file)


def _is_in_package_folder(file: str) -> bool:
    return any(part in _PACKAGE_FOLDERS for part in os.path.normpath(file).split(os.sep))


def _is_below(file: str, folder: str) -> bool:
    return os.path.normcase(file).startswith(os.path.normcase(os.path.join(folder, "")))


@cache
def _holds_standard_library(folder: str) -> bool:
    return folder.endswith(".zip") or os.path.isfile(os.path.join(folder, "os.py"))


@cache
def _holds_distributions(folder: str) -> bool:
    return any(name.endswith(METADATA_ENDINGS[0]) for name in FileView().names(folder))
