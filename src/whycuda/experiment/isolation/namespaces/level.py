"""Prepares a trial in namespaces: which folders it may change, and the changes that it is shown."""

import contextlib
import glob
import os
import stat
import sys
from collections.abc import Iterator

assert sys.platform == "linux"

from whycuda.experiment.isolation.edits import Edits, make_entry
from whycuda.experiment.isolation.linux.confinement import Confinement, Launch
from whycuda.experiment.isolation.linux.network import HARMLESS_SOCKETS, own_addresses
from whycuda.experiment.isolation.linux.written_folders import named_folders, usual_folders
from whycuda.experiment.isolation.namespaces import entering
from whycuda.host.files import names_or_empty, read_or_empty
from whycuda.host.ports import listening_ports
from whycuda.model.command import Command
from whycuda.repair.disk.files import is_folder, is_inside
from whycuda.repair.engine.storage.journal import FOLDER
from whycuda.repair.places import root_of


class Namespaces(Confinement):
    name = "namespaces"

    @contextlib.contextmanager
    def _prepared(
        self, command: Command, edits: Edits, folder: str, writable: list[str]
    ) -> Iterator[Launch]:
        environment = [os.path.realpath(root_of(self._target))] if self._target else []
        layer = os.path.join(folder, "layer")
        _fill_layer(layer, edits)
        disk = {
            "folder": folder,
            "layer": layer,
            "removed": list(_removed_paths(edits)),
            "changed": _changed_folders(edits, environment),
            "needed": usual_folders(command),
            "wanted": named_folders(command) + environment,
            "writable": writable,
            "sockets": list(_service_sockets()),
        }
        yield Launch(
            entering.__name__,
            {"disk": disk, "addresses": own_addresses(), "ports": list(listening_ports())},
        )


def _fill_layer(layer: str, edits: Edits) -> None:
    """Make each new entry at its full path beneath `layer`."""
    for path, new in edits.items():
        if new is not None:
            if os.path.dirname(path) not in edits:
                os.makedirs(layer + os.path.dirname(path), exist_ok=True)
            make_entry(new, layer + path)


def _removed_paths(edits: Edits) -> Iterator[str]:
    """Yield what must be hidden. An overlay merges a new folder with the one that it replaces."""
    for path, new in edits.items():
        if new is None:
            yield path
        elif new == FOLDER and is_folder(path):
            entries = (os.path.join(path, name) for name in names_or_empty(path))
            yield from (entry for entry in entries if entry not in edits)


def _changed_folders(edits: Edits, environment: list[str]) -> list[str]:
    """Return real folders that hold all the edits: the environment, and the nearest for others."""
    found = set()
    for parent in {os.path.dirname(path) for path in edits} - edits.keys():
        holders = (root for root in environment if is_inside(parent, root))
        found.add(next(holders, parent))
    return sorted(found)


def _service_sockets() -> Iterator[str]:
    """Yield the machine's Unix sockets, which a read-only mount leaves within reach."""
    rows = (row.split(None, 7) for row in read_or_empty("/proc/net/unix").splitlines())
    paths = {os.fsdecode(row[7]) for row in rows if len(row) > 7 and row[7].startswith(b"/")}
    # The table lacks those that were passed into this container.
    paths.update(glob.glob("/run/*"), glob.glob("/run/*/*"), glob.glob("/run/*/.s.*"))
    for path in paths:
        with contextlib.suppress(OSError):
            is_socket = stat.S_ISSOCK(os.stat(path).st_mode)
            if is_socket and not (real := os.path.realpath(path)).startswith(HARMLESS_SOCKETS):
                yield real
