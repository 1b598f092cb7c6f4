"""Changes a project's files within a repair, and sees to it that a sync has nothing left to do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from whycuda.model.repairs import ReplacePackages
from whycuda.model.requirements import normalised
from whycuda.model.snapshot import Snapshot
from whycuda.repair.disk.changes import Remove, StepError, WriteFile
from whycuda.repair.engine.transaction import Transaction
from whycuda.repair.packages.downloads import Downloads
from whycuda.repair.packages.replacing import linked_into
from whycuda.repair.preparing import as_step_error, prepare
from whycuda.repair.projects.draft import ProjectError, bytes_of
from whycuda.repair.projects.editing import ProjectEdit, tool_of
from whycuda.repair.projects.tools.base import NoDryRun, Pending


@dataclass
class SyncOutcome:
    words: str = ""


@contextmanager
def changing_project(
    edit: ProjectEdit | None,
    transaction: Transaction,
    snapshot: Snapshot,
    downloads: Downloads | None,
) -> Iterator[SyncOutcome]:
    """Make the edit, if there is one, after the block has changed the packages.

    After a `StepError` the caller must take back the steps that were made.
    """
    change = _ProjectChange(edit, transaction, snapshot, downloads) if edit and downloads else None
    yield (outcome := SyncOutcome())
    outcome.words = change.make() if change else ""


class _ProjectChange:
    def __init__(
        self, edit: ProjectEdit, transaction: Transaction, snapshot: Snapshot, downloads: Downloads
    ) -> None:
        self._edit, self._transaction, self._snapshot = edit, transaction, snapshot
        self._downloads, self._tool = downloads, tool_of(edit.project, snapshot.target)
        self._drift = Pending()
        """What a sync would have done anyway, which is not this repair's to do."""
        with suppress(StepError):  # files that do not resolve may be the very fault
            self._drift = self._tool.pending(edit.requests.names)

    def make(self) -> str:
        """Return in words how the sync went."""
        self._write_files()
        if lock := self._edit.project.lock:
            self._renew(os.path.realpath(lock))
        wheels = (it.path for it in self._edit.files if it.path.endswith(".whl"))
        stand_ins = (f"{os.path.basename(it).split('-')[0]} @ {Path(it).as_uri()}" for it in wheels)
        self._change_packages("install the empty package", ReplacePackages(tuple(stand_ins)))
        try:
            pending = self._pending()
        except NoDryRun as error:
            return f"`{self._tool.sync_words()}` was not checked, since {error}"
        if any(new := pending.beyond(self._drift)):
            self._change_packages("follow the lock", *self._following(new))
            pending = self._pending()
        if left := [name for part in pending.beyond(self._drift) for name in part]:
            raise ProjectError(f"a sync would still change {', '.join(sorted(left))}")
        if self._tool.sync_if_idle(pending):
            return f"that was after `{self._tool.sync_words()}`"
        return f"a dry run shows that `{self._tool.sync_words()}` keeps the change"

    def _write_files(self) -> None:
        files = self._edit.files
        for edit in files:
            if bytes_of(edit.path) != edit.before:
                raise ProjectError(f"{edit.path} has changed since the plan was made")
        if files:
            names = ", ".join(os.path.basename(it.path) for it in files)
            changes = (WriteFile(os.path.realpath(it.path), it.after) for it in files)
            self._transaction.apply(f"change {names}", changes)

    def _renew(self, lock: str) -> None:
        """Let the tool rewrite a copy in the lock's place, since it finds all else from there."""
        transaction, old, name = self._transaction, bytes_of(lock), os.path.basename(lock)
        self._downloads.tell(f"renewing {name}")
        transaction.apply(f"set {name} aside", [Remove(lock, regenerated=True)])
        try:
            with as_step_error():
                if old is not None:
                    Path(lock).write_bytes(old)
            self._tool.renew_lock()
            new = bytes_of(lock)
        finally:
            transaction.take_back_to(transaction.steps - 1)
        if new is None:
            raise ProjectError(f"its tool did not write {lock}")
        if old and b"\r\n" in old:
            new = new.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        if new != old:
            transaction.apply(f"renew {name}", [WriteFile(lock, new)])

    def _pending(self) -> Pending:
        """Return what a sync would do. Raise if that would take the repair back."""
        requests = self._edit.requests
        pending = self._tool.pending(requests.names)
        for request in requests.wanted:
            name = normalised(request.name)
            if (version := pending.wheels.get(name)) and not request.admits(version):
                raise ProjectError(f"a sync would still install {name} {version}")
        for name in (it.name for it in requests.excluded):
            if pending.wheels.get(name) or pending.conda.get(name):
                raise ProjectError(f"a sync would still install {name}")
        return pending

    def _following(self, pending: Pending) -> Iterator[ReplacePackages]:
        """Yield the changes that a sync would make, which here can be undone."""
        index_url = next((it.index_url for it in self._edit.requests.wanted if it.index_url), None)
        wheels = {f"{name}=={it}": "+" in it for name, it in sorted(pending.wheels.items()) if it}
        gone = tuple(name for name, it in pending.wheels.items() if it is None)
        yield ReplacePackages(tuple(it for it, is_local in wheels.items() if not is_local), gone)
        yield ReplacePackages(tuple(filter(wheels.get, wheels)), index_url=index_url)
        specs = tuple(f"{name}={it}" for name, it in pending.conda.items() if it)
        gone = tuple(name for name, it in pending.conda.items() if it is None)
        yield ReplacePackages(specs, gone, with_dependencies=True, conda=True)

    def _change_packages(self, summary: str, *repairs: ReplacePackages) -> None:
        if not (due := [it for it in repairs if it.install or it.remove]):
            return
        try:
            prepared = prepare(self._snapshot, due, None, self._downloads, by_experiment=True)
        except StepError as error:
            raise ProjectError(f"whycuda could not {summary}: {error}") from None
        with self._transaction.scratch() as scratch:
            self._transaction.apply(summary, linked_into(scratch, prepared.changes))
