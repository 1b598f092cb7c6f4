"""The part of the disk that belongs to a target, and whether whycuda may change it."""

import os
import sys

from whycuda.host.files import nearest_existing
from whycuda.model.observed.target import Target
from whycuda.repair.disk import files
from whycuda.repair.disk.changes import StepError

_SYSTEM_FOLDERS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc")
_WINDOWS_FOLDERS = ("%SystemRoot%", "%ProgramFiles%\\WindowsApps")


def site_packages_of(target: Target) -> str:
    """Return the target's site-packages, or raise `StepError` if it has none."""
    if target.kind != "python" or target.site_packages is None:
        raise StepError(f"{target.executable} has no Python environment to change")
    return target.site_packages


def refuse_foreign_environment(target: Target) -> None:
    """Raise `StepError` unless the target has a Python environment that this user may change."""
    if target.externally_managed:
        raise StepError(f"{target.executable} is managed by the system's package manager")
    site = site_packages_of(target)
    if not target.writable:
        raise StepError(f"{site} is read-only for this user")
    refuse_if_read_only(site)


def refuse_system_folder(folder: str) -> None:
    real = os.path.realpath(folder)
    if sys.platform == "win32":
        if any(files.is_inside(real, os.path.expandvars(own)) for own in _WINDOWS_FOLDERS):
            raise StepError(f"{folder} belongs to Windows")
    elif any(files.is_inside(real, system) for system in _SYSTEM_FOLDERS):
        raise StepError(f"{folder} is managed by the system's package manager")


def refuse_if_read_only(folder: str) -> None:
    if not is_writable(folder):
        raise StepError(f"{folder} is read-only for this user")


def is_writable(folder: str) -> bool:
    """Whether files can be added to the folder, or the folder can be made."""
    folder = nearest_existing(folder)
    if sys.platform == "win32":  # where `access` does not read a folder's permissions
        from whycuda.host.windows_api import may_add_files

        return may_add_files(folder)
    return os.access(folder, os.W_OK)
