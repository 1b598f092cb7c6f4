"""A project's files as they will be. Nothing here writes to the disk."""

import difflib
import os
from collections.abc import Iterator
from typing import NamedTuple

from whycuda.host.saved_text import SavedText, line_end_of, lines_of
from whycuda.model.observed.project import Declaration, Project
from whycuda.model.observed.target import Target
from whycuda.observe.projects.listing import ProjectListing
from whycuda.observe.projects.origins import holds_here
from whycuda.observe.projects.reading import read_project
from whycuda.repair.disk.changes import StepError


class ProjectError(StepError):
    """The project cannot take a change, which its environment alone still could."""


class FileEdit(NamedTuple):
    path: str
    before: bytes | None
    """None where there is no such file."""
    after: bytes


def bytes_of(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ProjectError(f"cannot read {path}: {error.strerror}") from None


class Draft:
    """Holds each text with Unix line ends, and gives it its own back at the end."""

    def __init__(self, project: Project, target: Target) -> None:
        self._project, self._target = project, target
        self._saved: dict[str, bytes | None] = {}
        self._texts: dict[str, str] = {}
        self._added: dict[str, bytes] = {}

    def read(self, path: str) -> str:
        if path not in self._texts:
            self._saved[path] = bytes_of(path)
            self._texts[path] = _unix(SavedText.decode(self._saved[path] or b"").text)
        return self._texts[path]

    def write(self, path: str, text: str) -> None:
        self.read(path)
        self._texts[path] = text

    def add_file(self, path: str, content: bytes) -> None:
        self._added[path] = content

    @property
    def listing(self) -> ProjectListing:
        return read_project(self._project, self._target, self.read)

    def entries(self, name: str, *, conda: bool = False) -> list[Declaration]:
        """Return a package's entries that hold here, from the end, so that edits shift none."""
        named = (it for it in reversed(self.listing.named(name)) if it.conda == conda)
        return [it for it in named if holds_here(it.marker, self._target)]

    def edits(self) -> tuple[FileEdit, ...]:
        edits = []
        for path, text in self._texts.items():
            old = SavedText.decode(self._saved[path] or b"")
            if text != _unix(old.text):
                new = old._replace(text=_with_line_ends_of(old.text, text))
                edits.append(FileEdit(path, self._saved[path], new.encode()))
        edits += (FileEdit(path, bytes_of(path), new) for path, new in self._added.items())
        return tuple(edit for edit in edits if edit.before != edit.after)


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")


def _with_line_ends_of(old: str, new: str) -> str:
    """Return the new text, in which each line that stays has its own end again."""
    saved, lines, usual = lines_of(old), lines_of(new), line_end_of(old, "\n")
    matcher = difflib.SequenceMatcher(None, list(map(_unix, saved)), lines, autojunk=False)
    lines = [line.replace("\n", usual) for line in lines]
    for start, place, size in matcher.get_matching_blocks():
        lines[place : place + size] = saved[start : start + size]
    return "".join(lines)


def describe_edit(edit: FileEdit) -> Iterator[str]:
    """Yield an edit's lines in a plan. A change in TOML follows the header of its table."""
    if edit.path.endswith(".whl"):
        yield f"+ {edit.path}, an empty package that keeps the real one out"
        return
    yield f"{'~' if os.path.exists(edit.path) else '+'} {edit.path}"
    old, new = (SavedText.decode(it or b"").text.splitlines() for it in (edit.before, edit.after))
    shown = None
    for kind, start, end, first, last in difflib.SequenceMatcher(
        None, old, new, False
    ).get_opcodes():
        changed = [f"-   {it}" for it in old[start:end] if it.strip()]
        changed += [f"+   {it}" for it in new[first:last] if it.strip()]
        if kind == "equal" or not changed:
            continue
        header = next((it for it in reversed(new[:first]) if it.startswith("[")), None)
        if header and header != shown and not changed[0].startswith("+   ["):
            yield f"~   {(shown := header)}"
        yield from changed
