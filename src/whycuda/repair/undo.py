"""Takes back finished repairs, recovers from interrupted ones, and drops backups."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator

from whycuda.model.base import WhycudaError
from whycuda.model.outcomes import PastRepair
from whycuda.repair import history
from whycuda.repair.engine import journal, registry, reversal
from whycuda.repair.engine.holders import refuse_if_mapped, why_it_failed
from whycuda.repair.engine.journal import Header, Move, Phase
from whycuda.repair.engine.locks import BusyError, locked
from whycuda.repair.environment import is_writable


def recover_all(tell: Callable[[str], None]) -> None:
    """Rolls back every interrupted repair that can be, and says what became of each."""
    for header in journal.unfinished():
        try:
            with locked(header.root, patience=0):
                if reversal.recover(header):
                    tell(f"rolled back the interrupted repair {header.id} of {header.root}")
        except BusyError:
            continue
        except WhycudaError as error:
            tell(str(error))


def undo(repair_id: str | None, tell: Callable[[str], None]) -> PastRepair:
    """With no id: an interrupted repair if there is one, or else the last that is in place."""
    header = _find(repair_id) if repair_id is not None else _last()
    with _held(header) as phase:
        if phase == "undone":
            raise WhycudaError(f"repair {header.id} has already been undone")
        if not journal.is_in_reach(header):
            raise WhycudaError(
                f"repair {header.id} cannot be undone while {header.root} is not there. If that "
                "was moved, move it back first; if it was deleted, "
                f"`whycuda history --prune {header.id}` forgets the repair"
            )
        if phase == "applied":
            _undo_applied(header)
        else:
            reversal.recover(header)
    recover_all(tell)
    return history.describe(header, "undone")


def _undo_applied(header: Header) -> None:
    for other in journal.unfinished():
        if other.root == header.root:
            reversal.recover(other)
    _refuse_if_read_only(header, header.stores)
    made = reversal.all_moves(header)
    if len(journal.step_numbers(header)) != len(header.summaries):
        raise _backups_gone(header, header.stores[0])
    for move in made:
        if move.keeps_old and not os.path.lexists(move.old_slot):
            raise _backups_gone(header, move.old_slot)
    _refuse_if_built_upon(header, made)
    reversal.refuse_if_changed(header, made)
    _refuse_if_read_only(header, {os.path.dirname(move.path) for move in made})
    refuse_if_mapped([move.path for move in made if move.new])
    journal.advance(header, "applied", "undoing")
    reversal.finish(header, "undoing")


def _refuse_if_read_only(header: Header, folders: Iterable[str]) -> None:
    """Or else the work would stop halfway."""
    for folder in sorted(folders):
        if os.path.isdir(folder) and not is_writable(folder):
            raise WhycudaError(
                f"repair {header.id} stays as it is, because {folder} is read-only for this user"
            )


def _refuse_if_built_upon(header: Header, made: list[Move]) -> None:
    paths = {move.path for move in made}
    names = {change.name for change in reversal.all_variables(header)}
    for later, phase in reversed(journal.headers()):
        if phase == "applied" and later.started > header.started:
            moved = reversal.all_moves(later) if later.root == header.root else []
            saved = reversal.all_variables(later) if names else []
            again = [move.path for move in moved if move.path in paths]
            again += [registry.title_of(change.name) for change in saved if change.name in names]
            if again:
                raise WhycudaError(
                    f"{again[0]} was changed again by repair {later.id}; undo that one first"
                )


def _backups_gone(header: Header, path: str) -> WhycudaError:
    return WhycudaError(
        f"repair {header.id} cannot be undone, because its backups are gone ({path}); "
        f"`whycuda history --prune {header.id}` forgets it"
    )


def prune(repair_id: str | None) -> tuple[PastRepair, ...]:
    """Deletes one repair's backups and record, or those of all that are finished."""
    if repair_id is not None:
        chosen = [_find(repair_id)]
    else:
        chosen = [header for header, phase in journal.headers() if phase not in journal.UNFINISHED]
    pruned = []
    for header in chosen:
        described = history.describe(header, journal.phases().get(header.id, "undone"))
        with _held(header) as phase:
            _refuse_if_read_only(header, header.stores)
            journal.advance(header, phase, "pruning")
            reversal.finish(header, "pruning")
        pruned.append(described)
    return tuple(pruned)


@contextlib.contextmanager
def _held(header: Header) -> Iterator[Phase]:
    """The repair's phase, which cannot change while the block runs."""
    with locked(header.root):
        try:
            phase = journal.phases().get(header.id)
            if phase is None:
                raise WhycudaError(f"another whycuda has just removed repair {header.id}")
            yield phase
        except OSError as error:
            raise WhycudaError(f"repair {header.id}: {why_it_failed(error)}") from error


def _find(repair_id: str) -> Header:
    phase = journal.phases().get(repair_id)
    if phase is None:
        raise WhycudaError(f"there is no repair {repair_id!r}; `whycuda history` lists them")
    return journal.read_header(repair_id, phase)


def _last() -> Header:
    applied = [header for header, phase in journal.headers() if phase == "applied"]
    candidates = journal.unfinished() + applied[::-1]
    if not candidates:
        raise WhycudaError("there is no repair to undo")
    return candidates[0]
