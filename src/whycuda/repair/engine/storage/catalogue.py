"""Finds repairs: in this user's state folder, and beside the backups in a target.

A journal in a target may have been moved there, copied there or written by another user. Only
this user's own record of it lets it touch anything outside that target.
"""

import contextlib
import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.model.base import WhycudaError
from whycuda.repair.disk import files
from whycuda.repair.engine.storage import journal, steps
from whycuda.repair.engine.storage.journal import Header, Journal, Move, Phase
from whycuda.repair.places import STORE_NAME, records_folder

_ID = re.compile(r"[0-9a-f]+")


class Scope(NamedTuple):
    """The repairs that a command may look at."""

    root: str = ""
    """The target's folder, with no link in its path."""
    name: str = ""
    """Which program or project, since several may share one root."""
    with_others: bool = False
    """Whether this user's repairs of every other target belong too."""

    def holds(self, found: Journal) -> bool:
        header = found.header
        same_root = is_same(found.root, self.root) or is_same(header.target_root, self.root)
        same_name = not (self.name and header.target_name) or is_same(header.target_name, self.name)
        return self.with_others or (same_root and same_name)


EVERYTHING = Scope(with_others=True)


def is_same(path: str, other: str) -> bool:
    return bool(path) and os.path.normcase(path) == os.path.normcase(other)


def journals(scope: Scope) -> list[Journal]:
    """Return the scope's repairs, oldest first, and the damaged ones whose target is unknown."""
    folder = records_folder()
    own = [found for entry in journal.phases(folder).items() if (found := _recorded(*entry))]
    here = list(_found_in(scope.root, own)) if scope.root else []
    placed = {found.record for found in here}
    elsewhere = [found for found in own if found.record not in placed]
    held = (found for found in elsewhere + here if scope.holds(found) or not found.root)
    return sorted(held, key=lambda found: found.header.started)


def unfinished(scope: Scope) -> list[Journal]:
    """Return the repairs that are running or were interrupted, newest first."""
    phases = journal.phases(records_folder()).values()
    has_stores = scope.root and os.path.lexists(os.path.join(scope.root, STORE_NAME))
    if not has_stores and not any(phase in journal.UNFINISHED for phase in phases):
        return []
    return [found for found in reversed(journals(scope)) if found.phase in journal.UNFINISHED]


def refreshed(stale: Journal) -> Journal | None:
    """Read the repair again, since it may have moved on while its lock was awaited."""
    same = (found for found in reversed(journals(Scope(stale.root))) if found.id == stale.id)
    return next((found for found in same if found.root == stale.root), None)


def from_own_record(header: Header, phase: Phase, record: str, root: str = "") -> Journal:
    """Return a repair that this user's state vouches for, whose target may have moved to `root`."""
    root = root or os.path.realpath(header.root)
    stores = {store: _present_place(store, header.root, root) for store in header.stores}
    return Journal(header, phase, root, stores, record)


def _present_place(store: str, old_root: str, root: str) -> str:
    base = journal.base_of(store)
    if files.is_inside(base, old_root):
        base = os.path.normpath(os.path.join(root, os.path.relpath(base, old_root)))
    else:
        base = os.path.realpath(base)
    return os.path.join(base, STORE_NAME, os.path.basename(store))


def _recorded(name: str, phase: Phase) -> Journal | None:
    folder, repair_id = records_folder(), name.partition("-")[0]
    try:
        header = _read_header(folder, name, phase)
    except WhycudaError as error:
        path = journal.header_path(folder, name, phase)
        if not os.path.lexists(path):
            return None  # it has just been pruned or rolled back
        return _damaged(_blank_header(repair_id, "", path), phase, name, error)
    found = from_own_record(header, phase, name)
    with contextlib.suppress(WhycudaError):
        if phase != "undone":
            stored = journal.phases(found.store).get(repair_id)
            return found._replace(phase=_agreed_phase(phase, stored))
    return found


def _agreed_phase(recorded: Phase, stored: Phase | None) -> Phase:
    """Return the phase: `applied` only if both headers say so, or else the store's, the newer."""
    return recorded if stored is None or stored == "applied" else stored


def _read_header(folder: str, name: str, phase: Phase) -> Header:
    """Read a header. Raise if it names anything but stores, since those are deleted in the end."""
    header, repair_id = journal.read_header(folder, name, phase), name.partition("-")[0]
    ending = os.sep + os.path.join(STORE_NAME, repair_id)
    paths = [os.path.normpath(store) for store in header.stores]
    are_stores = all(os.path.isabs(store) and store.endswith(ending) for store in paths)
    if header.id != repair_id or not os.path.isabs(header.root) or not are_stores:
        raise WhycudaError(f"the journal of repair {repair_id} cannot be read: it names no backups")
    return header


def _found_in(root: str, own: Sequence[Journal]) -> Iterator[Journal]:
    folder = os.path.join(root, STORE_NAME)
    try:
        names = journal.names_in(folder) if files.is_folder(folder) else []
    except WhycudaError:
        return
    for repair_id in filter(_ID.fullmatch, sorted(names)):
        store = os.path.join(folder, repair_id)
        if not files.is_folder(store) or _is_planted(store, root):
            continue
        records = [each for each in own if each.id == repair_id]
        try:
            yield from filter(None, [_in_store(root, store, records)])
        except WhycudaError as error:
            if os.path.lexists(store) and not any(each.root == root for each in records):
                record = next((each.record for each in records if each.damage), None)
                yield _damaged(_blank_header(repair_id, root, store), "applied", record, error)


def _is_planted(store: str, root: str) -> bool:
    """Whether a stranger made the store, as in /tmp, where it could name others' files."""
    if sys.platform == "win32":
        return False
    try:
        folder = os.stat(root)
        trusted = (os.geteuid(), folder.st_uid, 0)
        return bool(folder.st_mode & stat.S_ISVTX) and os.lstat(store).st_uid not in trusted
    except OSError:
        return True


def _in_store(root: str, store: str, records: Sequence[Journal]) -> Journal | None:
    repair_id = os.path.basename(store)
    phase = journal.phases(store).get(repair_id)
    if phase is None and not journal.step_numbers(store):
        return None  # it holds only backups for a repair of another folder
    for own in records:
        if own.record and not own.damage and _is_record_of(own, root, phase):
            return from_own_record(own.header, _agreed_phase(own.phase, phase), own.record, root)
    unreadable = next((each for each in records if each.damage), None)
    if unreadable and unreadable.is_newer:
        raise journal.NewerFormatError(unreadable.damage)
    header = _stored_header(store, phase)
    # An earlier release kept the header only in the state folder, where the original's may be.
    originals = (each.header for each in records if each.record == repair_id and not each.damage)
    header = header or next(originals, None) or _header_from_steps(root, store)
    inside = (each for each in header.stores if files.is_inside(each, header.root))
    places = {each: _present_place(each, header.root, root) for each in inside}
    stores = {each: place for each, place in places.items() if files.is_inside(place, root)}
    if next(iter(stores.values()), None) != store:
        raise WhycudaError(f"the journal in {store} cannot be read: it is of another folder")
    phase = phase or (unreadable.phase if unreadable else _phase_from_slots(store, header))
    record = unreadable.record if unreadable else None
    return Journal(header, phase, root, stores, record, vouched=False)


def _is_record_of(own: Journal, root: str, phase: Phase | None) -> bool:
    """Whether the store in `root` is the recorded one, and not a copy of it."""
    if own.phase == "undone":
        return is_same(own.root, root) and phase in ("undone", "pruning")
    if is_same(own.root, root):
        return True
    try:
        return os.path.samefile(own.store, os.path.join(root, STORE_NAME, own.id))
    except (FileNotFoundError, NotADirectoryError):
        return files.is_inside(own.store, own.root)
    except OSError:
        return False


def _stored_header(store: str, phase: Phase | None) -> Header | None:
    """Return the store's header, or None for a damaged one, since the steps tell enough."""
    try:
        return _read_header(store, os.path.basename(store), phase) if phase else None
    except journal.NewerFormatError:
        raise
    except WhycudaError:
        return None


def _header_from_steps(root: str, store: str) -> Header:
    numbers = journal.step_numbers(store)
    written = [journal.read_step(store, number) for number in numbers]
    moves = [move for step in written for move in step.moves]
    old_root = _root_when_made(root, store, moves)
    oldest = journal.step_path(store, numbers[0]) if numbers else store
    summaries = (f"a step with {len(step.moves) + len(step.variables)} changes" for step in written)
    header = _blank_header(os.path.basename(store), old_root, oldest)
    return replace(header, summaries=tuple(summaries))


def _root_when_made(root: str, store: str, moves: Sequence[Move]) -> str:
    """Return that folder, of those that the steps changed, whose backups and files are here."""
    signs: Counter[str] = Counter()
    for move in moves:
        base = journal.base_of(steps.store_of(move))
        if is_same(base, root):
            return root
        if files.is_inside(move.path, base):
            slot = os.path.join(store, *journal.slot_name(move).split("/"))
            path = os.path.join(root, os.path.relpath(move.path, base))
            here = [slot + ".old", slot + ".new", *([path] if move.new else [])]
            signs[base] += any(map(os.path.lexists, here))
    return next((base for base, count in signs.most_common(1) if count), root)


def _phase_from_slots(store: str, header: Header) -> Phase:
    """Return `applied` if every step is there, with no scratch folder and no waiting file."""
    if os.path.lexists(os.path.join(store, "scratch")):
        return "applying"
    slots = (os.path.join(store, name) for name in journal.names_in(store) if name.isdigit())
    waiting = (name.endswith(".new") for folder in slots for name in journal.names_in(folder))
    is_whole = len(journal.step_numbers(store)) == len(header.summaries)
    return "applied" if is_whole and not any(waiting) else "applying"


def _blank_header(repair_id: str, root: str, dated_by: str) -> Header:
    try:
        started = datetime.fromtimestamp(os.lstat(dated_by).st_mtime, timezone.utc)
    except (OSError, ValueError, OverflowError):
        started = datetime.now(timezone.utc)
    date, store = started.isoformat("T", "microseconds"), os.path.join(root, STORE_NAME, repair_id)
    return Header(id=repair_id, command="", started=date, root=root, stores=(store,))


def _damaged(header: Header, phase: Phase, record: str | None, error: WhycudaError) -> Journal:
    stores = {store: store for store in header.stores if header.root}
    is_newer = isinstance(error, journal.NewerFormatError)
    return Journal(header, phase, header.root, stores, record, False, str(error), is_newer)
