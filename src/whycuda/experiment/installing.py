"""Recognises an installer among a command's programs, and a build that it runs."""

import os
import re
from itertools import pairwise

from whycuda.host.shell.installer_words import installer_in
from whycuda.model.trace import Trace, TracedProcess

_PYTHON_IN_A_PREFIX = ("Scripts", "python.exe") if os.name == "nt" else ("bin", "python")
_SOURCE_SETTING = re.compile(
    r"(PIP|UV)_\w*(INDEX|LINKS|CONFIG|OFFLINE|CERT|KEYRING|HASH)\w*|XDG_CONFIG_\w+|NETRC"
    r"|\w+_(PROXY|CA_BUNDLE)|SSL_CERT_\w+",
    re.I,
)
_ISOLATED_BUILDS = {"pip": "pip-build-env-", "uv": f"{os.sep}builds-v"}
"""What the path of each installer's environment for one build contains."""


def isolating_installer(process: TracedProcess | None) -> str | None:
    """Return the installer that runs a process in a build's own environment, if one does."""
    paths = (process.executable, *process.import_path, *process.environ.values()) if process else ()
    marks = _ISOLATED_BUILDS.items()
    return next((name for name, mark in marks if any(mark in it for it in paths)), None)


def installer_of(process: TracedProcess | None, trace: Trace) -> TracedProcess | None:
    """Return the installer that a process is, or that runs it as a part of a build."""
    line: set[int | None] = {process.pid} if process else set()
    is_isolated = isolating_installer(process)
    for each in reversed(trace.processes):
        if each.pid in line:
            if _installs(each) or (is_isolated and installer_in(each.arguments)):
                return each
            line.add(each.parent)
    return None


def python_served_by(uv: TracedProcess) -> str | None:
    """Return the Python into which uv installs, as its words, variables and folder tell."""
    words, environ = [part for it in uv.arguments for part in it.split("=", 1)], uv.environ
    named = [value for option, value in pairwise(words) if option in ("--python", "-p")]
    active = [environ.get(name, "") for name in ("UV_PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX")]
    places = [*named, *active] if "pip" in words else [environ.get("UV_PROJECT_ENVIRONMENT", "")]
    paths = (os.path.join(uv.working_folder, it) for it in (*places, ".venv") if it)
    pythons = (it for path in paths for it in (path, os.path.join(path, *_PYTHON_IN_A_PREFIX)))
    return next(filter(os.path.isfile, pythons), None)


def may_need_index(trace: Trace) -> bool:
    """Whether a command ran an installer that was not told to do without an index."""
    words = [it.arguments for it in trace.processes if _installs(it)]
    if not words:
        return any(map(isolating_installer, trace.processes))
    return any({"--no-index", "--offline"}.isdisjoint(it) for it in words)


def says_where_to_fetch(name: str) -> bool:
    """Whether an installer might, without a variable, fetch from somewhere else, or not at all."""
    return bool(_SOURCE_SETTING.fullmatch(name))


def _installs(process: TracedProcess) -> bool:
    """Whether it is an installer, other than `uv run`, which mostly just starts a program."""
    return bool(installer_in(process.arguments)) and "run" not in process.arguments
