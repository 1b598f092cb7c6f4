"""The journal's files. docs/formats.md describes the format, which later releases must open."""

import json
import os
import re
from typing import Annotated, Literal, TypeVar, cast, get_args

import msgspec

from whycuda.model.base import Record, WhycudaError
from whycuda.model.changes import SaveVariable
from whycuda.repair import files, owners
from whycuda.snapshots.state import state_folder

FORMAT = 1
FORMAT_WITH_VARIABLES = 2
"""Of a step that changes the registry, which an older whycuda must refuse rather than half undo."""
STORE_NAME = ".whycuda"

Phase = Literal["applying", "applied", "undoing", "undone", "pruning"]
UNFINISHED: tuple[Phase, ...] = ("applying", "undoing", "pruning")

_HEADER_NAME = re.compile(rf"([0-9a-f]+)\.({'|'.join(get_args(Phase))})\.json")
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


class Step(Record, frozen=True, kw_only=True):
    format: int = FORMAT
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


_Document = TypeVar("_Document", Header, Step)


def _headers_folder() -> str:
    return os.path.join(state_folder(), "repairs")


def _header_path(repair_id: str, phase: Phase) -> str:
    return os.path.join(_headers_folder(), f"{repair_id}.{phase}.json")


def phases() -> dict[str, Phase]:
    """Each of this user's repairs, by id."""
    matches = map(_HEADER_NAME.fullmatch, _names(_headers_folder()))
    return {match[1]: cast(Phase, match[2]) for match in matches if match}


def read_header(repair_id: str, phase: Phase) -> Header:
    return _read(_header_path(repair_id, phase), Header)


def headers() -> list[tuple[Header, Phase]]:
    """Oldest first."""
    found = [(read_header(*entry), entry[1]) for entry in phases().items()]
    return sorted(found, key=lambda pair: pair[0].started)


def unfinished() -> list[Header]:
    """Those that are running or were interrupted, newest first, where the target is in reach."""
    found = []
    for repair_id, phase in phases().items():
        if phase in UNFINISHED:
            try:
                found.append(read_header(repair_id, phase))
            except WhycudaError:
                if phases().get(repair_id) == phase:  # or else it has just moved on
                    raise
    return sorted(filter(is_in_reach, found), key=lambda header: header.started, reverse=True)


def is_in_reach(header: Header) -> bool:
    """A repair of the registry alone can be taken back after its program has been deleted."""
    if os.path.isdir(header.root):
        return True
    steps = [read_step(header, number) for number in step_numbers(header)]
    return bool(steps) and not any(step.moves for step in steps)


def write_header(header: Header) -> None:
    owners.make_folders(_headers_folder(), 0o700)
    _write(_header_path(header.id, "applying"), header)


def advance(header: Header, old: Phase, new: Phase) -> None:
    """The phase is in the file's name, because a rename is atomic and works on a full disk."""
    files.patiently(os.rename, _header_path(header.id, old), _header_path(header.id, new))
    files.flush(_headers_folder())


def forget(header: Header, phase: Phase) -> None:
    files.discard(_header_path(header.id, phase))
    files.flush(_headers_folder())


def step_path(header: Header, number: int) -> str:
    return os.path.join(header.stores[0], f"step-{number}.json")


def step_numbers(header: Header) -> list[int]:
    matches = map(_STEP_NAME.fullmatch, _names(header.stores[0]))
    return sorted(int(match[1]) for match in matches if match)


def read_step(header: Header, number: int) -> Step:
    return _read(step_path(header, number), Step)


def write_step(header: Header, number: int, step: Step) -> None:
    needed = FORMAT_WITH_VARIABLES if step.variables else FORMAT
    _write(step_path(header, number), msgspec.structs.replace(step, format=needed))


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise WhycudaError(f"the journal cannot be read: {files.in_words(error)}") from error


def _write(path: str, document: Header | Step) -> None:
    # The standard library's JSON carries file names that are not UTF-8; msgspec's does not.
    files.write_durably(path, json.dumps(msgspec.to_builtins(document)).encode())


def _read(path: str, kind: type[_Document]) -> _Document:
    try:
        with open(path, "rb") as file:
            document = json.load(file)
        if document["format"] > (FORMAT_WITH_VARIABLES if kind is Step else FORMAT):
            raise WhycudaError(f"{path} was written by a newer whycuda; upgrade to read it")
        if r"\u0000" in json.dumps(document).replace(r"\\", ""):
            raise ValueError("it holds a NUL, which no path can")
        record: _Document = msgspec.convert(document, kind)
        if isinstance(record, Header):  # this raises for a letter that no path can hold
            os.fsencode("".join((record.root, *record.stores)))
        return record
    except (OSError, *_DAMAGE) as error:
        raise WhycudaError(f"the journal {path} cannot be read: {error}") from error
