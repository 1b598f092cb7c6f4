"""What a tool's arguments may reach. An agent may have them from a stranger's log or page."""

import os
from typing import TypeVar

from msgspec.structs import replace

from whycuda.host.processes.running import current_folder
from whycuda.loaders.view import FileView
from whycuda.model.base import WhycudaError
from whycuda.model.findings import ONLY_BY_RUNNING, Report, Unchecked
from whycuda.model.request import Request
from whycuda.observe.targets.found_code import unconfirmed_code
from whycuda.observe.targets.opening import chooser_for
from whycuda.snapshots.confirmations import record_of

_Report = TypeVar("_Report", bound=Report)

_ONLY_ITS_OWN = "the server runs only the target that it was started with"


def request_for(own: Request, python: str | None = None, program: str | None = None) -> Request:
    """Return the server's `own` target, or a static request for another that a tool has named."""
    if python is not None and program is not None:
        raise WhycudaError("give only one of python and program")
    if program is not None or (python is not None and not _is_same_python(own, python)):
        return Request(python=python, program=program, depth="static")
    found = unconfirmed_code(own)  # asked at each call, since the files may change meanwhile
    return replace(own, confirmed=bool(found and os.path.exists(record_of(found.files))))


def with_limit_told(report: _Report, request: Request) -> _Report:
    """Return the report with why nothing was run, if `request_for` has made the request static."""
    if request.depth != "static":
        return report
    told = Unchecked(ONLY_BY_RUNNING, _advice(request, "check"))
    return replace(report, unchecked=(told, *report.unchecked))


def refuse_unless_runnable(request: Request) -> None:
    """Raise for a target whose code may not run, since a repair is planned by running it."""
    if request.depth == "static":
        raise WhycudaError(_advice(request, "fix --dry-run"))
    if found := unconfirmed_code(request):
        line = found.naming_command("fix", "--dry-run")
        raise WhycudaError(f"{found.path} {found.how}. If the user trusts it, run `{line}`")


def plain_file(given: str, *, or_folder: bool = False) -> str:
    """Return a path that is safe to read. A pipe could block, or be the protocol's own."""
    path = os.path.expanduser(given)
    if not os.path.exists(path):
        raise WhycudaError(
            f"there is no file {given!r} from the server's folder, {current_folder()}"
        )
    if not (os.path.isfile(path) or (or_folder and os.path.isdir(path))):
        raise WhycudaError(f"{given!r} is not a plain file")
    return path


def _advice(request: Request, command: str) -> str:
    option = "--python" if request.python else "--program"
    return f"{_ONLY_ITS_OWN}. If the user trusts this one, run `whycuda {command} {option} PATH`"


def _is_same_python(own: Request, given: str) -> bool:
    chooser = chooser_for(own, FileView())
    named = chooser.python(given)
    if own.targets and not own.python:
        return False
    try:
        started_with = chooser.python(own.python)
    except WhycudaError:
        return False
    # Every environment's Python is a link to the same base, so the folder counts too.
    folders = {os.path.realpath(os.path.dirname(it)) for it in (named, started_with)}
    return len(folders) == 1 and os.path.realpath(named) == os.path.realpath(started_with)
