"""Tells which environment a command is meant to run in, where it did not get there."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from whycuda.host.environ import home_folder, listed_folders, which
from whycuda.host.files import is_environment, read_or_empty
from whycuda.host.shell.python_words import main_of
from whycuda.host.shell.scripts import ShellStatement
from whycuda.host.shell.variables import Variables
from whycuda.knowledge.modules import requirement_for_program
from whycuda.loaders.view import FileView
from whycuda.model.command import Command
from whycuda.model.trace import Trace, TracedProcess
from whycuda.observe.trace.blame import failed_process, has_not_started_a_program
from whycuda.observe.trace.shell_scripts import file_read_by, starts, statements_in_scripts

_MARKERS = ("VIRTUAL_ENV", "CONDA_PREFIX")
_CONDA_TOOLS = ("conda", "mamba", "micromamba")
# An installer writes the second form where the path is long or has a space.
_INTERPRETER = re.compile(rb"""#!/bin/sh\n'''exec' ['"]?(/[^'"\n]+?)['"]? "\$0"|#! *(/[^ \t\n]+)""")


class Activation(NamedTuple):
    place: str
    """The script's `file:line`."""
    prefix: str


def python_lacking_a_program(command: Command, trace: Trace) -> str | None:
    """Return the Python of the environment in which a program was sought in vain, if one was."""
    process, active = failed_process(trace), _active_prefix(command.environ)
    prefixes = [active] if process and borrowed_script(process) else []
    if has_not_started_a_program(trace):
        stale = (_prefix_of(script) for script, _ in stale_scripts(command, trace))
        activated = [it.prefix for it in _activations(command, trace, None)][::-1]
        prefixes = [*stale, *activated, active]
    pythons = (os.path.join(it, "bin", "python") for it in prefixes if it and is_environment(it))
    return next(filter(os.path.isfile, pythons), None)


def startable(words: Sequence[str]) -> Sequence[str]:
    """Return the words, behind `env` if their program cannot start and a repair may change that.

    The command then fails like any other, and trials can run it.
    """
    if os.name == "nt":
        return words
    path = shutil.which(words[0])
    is_known = requirement_for_program(words[0]) and _active_prefix(os.environ)
    return ("/usr/bin/env", *words) if (missing_interpreter(path) if path else is_known) else words


def stale_scripts(command: Command, trace: Trace) -> Iterator[tuple[str, str]]:
    """Yield each program that the command names and whose interpreter is gone, with that."""
    in_scripts = (it for _, it in statements_in_scripts(command, trace))
    expand, view = Variables(command.environ).expand, FileView()
    words = [it.words[0] for it in in_scripts if it.words]
    for name in dict.fromkeys((*command.words[:2], *map(expand, words))):
        path = "\0" not in name and which(view, name, command.environ, command.working_folder)
        if path and (interpreter := missing_interpreter(path)):
            yield os.path.normpath(os.path.join(command.working_folder, path)), interpreter


def missing_interpreter(script: str) -> str | None:
    """Return the interpreter that a script names, if that does not exist."""
    found = _INTERPRETER.match(read_or_empty(script, 1024))
    path = os.fsdecode(found[1] or found[2]) if found else None
    return path if path and not os.path.exists(path) else None


def borrowed_script(process: TracedProcess) -> str | None:
    """Return another environment's console script, if it lacked a module of the active one."""
    active, script = _active_prefix(process.environ), main_of(process.arguments[1:]).value
    if not (active and process.errors) or _is_same(active, _prefix_of(process.executable)):
        return None
    error, view = process.errors[-1], FileView()
    top = (error.module or "").partition(".")[0] if error.type == "ModuleNotFoundError" else ""
    is_there = top and view.find_all([active], f"lib/*/site-packages/{top}", f"lib/*/*/{top}.py")
    is_from_path = which(view, os.path.basename(script), process.environ) == script
    return script if is_there and is_from_path else None


def failed_activation(command: Command, trace: Trace) -> Activation | None:
    """Return the activation that a script made in vain before the Python that failed."""
    python = failed_process(trace)
    if not (python and python.is_python):
        return None
    last = next(reversed(_activations(command, trace, python)), None)
    found = (_prefix_of(python.executable), *map(python.environ.get, _MARKERS))
    return last if last and not any(it and _is_same(it, last.prefix) for it in found) else None


def _activations(command: Command, trace: Trace, python: TracedProcess | None) -> list[Activation]:
    """Return those in the command's scripts, or only those before the start of a Python."""
    variables, found = Variables(command.environ), list[Activation]()
    for place, statement in statements_in_scripts(command, trace):
        if python and starts(statement, python):
            return found
        variables.follow(statement)
        if python and "deactivate" in statement.words:
            found.clear()
        if python and statement.is_conditional:
            continue
        folders = (command.working_folder, *([python.working_folder] if python else ()))
        named = _prefixes_named(statement, variables)
        paths = (os.path.normpath(os.path.join(at, it)) for it in named for at in folders)
        if prefix := next((it for it in paths if "\0" not in it and is_environment(it)), None):
            found.append(Activation(place, prefix))
    return [] if python else found


def _prefixes_named(statement: ShellStatement, variables: Variables) -> list[str]:
    """Return where the environment may lie that a statement activates."""
    words = [variables.expand(it) for it in statement.words]
    is_read = file_read_by(statement) and os.path.basename(words[1]) == "activate"
    if not (is_read or (words[1:2] == ["activate"] and words[0] in _CONDA_TOOLS)):
        return []
    if not words[2:]:
        return [_prefix_of(words[1])] if os.path.dirname(words[1]) else []
    environ, home = variables.values, home_folder(variables.values)
    roots = [_prefix_of(words[1]), _prefix_of(environ.get("CONDA_EXE", ""))]
    roots += [environ.get(it, "") for it in ("MAMBA_ROOT_PREFIX", "CONDA_PREFIX")]
    roots.append(os.path.join(home, ".conda"))
    return [words[2]] if "/" in words[2] else [f"{it}/envs/{words[2]}" for it in roots if it]


def _active_prefix(environ: Mapping[str, str]) -> str | None:
    folders = listed_folders(environ.get("PATH", ""))
    prefixes = filter(None, map(environ.get, _MARKERS))
    return next((it for it in prefixes if os.path.join(it, "bin") in folders), None)


def _prefix_of(program: str) -> str:
    return os.path.dirname(os.path.dirname(program))


def _is_same(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)
