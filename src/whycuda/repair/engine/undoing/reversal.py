"""Takes back journalled steps, also after a kill. The caller holds the target's lock."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from whycuda.model.base import WhycudaError
from whycuda.repair.disk import files, owners
from whycuda.repair.engine import moves, user_variables
from whycuda.repair.engine.holders import describe_failure
from whycuda.repair.engine.signals import uninterrupted
from whycuda.repair.engine.storage import catalogue, journal, steps, stores
from whycuda.repair.engine.storage.journal import Journal, Move, Omissions, slot_name
from whycuda.repair.engine.undoing.changed_paths import changed_paths
from whycuda.repair.engine.undoing.plan import plan_undo
from whycuda.repair.places import records_folder

_NOTHING = Omissions()


def take_back_step(found: Journal, number: int, omissions: Omissions = _NOTHING) -> None:
    """Take one step back, or clear away one that was staged and never journalled."""
    if number in journal.step_numbers(found.store):
        effects = steps.read(found, number)
        for folder in {os.path.dirname(move.slot) for move in effects.moves}:
            stores.refuse_if_linked(folder)
            owners.make_folders(folder)  # some archives leave out empty folders
        for change in reversed(effects.variables):
            user_variables.take_back(change)
        for move in reversed(effects.moves):
            if slot_name(move) in omissions.kept:
                stores.keep_backup(move)
            elif slot_name(move) not in omissions.skipped and moves.is_made(move):
                stores.refuse_if_linked(os.path.dirname(move.path))
                moves.take_back(move)
        if omissions.skipped:
            _remove_emptied_metadata(effects.moves)
        moves.flush_folders(effects.moves)
        # Emptied slots would read as moves that were made, so the step's journal goes first.
        files.discard(journal.step_path(found.store, number))
        files.flush(found.store)
    for store in filter(files.has_no_link, found.stores.values()):
        files.discard(os.path.join(store, str(number)))


def edited_meanwhile(found: Journal, made: Iterable[Move]) -> tuple[list[str], Omissions]:
    """Return the files outside the target that someone has edited since a repair wrote them.

    A rollback leaves them, with the omissions that are returned too, and keeps their backups.
    """
    outside = (move for move in made if not files.is_inside(move.path, found.root))
    entries = changed_paths(outside, is_copy=True).values()
    edited = [it for it in entries if it.state == "changed" and os.path.isfile(it.path)]
    skipped = frozenset(slot_name(move) for entry in edited for move in entry.moves)
    return [entry.path for entry in edited], Omissions(skipped=skipped, kept=skipped)


def _remove_emptied_metadata(step: list[Move]) -> None:
    """Remove an empty `.dist-info` that a kill left, and an installer has since replaced."""
    for path in (move.path for move in step if move.new is None):
        if path.endswith(".dist-info") and files.has_no_link(path):
            with contextlib.suppress(OSError):
                os.rmdir(path)


@uninterrupted()
def take_back(found: Journal, omissions: Omissions = _NOTHING) -> None:
    """Undo a finished repair, or bring an unfinished repair or undo to its end."""
    if omissions.skipped or found.phase == "applied":
        journal.write_omissions(found.store, omissions)
    # This also mends a store whose header lags, or whose slots alone told the phase.
    found = journal.advance(found, "undoing" if found.phase == "applied" else found.phase)
    with _resumable(found, "taken back", "undo"):
        for number in reversed(journal.step_numbers(found.store)):
            take_back_step(found, number, omissions)
        has_backups = stores.clear(found, sparing_kept=True)
        if has_backups:
            journal.rename_header(found.store, found.id, "undone")
        if has_backups or found.phase == "undoing":
            _record_as_undone(found)
        elif found.record:
            journal.forget(found.record)


def recover(stale: Journal) -> tuple[str, ...] | None:
    """Roll back a half-made repair. Return notes on what stays, or None if it has since ended."""
    found = catalogue.refreshed(stale)
    if found is None or found.phase not in journal.UNFINISHED:
        return None
    if found.phase == "pruning":
        prune(found)
        return None
    try:
        plan = plan_undo(found, steps.read_all(found))
        take_back(found, plan.omissions)
    except OSError as error:
        raise WhycudaError(f"repair {found.id}: {describe_failure(error)}") from error
    return plan.notes


def recover_readable(scope: catalogue.Scope) -> None:
    """Recover the repairs of a locked root. A damaged journal is passed over."""
    for found in catalogue.unfinished(scope):
        if catalogue.is_same(found.root, scope.root) and not steps.damage_in(found):
            recover(found)


def _record_as_undone(found: Journal) -> None:
    """Mark the record as undone. A moved or copied target gets one beside the original's."""
    if found.record and found.vouched and os.path.realpath(found.header.root) == found.root:
        journal.rename_header(records_folder(), found.record, "undone")
        return
    place = hashlib.sha256(os.fsencode(found.root)).hexdigest()[:8]
    header = replace(found.header, root=found.root, stores=tuple(found.stores.values()))
    if os.path.isabs(records_folder()):
        with contextlib.suppress(OSError):  # the undo is done, with or without a home folder
            journal.write_record(f"{found.id}-{place}", "undone", replace(header, target_root=""))
    if found.record:
        journal.forget(found.record)


@uninterrupted()
def prune(found: Journal) -> None:
    """Delete the repair's backups and its record, and leave the target as it is."""
    with _resumable(found, "pruned", "history --prune"):
        if found.damage:  # there is no header to write down
            found = found._replace(vouched=True)
        found = journal.advance(found, "pruning")
        stores.clear(found, sparing_kept=False)
        if found.record:
            journal.forget(found.record)


@contextlib.contextmanager
def _resumable(found: Journal, done: str, command: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WhycudaError(
            f"repair {found.id} could not be {done} in full ({describe_failure(error)}); "
            f"`whycuda {command} {found.id}` goes on from here"
        ) from error
