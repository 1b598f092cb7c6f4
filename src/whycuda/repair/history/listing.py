"""Reads past repairs. A check asks for interrupted ones, so imports are light."""

import contextlib
import os
from collections.abc import Iterator

from whycuda.host.environ import THIS_OS
from whycuda.host.shell.quoting import quote
from whycuda.model.base import WhycudaError
from whycuda.model.findings import Unchecked
from whycuda.model.observed.target import Target
from whycuda.model.results.fix import PastRepair, RepairState
from whycuda.repair.disk import files
from whycuda.repair.engine.storage import catalogue, journal, steps
from whycuda.repair.engine.storage.catalogue import EVERYTHING, Scope
from whycuda.repair.engine.storage.journal import Journal
from whycuda.repair.history.scopes import scope_of_target


def interrupted_repairs(target: Target | None = None) -> tuple[Unchecked, ...]:
    """Report the target's half-made repairs, or every target's. Changes nothing, never raises."""
    try:
        return tuple(_interrupted(scope_of_target(target) if target else EVERYTHING))
    except (WhycudaError, OSError) as error:
        return (Unchecked("earlier repairs", str(error)),)


def _interrupted(scope: Scope) -> Iterator[Unchecked]:
    for found in catalogue.unfinished(scope):
        if found.phase == "pruning" or _is_running(found):
            continue
        if damage := steps.damage_in(found):
            yield Unchecked(found.root or "earlier repairs", describe_damage(found, damage))
        elif steps.is_in_reach(found):
            why = f"repair {found.id} was interrupted and may be half made"
            yield Unchecked(found.root, f"{why}; `{_undo_command(found)}` rolls it back")


def _undo_command(found: Journal) -> str:
    """Return the command, naming the target unless this user's record leads to it."""
    if found.vouched and found.root == os.path.realpath(found.header.root):
        return f"whycuda undo {found.id}"
    return f"whycuda undo {found.id} --python {quote(found.root, THIS_OS)}"


def describe_damage(found: Journal, damage: str) -> str:
    state = "may be half made, and " if found.phase in journal.UNFINISHED else ""
    forget = "" if found.is_newer else f"; `whycuda history --prune {found.id}` forgets it"
    return f"repair {found.id} {state}cannot be taken back: {damage}{forget}"


def _is_running(found: Journal) -> bool:
    from whycuda.repair.engine.locks import BusyError, locked

    try:
        with locked(found.root, patience=0):
            return False
    except BusyError:
        return True


def past_repairs(scope: Scope = EVERYTHING) -> tuple[PastRepair, ...]:
    return tuple(map(describe, catalogue.journals(scope)))


def count_outside(scope: Scope) -> int:
    """Count this user's repairs of other targets."""
    every = catalogue.journals(scope._replace(with_others=True))
    return len(every) - len(catalogue.journals(scope))


def describe(found: Journal) -> PastRepair:
    is_running = found.phase in journal.UNFINISHED and _is_running(found)
    damage = "" if is_running else steps.damage_in(found)
    notes = [damage] if damage else []
    if not damage and found.phase == "applied" and not os.path.isdir(found.store):
        notes.append("its backups are not there; if what it repaired was moved, name its new place")
    unfinished: RepairState = "running" if is_running else "interrupted"
    state = found.phase if found.phase in ("applied", "undone") else unfinished
    return PastRepair(
        id=found.id,
        command=found.header.command,
        started=found.header.started,
        target=found.root,
        state="damaged" if damage else state,
        steps=found.header.summaries,
        backup_bytes=_backup_bytes(found),
        notes=tuple(notes),
    )


def _backup_bytes(found: Journal) -> int:
    total = 0
    for store in found.stores.values():
        for path in files.files_under(store):
            with contextlib.suppress(OSError):
                total += os.lstat(path).st_size
    return total
