"""What a failure says and names, for the kinds of candidate that look at files and settings."""

import os
import re
from collections.abc import Iterable

from whycuda.experiment.failures import Failure
from whycuda.logs.cleaning.prefixes import without_colours
from whycuda.model.trace import RaisedError
from whycuda.observe.trace.reading.lacking import with_what_lacks

RISK = r"(?i:unsafe|insecure|own risk|security|vulnerability|arbitrary code|untrusted)"

_LONGEST_END = 12_000
_MOST_SURVIVED = 2
_SURVIVED = {
    "ModuleNotFoundError": re.compile(r"No module named '[\w.]+'"),
    "ImportError": re.compile(r"cannot import name '\w+' from '[\w.]+'"),
    "AttributeError": re.compile(r"module '[\w.]+' has no attribute '\w+'"),
    "TypeError": re.compile(
        r"(?<![\w.])[\w.]+\(\) (?:got an unexpected keyword argument '\w+'|takes \d+ positional)"
    ),
}
# Python's build leaves these out, with a mere remark, where their libraries' headers are missing.
_OPTIONAL_IN_A_BUILD = re.compile(
    r"_(bz2|ctypes|curses|g?dbm|hashlib|lzma|sqlite3|ssl|tkinter|uuid|zstd)|readline|zlib"
)
_ROOT = r"(?:[A-Za-z]:[\\/]|/)"
_PATHS = tuple(
    map(
        re.compile,
        (
            rf"""['"`]({_ROOT}[^'"`\n]*)['"`]""",
            rf"(?m)(?:^|: )({_ROOT}[^:\n]+):",  # as the loader and the shell write them
            rf"""(?<![\w/.])({_ROOT}[^\s:'"`,;()]*[^\s:'"`,;().])""",
        ),
    )
)


def last_words(failure: Failure) -> str:
    """Return the end of the output, where a compiler or thread complains, the error and signal."""
    printed = without_colours(failure.trace.output[-_LONGEST_END:])
    return "\n".join((printed, failure.text, failure.trace.ending.signal or ""))


def warns_of_a_risk(failure: Failure) -> bool:
    return bool(re.search(rf"\b{RISK}\b", failure.text))


def paths_in(text: str) -> list[str]:
    """Return what may be a full path in a text. Nothing marks where one with spaces ends."""
    return _tidy(path for pattern in _PATHS for path in pattern.findall(text))


def paths_named(failure: Failure) -> list[str]:
    """Return the files that the error is about, whether or not they exist."""
    process = failure.process
    own = [error.path for error in failure.errors] + [process and process.crashed_in]
    folder = process.working_folder if process else ""
    return _tidy([*(os.path.join(folder, it) for it in own if it), *paths_in(failure.text)])


def lacking_modules(failure: Failure) -> set[str]:
    """Return the top-level names of the modules that were not found, or that lack a name."""
    return {error.module.partition(".")[0] for error in failure.errors if error.module}


def survived_errors(failure: Failure) -> list[RaisedError]:
    """Return the last errors of a lacking name that the program printed, and went on after.

    A loop that skips each file, or a thread that dies, leaves the program to fail for want of data.
    """
    own, found = failure.text, dict[str, RaisedError]()
    for line in without_colours(failure.trace.output[-_LONGEST_END:]).splitlines()[::-1]:
        for kind, pattern in _SURVIVED.items():
            if (said := pattern.search(line)) and said[0] not in own:
                found.setdefault(said[0], RaisedError(type=kind, message=said[0]))
    return [with_what_lacks(it, ()) for it in found.values()][:_MOST_SURVIVED]


def unbuilt_module(failure: Failure) -> str | None:
    """Return the compiled module of the standard library that the failure lacks, if any."""
    missing = (it.module for it in failure.errors if it.type == "ModuleNotFoundError")
    return next((it for it in missing if it and _OPTIONAL_IN_A_BUILD.fullmatch(it)), None)


def files_in_traceback(failure: Failure) -> list[str]:
    frames = (*failure.frames, *(it for error in failure.errors[1:] for it in error.frames))
    return list(dict.fromkeys(frame.file for frame in frames))


def _tidy(paths: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(os.path.normpath(path) for path in paths if "\0" not in path))
