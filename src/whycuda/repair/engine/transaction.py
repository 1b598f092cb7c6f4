"""Changes to files as one repair, which happens in full or not at all and can be undone."""

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone

from msgspec.structs import replace

from whycuda.model.base import WhycudaError
from whycuda.repair.disk import files, owners
from whycuda.repair.disk.changes import Change, SaveVariable, StepError
from whycuda.repair.disk.environment import is_writable
from whycuda.repair.engine import moves, user_variables
from whycuda.repair.engine.expansion import Edit, expand
from whycuda.repair.engine.holders import describe_failure, refuse_if_mapped
from whycuda.repair.engine.inventory import installed_under
from whycuda.repair.engine.locks import locked
from whycuda.repair.engine.signals import uninterrupted
from whycuda.repair.engine.storage import catalogue, journal, steps, stores
from whycuda.repair.engine.storage.catalogue import Scope
from whycuda.repair.engine.storage.journal import (
    Header,
    Journal,
    Move,
    Omissions,
    StoredStep,
)
from whycuda.repair.engine.undoing import reversal
from whycuda.repair.places import STORE_NAME, records_folder
from whycuda.snapshots.state import state_folder


@contextlib.contextmanager
def open_transaction(
    root: str,
    command: str,
    own_folders: Iterable[str] = (),
    *,
    target: Scope | None = None,
    recovering: bool = True,
) -> Iterator["Transaction"]:
    """Lock the target's folder, and roll back what an interrupted repair left there.

    The steps are kept if the block ends normally, and rolled back if it raises. Backups go under
    `root`. `own_folders` are further folders of the target, which links may lead into. `target`
    is what the repair is made for, where `root` alone does not say.
    Call `history.undo.recover_all` first, to tell the user of interrupted repairs. One that
    only wants a scratch folder, to show a plan, is not `recovering`.
    """
    root = os.path.realpath(root)
    target = target or Scope(root)
    with locked(root, needs_state=True):
        if recovering:
            reversal.recover_readable(target if target.root == root else Scope(root))
        transaction = Transaction(root, command, own_folders, target)
        try:
            yield transaction
            transaction._commit()
        except BaseException:
            transaction._roll_back()
            raise


class Transaction:
    """One repair in the making. It writes nothing until it is asked for scratch or a step."""

    def __init__(self, root: str, command: str, own_folders: Iterable[str], target: Scope) -> None:
        self.id = os.urandom(4).hex()
        """The name by which `whycuda undo` knows the repair."""
        self._own_folders = (root, *map(os.path.realpath, own_folders))
        self._summaries: list[str] = []
        self._header = Header(
            id=self.id,
            command=command,
            started=datetime.now(timezone.utc).isoformat(timespec="microseconds"),
            root=root,
            stores=(),
            target_root=target.root if target.root != root else "",
            target_name=target.name,
            digests=(),
        )

    @property
    def _journal(self) -> Journal:
        return catalogue.from_own_record(self._header, "applying", self.id)

    @property
    def steps(self) -> int:
        return len(self._summaries)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[str]:
        """Yield an empty folder on the target's file system.

        Recovery deletes one that a kill leaves.
        """
        with _as_step_error(self._header.root):
            self._begin()
            owners.make_shared_folder(self._scratch_folder)
            folder = files.new_folder(self._scratch_folder)
            try:
                yield folder
            finally:
                files.discard(folder)

    def apply(self, summary: str, changes: Iterable[Change]) -> None:
        """Make the changes, in order, as one step. After a `StepError` none of them is made.

        Missing folders are created. A file that a running process has mapped is refused.
        """
        number = self.steps + 1
        changes = list(changes)
        variables = tuple(change for change in changes if isinstance(change, SaveVariable))
        with _as_step_error(self._header.root):
            to_files = (change for change in changes if not isinstance(change, SaveVariable))
            edits = expand(to_files, self._own_folders)
            refuse_if_mapped([edit.path for edit in edits if edit.replaces])
            self._begin(in_root=bool(edits))
            try:
                staged = self._stage(edits, number)
                self._write_step(number, StoredStep(moves=staged, variables=variables))
                for move in staged:
                    moves.make(move)
                moves.flush_folders(staged)
                for variable in variables:
                    user_variables.make(variable)
            except OSError:
                self._take_back(number)
                raise
        self._summaries.append(summary)

    def _write_step(self, number: int, step: StoredStep) -> None:
        """Journal the step, and vouch for one that leaves the root: others may write the store."""
        if steps.reaches_outside(step, self._header.root):
            self._record(digests=(*(self._header.digests or ()), journal.digest_of(step)))
        journal.write_step(self._header.stores[0], number, step)

    def _record(self, **fields: tuple[str, ...]) -> None:
        """Change fields of the header, once this user's record has them."""
        journal.write_record(self.id, "applying", header := replace(self._header, **fields))
        self._header = header

    def take_back_to(self, steps: int) -> tuple[str, ...]:
        """Take back the latest steps, until only so many are left. Return notes on what stays."""
        edited: list[str] = []
        while self.steps > steps:
            edited += self._take_back(self.steps)
            self._summaries.pop()
        kept = os.path.join(STORE_NAME, self.id, journal.KEPT_NAME)
        stays = f"so it stays, with whycuda's change in it; the earlier file is in {kept}"
        return tuple(f"{path} was edited meanwhile, {stays}" for path in dict.fromkeys(edited))

    def _take_back(self, number: int) -> list[str]:
        """Take a step back, and return the files that stay because someone has edited them."""
        found, edited, omissions = self._journal, list[str](), Omissions()
        try:
            if number in journal.step_numbers(found.store):
                made = steps.read(found, number).moves
                edited, omissions = reversal.edited_meanwhile(found, made)
            reversal.take_back_step(found, number, omissions)
        except OSError as error:
            raise WhycudaError(f"cannot take a step back: {describe_failure(error)}") from error
        return edited

    @property
    def _scratch_folder(self) -> str:
        return os.path.join(self._header.stores[0], "scratch")

    def _begin(self, *, in_root: bool = True) -> None:
        if not self._header.stores:
            root = self._header.root
            present = (os.path.basename(each.metadata) for each in installed_under(root))
            self._header = replace(self._header, packages=tuple(present))
            in_root = in_root and _can_hold_stores(root)
            self._add_store(root if in_root else os.path.realpath(state_folder()))

    def _add_store(self, folder: str) -> str:
        store = os.path.join(folder, STORE_NAME, self.id)
        if store not in self._header.stores:
            if not _can_hold_stores(folder):  # or else it could not be cleared away
                raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.path.dirname(store))
            self._record(stores=(*self._header.stores, store))
        stores.make_store(store)
        if not files.is_inside(store, self._header.root):
            stores.hide_from_git(store)
        journal.write_header(self._header.stores[0], self.id, "applying", self._header)
        files.flush(os.path.dirname(store))
        files.flush(folder)
        return store

    def _stage(self, edits: list[Edit], number: int) -> tuple[Move, ...]:
        edited = {edit.path for edit in edits}
        slot_folders: dict[str, str] = {}
        private: list[owners.Audience] = []
        staged = []
        waiting: dict[str, Move] = {}
        for index, edit in enumerate(edits):
            folder = os.path.dirname(edit.path)
            if folder not in slot_folders:
                store = self._store_for(folder, edited)
                slot_folders[folder] = stores.make_slot_folder(store, number, folder, private)
            slot = os.path.join(slot_folders[folder], str(index))
            waiting[edit.path] = moves.stage(edit, slot, self._scratch_folder, waiting)
            staged.append(waiting[edit.path])
        parents = map(os.path.dirname, slot_folders.values())
        for folder in {*slot_folders.values(), *parents, *self._header.stores}:
            files.flush(folder)
        return tuple(staged)

    def _store_for(self, folder: str, edited: set[str]) -> str:
        """Return a store from which a rename reaches the folder: the target's, or one beside it."""
        while folder in edited or os.path.realpath(folder) != folder or not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        for store in self._header.stores:
            base = journal.base_of(store)
            if files.is_inside(folder, base) and os.stat(base).st_dev == os.stat(folder).st_dev:
                stores.make_store(store)
                return store
        return self._add_store(folder)

    def _commit(self) -> None:
        if not self._summaries:
            self._roll_back()
            return
        with _as_step_error(self._header.root):
            files.discard(self._scratch_folder)
            self._record(summaries=tuple(self._summaries))
            journal.write_header(self._header.stores[0], self.id, "applying", self._header)
            journal.advance(self._journal, "applied")

    @uninterrupted()
    def _roll_back(self) -> None:
        phase = journal.phases(records_folder()).get(self.id)
        if phase == "applying" and self._header.stores:
            with contextlib.suppress(OSError):
                files.discard(self._scratch_folder)  # first, in case the disk is full
            found = self._journal
            omissions = reversal.edited_meanwhile(found, steps.read_all(found).moves)[1]
            reversal.take_back(found, omissions)


def _can_hold_stores(folder: str) -> bool:
    stores_folder = os.path.join(folder, STORE_NAME)
    return is_writable(stores_folder) and not files.is_link(stores_folder)


@contextlib.contextmanager
def _as_step_error(root: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):  # the error may name a copy's source
            hint = "`whycuda history` shows what the backups of earlier repairs hold"
            raise StepError(f"{error.strerror} while changing {root}; {hint}") from error
        raise StepError(describe_failure(error)) from error
