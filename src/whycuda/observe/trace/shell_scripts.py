"""Reads the shell scripts that a command ran. Nothing is run."""

import os
from collections.abc import Iterator
from itertools import pairwise

from whycuda.host.shell.python_words import main_of
from whycuda.host.shell.scripts import ShellStatement, statements
from whycuda.host.shell.variables import Variables
from whycuda.host.text import decode
from whycuda.loaders.view import FileView
from whycuda.model.command import Command
from whycuda.model.results.run import SHELLS
from whycuda.model.trace import Trace, TracedProcess

_MOST_SCRIPTS = 20


def shell_scripts_of(command: Command, trace: Trace) -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each script that the command ran, or that a script reads."""
    view, expand = FileView(), Variables(command.environ).expand
    shells = (it for it in trace.processes if not it.is_python)
    words = (*command.words, *(word for it in shells for word in it.arguments[:2]))
    paths = list(dict.fromkeys(os.path.join(command.working_folder, word) for word in words))
    for path in paths:  # it grows as it is walked
        content = view.read_settings(path) if os.path.isfile(path) else b""
        if _may_be_a_shell_script(path, content):
            yield os.path.normpath(path), (text := decode(content))
            read = (expand(word) for it in statements(text) for word in file_read_by(it))
            more = (os.path.join(command.working_folder, it) for it in read)
            paths += [it for it in more if it not in paths and len(paths) < _MOST_SCRIPTS]


def statements_in_scripts(command: Command, trace: Trace) -> Iterator[tuple[str, ShellStatement]]:
    """Yield each statement of those scripts with its `file:line`, and first those after `-c`."""
    if os.path.basename(command.words[0]) in SHELLS:
        texts = (text for option, text in pairwise(command.words) if option in ("-c", "-lc", "-ec"))
        yield from (("the command line", it) for it in statements(next(texts, "")))
    for path, text in shell_scripts_of(command, trace):
        yield from ((f"{path}:{it.line}", it) for it in statements(text))


def file_read_by(statement: ShellStatement) -> tuple[str, ...]:
    """Return the word after `source` or `.`, or nothing for another statement."""
    return statement.words[1:2] if statement.words[:1] in (("source",), (".",)) else ()


def files_run_by(python: TracedProcess) -> list[str]:
    """Return its script or module, and the scripts that it is given, as a launcher is."""
    main = main_of(python.arguments[1:])
    return [main.value, *(word for word in main.arguments if word.endswith(".py"))]


def starts(statement: ShellStatement, python: TracedProcess) -> bool:
    """Whether a statement names what a Python ran."""
    names = {os.path.basename(word.strip("'\"")) for word in statement.words}
    return os.path.basename(files_run_by(python)[-1]) in names


def _may_be_a_shell_script(path: str, content: bytes) -> bool:
    first_line = content.partition(b"\n")[0]
    is_python = path.endswith(".py") or (first_line.startswith(b"#!") and b"python" in first_line)
    return bool(content) and not (is_python or b"\0" in content)
