"""A twin of a Python environment: the same tree in another place, where files can be replaced.

Libraries find each other by relative paths, so the twin has every file, and real folders. Code is
shared by hard links. Nothing guards those, so the small files that programs write to are copied.
"""

import contextlib
import glob
import os
import re
import shutil
from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.experiment.isolation.edits import Edits, make_entry
from whycuda.model.command import Command
from whycuda.repair.disk import files
from whycuda.repair.disk.changes import MakeLink, PlaceFile, WriteFile
from whycuda.repair.engine.expansion import NewEntry
from whycuda.repair.places import STORE_NAME

_CODE = re.compile(r"\.(py[ci]?|so(\.\d+)*|a|lib|h|hpp|cuh)$", re.I)
_LARGEST_COPY, _LARGEST_BINARY_COPY = 1 << 20, 16 << 20
_SCRIPT_FOLDERS = ("bin", "Scripts")
_LEFT_OUT = (STORE_NAME, "envs", "pkgs")
"""Backups, and what conda keeps in its base environment for the others."""
_PARTS_OF_PYTHON = ("bin/python*", "lib*/libpython*", "lib*/python*", "local/lib*/python*")


class Twin:
    def __init__(self, prefix: str, folder: str, is_shared: bool) -> None:
        """A shared prefix, such as /usr, holds other programs too, which stay where they are."""
        self.prefix, self.folder = prefix, folder
        self._real = os.path.realpath(prefix)
        self._is_made = False
        self._parts = [name for name in os.listdir(prefix) if name not in _LEFT_OUT]
        if is_shared:
            self._parts = [
                it for each in _PARTS_OF_PYTHON for it in glob.glob(each, root_dir=prefix)
            ]
        part = "|".join(re.escape(os.sep + it) for it in self._parts) if is_shared else ""
        left_out = "|".join(map(re.escape, _LEFT_OUT))
        # Source code and JSON double each backslash.
        self._spellings = {
            os.path.normcase(real.replace("\\", slash)): folder.replace("\\", slash)
            for real in (prefix, self._real)
            for slash in ("\\\\", "\\")
        }
        reals = "|".join(map(re.escape, self._spellings))
        self._mention = re.compile(
            rf"(?<![\w.-])(?:{reals})(?![\w.-])(?={part})(?![\\/]+(?:{left_out})\b)",
            re.I if os.name == "nt" else 0,
        )

    def lead(self, text: str) -> str:
        """Return the text with each path into the environment leading into the twin."""
        return self._mention.sub(lambda it: self._spellings[os.path.normcase(it[0])], text)

    def lead_command(self, command: Command) -> Command:
        program, *arguments = command.words
        if os.path.dirname(program):
            full = os.path.normpath(os.path.join(command.working_folder, program))
            program = program if self.lead(full) == full else full
        environ = {name: self.lead(value) for name, value in command.environ.items()}
        return replace(command, words=tuple(map(self.lead, (program, *arguments))), environ=environ)

    def mark(self, command: Command) -> Command:
        """Have the trace turn the real Python into the twin's, where a script starts it by path."""
        both = self.prefix + os.pathsep + self.folder
        return replace(command, environ={**command.environ, "WHYCUDA_TWIN": both})

    @contextlib.contextmanager
    def showing(self, edits: Edits, holding_folder: str) -> Iterator[None]:
        """Make the edits in the twin until the block ends. After an error it must be dropped."""
        if not self._is_made:
            for part in self._parts:
                os.makedirs(os.path.dirname(os.path.join(self.folder, part)), exist_ok=True)
                self._add(os.path.join(self._real, part), os.path.join(self.folder, part))
            self._is_made = True
        displaced: dict[str, str] = {}
        for real, new in edits.items():
            path = self._path_for(real)
            if os.path.dirname(real) not in edits:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                displaced[path] = os.path.join(holding_folder, str(len(displaced)))
                with contextlib.suppress(FileNotFoundError):
                    files.retry_if_held(os.rename, path, displaced[path])
            if new is not None:
                self._make(new, path)
        yield
        for path, old in displaced.items():
            files.discard(path)
            if os.path.lexists(old):
                files.retry_if_held(os.rename, old, path)

    def _path_for(self, real: str) -> str:
        return self.folder + real[len(self._real) :]

    def _make(self, new: NewEntry, path: str) -> None:
        match new:
            case PlaceFile(source=source) if not os.path.islink(source):
                self._add_file(source, path)
            case WriteFile(content=content):
                make_entry(replace(new, content=self._lead_bytes(content)), path)
            case MakeLink(points_to=points_to):
                make_entry(replace(new, points_to=self._link_target(new.path, points_to)), path)
            case _:
                make_entry(new, path)

    def _add(self, real: str, path: str) -> None:
        """Add a real file, link or folder to the twin, unless this user cannot read it either."""
        with contextlib.suppress(PermissionError, FileNotFoundError):
            if files.is_link(real):
                make_entry(MakeLink(real, self._link_target(real, os.readlink(real))), path)
            elif os.path.isdir(real):
                os.mkdir(path)
                for name in os.listdir(real):
                    self._add(os.path.join(real, name), os.path.join(path, name))
            elif os.path.isfile(real):
                self._add_file(real, path)

    def _add_file(self, source: str, path: str) -> None:
        is_script = os.path.basename(os.path.dirname(path)) in _SCRIPT_FOLDERS
        if not _is_shared(source, is_script):
            with open(source, "rb") as original, open(path, "xb") as copy:
                copy.write(self._lead_bytes(original.read()))
            shutil.copystat(source, path)
        elif is_script or os.name == "nt":  # a program looks for its files where it really is
            files.link_or_copy(source, path)
        else:
            _share(source, path)

    def _lead_bytes(self, content: bytes) -> bytes:
        """Lead the paths of a text file, such as a `#!` line, a `.pth` file or a pin."""
        if b"\0" in content:
            return content
        return self.lead(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def _link_target(self, link: str, points_to: str) -> str:
        """Return where a link leads in the twin. One that leaves the environment still does."""
        return self.lead(os.path.normpath(os.path.join(os.path.dirname(link), points_to)))


def _is_shared(source: str, is_script: bool) -> bool:
    """Whether the twin takes a link to the file, and no copy."""
    if os.name == "nt" and source.lower().endswith((".dll", ".exe", ".pyd")):
        # No link to a loaded file can be deleted, and whycuda may be running on these.
        return os.path.getsize(source) > _LARGEST_BINARY_COPY
    return bool(_CODE.search(source) and not is_script) or os.path.getsize(source) > _LARGEST_COPY


def _share(source: str, path: str) -> None:
    """Make a hard link, or else a symbolic one: the file may be another user's, and huge."""
    try:
        os.link(source, path)
    except OSError:
        os.symlink(source, path)
