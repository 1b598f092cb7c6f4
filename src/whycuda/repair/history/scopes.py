"""Decides whose repairs a command means. The target may be too broken to start."""

import contextlib
import os

from msgspec.structs import replace

from whycuda.host.files import is_environment
from whycuda.loaders.view import FileView
from whycuda.model.base import WhycudaError
from whycuda.model.observed.target import Target
from whycuda.model.request import Request
from whycuda.observe.loads.bundled_cuda import is_cudnn_library
from whycuda.observe.targets.choosing import active_prefixes
from whycuda.observe.targets.opening import open_site, surroundings
from whycuda.repair.engine.storage.catalogue import EVERYTHING, Scope, journals
from whycuda.repair.places import root_of


def scope_of_target(target: Target) -> Scope:
    if target.kind == "program":
        return _of_program(target.executable)
    project = target.project
    return Scope(os.path.realpath(root_of(target)), os.path.realpath(project) if project else "")


def scope_of(request: Request) -> Scope:
    """Return the scope of the target that `fix` would take for the same request."""
    if len(request.targets) > 1:
        raise WhycudaError(f"give only one of --{' and --'.join(request.targets)}")
    folder = surroundings(request)[1]
    path = os.path.join(folder, os.path.expanduser(request.python or request.program or ""))
    if request.program and os.path.lexists(path):
        return _of_program(path)
    if request.python and (prefix := _environment_at(os.path.abspath(path))):
        return Scope(os.path.realpath(prefix))
    try:
        return scope_of_target(open_site(replace(request, depth="static"), FileView())[0].target)
    except WhycudaError:  # only running a script shows which Python it starts
        return scope_of_target(open_site(request, FileView())[0].target)


def scope_for_undo(request: Request, *, is_named: bool, widely: bool = False) -> Scope:
    """Return the named target, or else the active environment, or else every target.

    `widely` adds every other target to the active environment, as for a repair's id.
    """
    if is_named:
        return _even_if_gone(request)
    if active := _active_scope(request):
        return active._replace(with_others=widely)
    with contextlib.suppress(WhycudaError, OSError):  # it may hold repairs that no record names
        root = scope_of(Request(depth="static")).root
        if not hasattr(os, "geteuid") or os.stat(root).st_uid == os.geteuid():
            return Scope(root, with_others=True)
    return EVERYTHING


def _active_scope(request: Request) -> Scope | None:
    """Return the Python of `python -m whycuda` if it was ever repaired, or the active one."""
    with contextlib.suppress(WhycudaError):
        own = scope_of(request) if request.python else None
        if own and any(each.root for each in journals(own)):
            return own
    # An environment that has been moved or deleted is still the one that the user means.
    prefixes = active_prefixes(surroundings(request)[0])
    return Scope(os.path.realpath(prefixes[0])) if prefixes else None


def _even_if_gone(request: Request) -> Scope:
    try:
        return scope_of(request)
    except WhycudaError:
        for given in filter(None, (request.python, *request.applications.values())):
            scope = Scope(os.path.realpath(os.path.expanduser(given)))
            if len(request.targets) == 1 and any(each.root for each in journals(scope)):
                return scope
        raise


def _of_program(path: str) -> Scope:
    if is_cudnn_library(path):  # its names and links change with each swap
        return Scope(os.path.realpath(os.path.dirname(path)))
    return Scope(*os.path.split(os.path.realpath(path)))


def _environment_at(path: str) -> str | None:
    """Return the virtual or conda environment that the path is, or whose Python it is."""
    folder, name = os.path.split(path)
    if name.lower().startswith("python") and os.path.lexists(path) and not os.path.isdir(path):
        is_in_bin = os.path.basename(folder).lower() in ("bin", "scripts")
        path = os.path.dirname(folder) if is_in_bin else folder
    return path if is_environment(path) else None
