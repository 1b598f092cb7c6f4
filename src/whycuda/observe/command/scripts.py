"""Reads a command's words and scripts, which also name the programs that ended unseen."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from itertools import takewhile

from whycuda.host.files import read_or_empty
from whycuda.host.shell.python_words import is_python
from whycuda.host.shell.variables import commands_in, variables_given
from whycuda.host.shell.windows_scripts import batch_programs
from whycuda.host.text import decode
from whycuda.loaders.view import FileView
from whycuda.model.results.run import SHELLS
from whycuda.observe.command.outcome import CommandOutcome
from whycuda.observe.command.programs import StartedProgram

_STARTERS = {*SHELLS, "env"}
_PATH = re.compile(r"(?<![\w.+-])[\w.+-]*/[\w./+-]+")
_LONGEST_SOURCE = 1 << 20


def missed_pythons(outcome: CommandOutcome, tail: str) -> Iterator[StartedProgram]:
    """Yield the Pythons that a command or its script starts, if none was seen in time.

    On a busy machine a short program can come and go between two looks.
    """
    # Any other program, such as docker or ssh, may have run its Python elsewhere.
    if any(bare_name(it.executable) not in _STARTERS for it in outcome.members):
        return
    first = outcome.command[0]
    lines = [("", outcome.command)]
    if not is_python(first):
        if not (outcome.ending.signal or "Traceback" in tail):
            return  # the script may have stopped before it
        given = outcome.command if bare_name(first) in _STARTERS else ()
        lines = [(it, words) for it in shell_scripts(outcome) for words in commands_in(it)]
        lines += [("", given[at:]) for at in range(len(given))]
    for script, words in lines:
        if is_python(words[0]):
            environ = variables_given(script, words[0], outcome.environ)
            if path := shutil.which(words[0], path=environ.get("PATH")):
                folder, seen = outcome.working_folder, words[0] == first
                yield StartedProgram(os.path.abspath(path), words, True, environ, folder, seen=seen)


def named_programs(outcome: CommandOutcome) -> Iterator[str]:
    """Return the programs that the command, and the shell scripts that it ran, mention."""
    words = list(outcome.command[:1])
    words += [path for script in shell_scripts(outcome) for path in _PATH.findall(script)[:200]]
    started = located(outcome.command[0], outcome.environ) or ""
    if started.lower().endswith((".bat", ".cmd")):
        words += batch_programs(FileView().read_text(started), os.path.dirname(started))[:200]
    words += outcome.command[1:200]
    return filter(None, (located(word, outcome.environ) for word in dict.fromkeys(words)))


def shell_scripts(outcome: CommandOutcome) -> list[str]:
    """Return the text of the command and of each shell script that it was seen to run."""
    shells = [it for it in outcome.members if os.path.basename(it.executable) in SHELLS]
    words = outcome.command
    if os.path.basename(words[0]) not in SHELLS:
        words = ("sh", *words) if words[0].endswith(".sh") else ("sh", "-c", shlex.join(words))
    given = outcome.as_given(words[0], words)
    return [source_of(shell) for shell in (given, *shells)]


def script_of(member: StartedProgram) -> str | None:
    """Return a program's script: its first argument that is a file, as for a launcher too."""
    words = takewhile(lambda word: word != "-c", member.arguments[1:8])
    paths = (os.path.join(member.working_folder, word) for word in words)
    return next(filter(os.path.isfile, paths), None)


def source_of(member: StartedProgram) -> str:
    """Return a program's script with its arguments, which may hold code or a `--device cuda`."""
    script = script_of(member)
    parts = [it for it in member.arguments[1:] if os.path.join(member.working_folder, it) != script]
    if script:
        parts += decode(read_or_empty(script, _LONGEST_SOURCE)).splitlines()
    return "\n".join(parts)


def located(name: str, environ: dict[str, str]) -> str | None:
    """Return the real path of the program that a shell would run by this name."""
    if sys.platform == "win32":
        from whycuda.observe.command.windows.launching import locate

        return locate(name, environ)
    found = None if "\0" in name else shutil.which(name, path=environ.get("PATH"))
    return found and os.path.realpath(found)


def bare_name(path: str) -> str:
    """Return a program's name in lower case, without its folder and `.exe`."""
    return os.path.basename(path).lower().removesuffix(".exe")
