"""Reads from a command's last tracebacks whether it died in an import, and of which packages."""

import os
import re

from whycuda.model.trace import RaisedError
from whycuda.observe.command.printed import plain_lines, printed_errors

CHILD_FAILED = re.compile(r"(?:ChildFailedError|CalledProcessError):")
_INSTALLED = re.compile(r"[\\/](?:site|dist)-packages[\\/]+(\w+)")
_IMPORT_ERROR = re.compile(r"\b(?:ImportError|ModuleNotFoundError): |module '[\w.]+' has no attri")
_MODULE_NAMED = re.compile(r"(?:No module named|from|module) '(\w+)[\w.]*'")


def failed_imports(tail: str) -> tuple[str, ...]:
    """Return the top-level modules that a failed import involves; none for any other failure."""
    return tuple(dict.fromkeys(module for error in _fatal(tail) for module in _modules_in(error)))


def passes_through_a_package(tail: str) -> bool | None:
    """Whether installed code has a part in the last traceback. None if there is no traceback."""
    errors = _fatal(tail)
    return any(map(_packages_in, errors)) if errors else None


def _fatal(tail: str) -> tuple[RaisedError, ...]:
    """Return the last exception that is not a launcher's, then those that it was raised from."""
    chains = reversed(printed_errors(plain_lines(tail), ""))
    return next((it for it in chains if not CHILD_FAILED.match(f"{it[0].type}:")), ())


def _packages_in(error: RaisedError) -> list[str]:
    return _INSTALLED.findall("\n".join((*(it.file for it in error.frames), error.message)))


def _modules_in(error: RaisedError) -> list[str]:
    # The first frame is the program itself, which is no import.
    imported = [it.file for it in error.frames[1:] if it.function == "<module>"]
    words = f"{error.type}: {error.message}"
    is_of_import = _IMPORT_ERROR.search(words)
    if not (is_of_import or any(map(_INSTALLED.search, imported))):
        return []
    named = _MODULE_NAMED.findall(words) if is_of_import else []
    in_trees = (_top_package(path) for path in imported if not _INSTALLED.search(path))
    return [*_packages_in(error), *filter(None, in_trees), *named]


def _top_package(path: str) -> str | None:
    """Return the package that a file of a source tree belongs to, as in an editable install."""
    folder, name = os.path.split(path)
    package = None
    while name and os.path.isabs(folder) and os.path.isfile(os.path.join(folder, "__init__.py")):
        folder, name = os.path.split(folder)
        package = name
    return package
