"""Where repairs are recorded. Every check looks there, so this imports nothing of the engine."""

import os
import sys

from whycuda.model.observed.target import Target
from whycuda.snapshots.state import state_folder

STORE_NAME = ".whycuda"
"""The folder of journals and backups, in a target's root."""


def records_folder() -> str:
    """Return the folder in which this user's state names each of their repairs."""
    return os.path.join(state_folder(), "repairs")


def root_of(target: Target) -> str:
    """Return the folder that is locked, and that holds the backups."""
    if target.site_packages:  # not the prefix, which is /usr where pip writes to /usr/local
        levels = 3
        if sys.platform == "win32":  # where a user's own site-packages is in no `Lib`
            levels = 2 if os.path.dirname(target.site_packages).lower().endswith("\\lib") else 1
        return os.path.normpath(os.path.join(target.site_packages, *[os.pardir] * levels))
    return target.prefix or os.path.dirname(os.path.realpath(target.executable))


def was_never_repaired(target: Target) -> bool:
    """Whether it is a Python with no store, and this user has repaired nothing at all."""
    places = records_folder(), os.path.join(root_of(target), STORE_NAME)
    return target.kind == "python" and not any(map(os.path.lexists, places))
