"""Finds and runs an installer for an environment, which often has no pip in it."""

import glob
import os
import re
import sysconfig
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing

from whycuda.host.environ import which
from whycuda.host.processes.starting import Processes, Unavailable, decoded
from whycuda.loaders.view import FileView
from whycuda.model.observed.target import Target
from whycuda.model.versions import dotted, release
from whycuda.repair.disk.changes import StepError, Tell
from whycuda.repair.packages.project_indexes import project_settings

_TOOL_HOMES = ("~/.local/bin", "~/.cargo/bin", "~/.pixi/bin")
_UV_INDEX = re.compile(
    r"^\s*(?:\[\[(?:tool\.uv\.)?index\]\]|(?:[\w-]*index(?:-url)?|find-links)\s*=)", re.M
)
_UV_TARGET = re.compile(r"^\[(?:tool\.uv\.)?pip\].*\n(?:(?!\[).*\n)*?\s*target\s*=", re.M)
"""uv installs into such a folder, whatever `--prefix` says, and no option unsets it."""
_PIP_OPTIONS = (
    "--ignore-installed",  # or else pip would uninstall from the environment what it replaces
    "--target=",  # pip refuses --prefix beside a `target` in its settings
    "--no-compile",
    "--no-warn-script-location",
)
_PIP_RUNNER = "__pip-runner__.py"
"""Starts pip, from 22.2 on, without importing from the working folder as `-m pip` does."""
_PIP_NAMES = {
    "UV_INDEX_URL": "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX": "PIP_INDEX_URL",
    "UV_EXTRA_INDEX_URL": "PIP_EXTRA_INDEX_URL",
    "UV_FIND_LINKS": "PIP_FIND_LINKS",
}
_SETTINGS = {"PYTHONDONTWRITEBYTECODE": "1", "NO_COLOR": "1", "PYTHONIOENCODING": "utf-8"}
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@|(?<=/t/)[\w-]{20,}")
_COMPLAINT = re.compile(r"\W*(error|critical|\w+Error)\b", re.I)
_ROUTINE = re.compile(r"  (?!Building \S+$|Downloading .*\(\d\d+(\.\d)? ?[MG]i?B)")
_UNREACHABLE = re.compile(r"Retrying \(Retry\(total=0|network was disabled|dns error|tcp connect")
_LINES_KEPT = 40


class OutOfTime(StepError):
    """An installer was stopped at its time limit."""


class Unreachable(StepError):
    """An installer could not reach its index, as on a compute node."""


def find_tool(name: str) -> str | None:
    return find_in([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")], name)


def find_in(folders: Iterable[str], name: str) -> str | None:
    """Return the program in these folders. `shutil.which` adds the current one on Windows."""
    found = which(FileView(), name, {**os.environ, "PATH": os.pathsep.join(folders)})
    return found and os.path.abspath(found)


def install_command(target: Target) -> list[str]:
    """Return the environment's own installer if it has one: pip and uv read other settings."""
    uv, pip = find_user_tool("uv"), next(_pips(target), None)
    if uv and (target.installer == "uv" or not pip):
        if settings := _uv_file_with(_UV_TARGET, target):
            raise StepError(f"uv would install into the `target` folder that {settings} names")
        return [uv, "pip", "install", "--python", target.executable, "--no-progress"]
    if pip and target.installer == "uv" and (settings := _uv_file_with(_UV_INDEX, target)):
        raise StepError(f"uv is not on PATH, and pip would pass over the index in {settings}")
    if pip:
        return [target.executable, pip, "install", *_PIP_OPTIONS]
    raise StepError(f"{target.executable} has no pip, and uv is not on PATH")


def is_uv(command: Sequence[str]) -> bool:
    """Whether a command from `install_command` is uv's, and not pip's."""
    return command[1] == "pip"


def pip_settings(target: Target) -> dict[str, str]:
    """Return pip's variables. Where it stands in for uv, it gets uv's indexes."""
    # A quiet pip would answer each question with nothing, which reads as "nothing to do".
    settings = {"PIP_USER": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_QUIET": "0"}
    for uv_name, pip_name in _PIP_NAMES.items() if target.installer == "uv" else ():
        if (value := os.environ.get(uv_name)) and pip_name not in os.environ:
            settings[pip_name] = value.replace(",", " ") if "LINKS" in uv_name else value
    return settings


def _uv_file_with(setting: re.Pattern[str], target: Target) -> str | None:
    """Return a file of uv's settings that has this setting."""
    project = os.path.dirname(target.lock_file or target.prefix or "")
    user = os.environ.get("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME") or "~/.config"
    paths = [os.path.join(project, name) for name in ("uv.toml", "pyproject.toml")]
    paths += [os.path.expanduser(os.path.join(user, "uv", "uv.toml")), "/etc/uv/uv.toml"]
    paths = [named] if (named := os.environ.get("UV_CONFIG_FILE")) else paths
    return next((path for path in paths if setting.search(FileView().read_text(path))), None)


def find_user_tool(name: str) -> str | None:
    """Return a tool, also from the usual folders, which a batch job's PATH often lacks."""
    return find_tool(name) or find_in(map(os.path.expanduser, _TOOL_HOMES), name)


def _pips(target: Target) -> Iterator[str]:
    """Yield each pip as an argument for the target's Python, which can run one from a wheel."""
    for folder in target.import_path:
        if os.path.isfile(runner := os.path.join(folder, "pip", _PIP_RUNNER)):
            yield runner
        elif os.path.isfile(os.path.join(folder, "pip", "__main__.py")):
            yield "-mpip"
    base = glob.escape(target.base_prefix or target.prefix or "")
    series = dotted(release(target.python_version))
    library = f"{base}/Lib" if os.name == "nt" else f"{base}/lib*/python{series}*"
    # Debian and Fedora keep the standard library's wheel in a folder of their own.
    for folder in (f"{library}/ensurepip/_bundled", f"{base}/share/python-wheels"):
        yield from (f"{wheel}/pip" for wheel in sorted(glob.glob(f"{folder}/pip-*.whl")))
    for folder in (f"{library}/site-packages", f"{base}/lib/python3/dist-packages"):
        yield from glob.glob(f"{folder}/pip/{_PIP_RUNNER}")


def without_routine(tell: Tell) -> Tell:
    """Return a `tell` that passes on only an installer's slow steps, and each of those once."""
    told: set[str] = set()

    def filtered(line: str) -> None:
        if not (_ROUTINE.match(line) or line in told):
            tell(line)
        if line.startswith("  "):  # as `run_installer` indents an installer's lines
            told.add(line)

    return filtered


def run_for_target(
    target: Target,
    command: Sequence[str],
    scratch: str,
    tell: Tell,
    seconds: float | None = None,
    further: Mapping[str, str] | None = None,
) -> None:
    """Run pip or uv with its settings for the target's own project, and `further` variables."""
    # The scratch folder is on the target's disk. /tmp is often too small for these wheels.
    variables = {**pip_settings(target), **(further or {}), "TMPDIR": scratch}
    # Otherwise uv takes its indexes from the working folder, which may be a stranger's.
    own_project = os.path.dirname(target.lock_file or target.prefix or target.executable)
    variables["UV_PROJECT"] = os.environ.get("UV_PROJECT", own_project)
    variables |= project_settings(target, scratch)
    run_installer(command, variables, own_project if target.lock_file else None, tell, seconds)


def run_installer(
    command: Sequence[str],
    variables: Mapping[str, str],
    folder: str | None,
    tell: Tell,
    seconds: float | None = None,
) -> None:
    """Run it and pass on its output, by default with no time limit: a download may take an hour.

    It must not outlive whycuda, or leave bytecode in the target.
    """
    last_lines: deque[str] = deque(maxlen=_LINES_KEPT)
    with closing(Processes(os.environ, folder or "")) as processes:
        try:
            child = processes.start(command, {**variables, **_SETTINGS})
        except Unavailable as error:
            raise StepError(str(error)) from None
        timer, started = threading.Timer(seconds or 0, processes.end, [child]), time.monotonic()
        with child:
            assert child.stdin and child.stdout
            child.stdin.close()
            try:
                if seconds:
                    timer.start()
                for line in filter(bytes.strip, child.stdout):
                    last_lines.append(_CREDENTIALS.sub("", decoded(line).strip()))
                    tell(f"  {last_lines[-1]}")
            except BaseException:
                processes.end(child)
                raise
            finally:
                timer.cancel()
    if child.returncode and seconds and time.monotonic() - started >= seconds:
        raise OutOfTime(f"the installer had not finished after {seconds:.0f} s")
    if child.returncode:
        complaints = [line for line in last_lines if _COMPLAINT.match(line)] or last_lines
        reason = complaints[-1] if complaints else f"status {child.returncode}"
        is_offline = any(map(_UNREACHABLE.search, last_lines))
        raise (Unreachable if is_offline else StepError)(f"the installer failed: {reason}")
