"""The journal's files, which later releases must open. See docs/internals/storage.md."""

import contextlib
import json
import os
import re
from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, TypeVar, cast, get_args

import msgspec

from whycuda.model.base import Record, WhycudaError
from whycuda.repair.disk import files, owners
from whycuda.repair.disk.changes import SaveVariable
from whycuda.repair.places import STORE_NAME, records_folder

FORMAT = 1
STEP_FORMAT = 2
"""Format 1 is the same, but has no `variables`."""
KEPT_NAME = "kept"
"""A store's folder for the backups that an undo could neither restore nor drop."""

Phase = Literal["applying", "applied", "undoing", "undone", "pruning"]
UNFINISHED: tuple[Phase, ...] = ("applying", "undoing", "pruning")

_HEADER_NAME = re.compile(rf"([0-9a-f]+(?:-[0-9a-f]+)?)\.({'|'.join(get_args(Phase))})\.json")
_OMISSIONS_NAME = "omissions.json"
_STEP_NAME = re.compile(r"step-(\d+)\.json")
_DAMAGE = (ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError)


class Content(Record, frozen=True, omit_defaults=True):
    """What is at a path. `anything` stands for what programs regenerate there."""

    kind: Literal["file", "link", "folder", "anything"]
    mode: int = 0
    size: int = 0
    mtime_ns: int = 0
    sha256: str = ""
    points_to: str = ""


FOLDER, ANYTHING = Content("folder"), Content("anything")


class Move(Record, frozen=True, omit_defaults=True):
    """What was at `path` goes to the old slot; then what waits in the new slot goes to `path`.

    Which slots are filled tells how far the move got, so progress needs no writing down.
    """

    path: str
    slot: str
    keeps_old: bool = False
    new: Content | None = None

    @property
    def old_slot(self) -> str:
        return self.slot + ".old"

    @property
    def new_slot(self) -> str:
        return self.slot + ".new"


class StoredStep(Record, frozen=True, kw_only=True):
    format: int = STEP_FORMAT
    moves: tuple[Move, ...]
    variables: tuple[SaveVariable, ...] = ()


class Header(Record, frozen=True, kw_only=True):
    format: int = FORMAT
    id: str
    command: str
    started: str
    root: str
    stores: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    """The folders that hold the backups. The first also holds the steps."""
    summaries: tuple[str, ...] = ()
    target_root: str = ""
    """The target's own folder, where a swap changed a cuDNN outside it."""
    target_name: str = ""
    """Which of the programs or projects that share the root it was made for."""
    packages: tuple[str, ...] | None = None
    """The metadata of each package that was installed at the start, by file name."""
    digests: tuple[str, ...] | None = None
    """The SHA-256 of each step's file that changes something outside the root."""


class Omissions(Record, frozen=True, kw_only=True):
    """The moves that an undo passes over, each by the `name` of its slot."""

    format: int = FORMAT
    skipped: frozenset[str] = frozenset()
    kept: frozenset[str] = frozenset()
    """Those of the skipped whose backup exists nowhere else."""


class Journal(NamedTuple):
    """A repair where it is now, which after a move or a copy is not where its header says."""

    header: Header
    phase: Phase
    root: str
    stores: Mapping[str, str]
    """The present place of each recorded store that may be touched."""
    record: str | None
    """The name of its header in this user's state folder."""
    vouched: bool = True
    """Whether `header` is that record, so that the repair may reach outside `root`."""
    damage: str = ""
    """Why its header cannot be read."""
    is_newer: bool = False
    """Whether that is because a newer release wrote it."""

    @property
    def id(self) -> str:
        return self.header.id

    @property
    def store(self) -> str:
        """Return the store that holds the steps."""
        return next(iter(self.stores.values()))


class NewerFormatError(WhycudaError):
    pass


_Document = TypeVar("_Document", Header, StoredStep, Omissions)


def base_of(store: str) -> str:
    """Return the folder whose files the store backs up."""
    return os.path.dirname(os.path.dirname(store))


def slot_name(move: Move) -> str:
    """Return the part of the slot's path below its store, which no move or copy changes."""
    below = move.slot.rpartition(STORE_NAME)[2]
    return "/".join(below.split(os.sep)[2:])


def header_path(folder: str, name: str, phase: Phase) -> str:
    return os.path.join(folder, f"{name}.{phase}.json")


def phases(folder: str) -> dict[str, Phase]:
    """Return the phase of each header in a store or in the state folder, by its name."""
    if not os.path.isabs(folder):  # a user of a container may have no home
        return {}
    matches = map(_HEADER_NAME.fullmatch, names_in(folder))
    return {match[1]: cast(Phase, match[2]) for match in matches if match}


def read_header(folder: str, name: str, phase: Phase) -> Header:
    """Read a header, following it if a running repair has just renamed it."""
    try:
        return _read(header_path(folder, name, phase), Header)
    except WhycudaError:
        if (later := phases(folder).get(name, phase)) == phase:
            raise
        return read_header(folder, name, later)


def write_header(folder: str, name: str, phase: Phase, header: Header) -> None:
    _write(header_path(folder, name, phase), header)


def write_record(name: str, phase: Phase, header: Header) -> None:
    """Write a repair's header into this user's state folder."""
    owners.make_folders(records_folder(), 0o700)
    write_header(records_folder(), name, phase, header)


def advance(journal: Journal, phase: Phase) -> Journal:
    """Rename both headers. The store's goes first, since other users see only that one.

    The phase is in the file's name, because a rename is atomic and works on a full disk.
    """
    has_header = bool(journal.stores) and rename_header(journal.store, journal.id, phase)
    if journal.stores and not has_header and not journal.vouched:
        write_header(journal.store, journal.id, phase, journal.header)
    if journal.record:
        rename_header(records_folder(), journal.record, phase)
    return journal._replace(phase=phase)


def rename_header(folder: str, name: str, phase: Phase) -> bool:
    """Rename a header for a new phase, and return whether the folder has that header."""
    old = phases(folder).get(name)
    if old not in (None, phase):
        before, after = header_path(folder, name, old), header_path(folder, name, phase)
        files.retry_if_held(os.rename, before, after)
        files.flush(folder)
    return old is not None


def forget(record: str) -> None:
    """Delete a repair's record from this user's state folder."""
    if phase := phases(records_folder()).get(record):
        files.discard(header_path(records_folder(), record, phase))
        files.flush(records_folder())


def step_path(store: str, number: int) -> str:
    return os.path.join(store, f"step-{number}.json")


def step_numbers(store: str) -> list[int]:
    matches = map(_STEP_NAME.fullmatch, names_in(store))
    return sorted(int(match[1]) for match in matches if match)


def read_step(store: str, number: int) -> StoredStep:
    """Return the step as it was written. `steps.read` gives what may be acted on."""
    return _read(step_path(store, number), StoredStep)


def write_step(store: str, number: int, step: StoredStep) -> None:
    _write(step_path(store, number), step)


def digest_of(step: StoredStep) -> str:
    """Return the SHA-256 that the step's file will have."""
    import hashlib

    return hashlib.sha256(_encoded(step)).hexdigest()


def read_omissions(store: str) -> Omissions:
    path = os.path.join(store, _OMISSIONS_NAME)
    return _read(path, Omissions) if os.path.lexists(path) else Omissions()


def write_omissions(store: str, omissions: Omissions) -> None:
    """Write the omissions if there are any, so that a whole undo can begin on a full disk."""
    path = os.path.join(store, _OMISSIONS_NAME)
    if not omissions.skipped:
        files.discard(path)
        return
    with contextlib.suppress(WhycudaError):
        if read_omissions(store) == omissions:
            return
    _write(path, omissions)


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise WhycudaError(f"the journal cannot be read: {files.describe_error(error)}") from error


def _encoded(document: Record) -> bytes:
    # The standard library's JSON carries file names that are not UTF-8; msgspec's does not.
    return json.dumps(msgspec.to_builtins(document)).encode()


def _write(path: str, document: Record) -> None:
    files.write_durably(path, _encoded(document))


def _read(path: str, kind: type[_Document]) -> _Document:
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # opening a pipe would never return
            raise ValueError("it is not a file")
        with open(path, "rb") as file:
            document = json.load(file)
        if document["format"] > (STEP_FORMAT if kind is StoredStep else FORMAT):
            raise NewerFormatError(f"{path} was written by a newer whycuda; upgrade to read it")
        if r"\u0000" in json.dumps(document).replace(r"\\", ""):
            raise ValueError("it holds a NUL, which no path can")
        record: _Document = msgspec.convert(document, kind)
        os.fsencode("".join(_paths_in(record)))  # this raises for a letter that no path can hold
        return record
    except (OSError, *_DAMAGE) as error:
        raise WhycudaError(f"the journal {path} cannot be read: {error}") from error


def _paths_in(record: Record) -> list[str]:
    if isinstance(record, Header):
        return [record.root, record.target_root, *record.stores]
    return [it.path + it.slot for it in record.moves] if isinstance(record, StoredStep) else []
