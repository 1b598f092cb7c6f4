"""Reads the notes that the hook took in each Python. `scripts/log.py` has their form."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from whycuda.host.environ import parse_environ
from whycuda.host.files import names_or_empty, read_or_empty
from whycuda.model.pins.restart import as_given
from whycuda.model.process_limits import ProcessLimit, Resource
from whycuda.model.trace import Frame, RaisedError, TracedImport, TracedSetting, TracedStart
from whycuda.observe.command.printed import frames_of

_FILES_KEPT = 50
_LIMIT = re.compile(r"^Max (.+?)  +(\d+) +(\w+)", re.M)
_RESOURCES: dict[str, Resource] = {
    "address space": "memory",
    "data size": "data",
    "open files": "files",
    "processes": "processes",
    "file size": "file-size",
    "cpu time": "time",
    "stack size": "stack",
    "locked memory": "locked-memory",
}


@dataclass
class Noted:
    """What one Python noted, from its start or its fork. Times are by `time.time`."""

    pid: int
    parent: int | None
    began: float
    last_heard: float
    is_fork: bool = False
    executable: str = ""
    working_folder: str = ""
    arguments: tuple[str, ...] = ()
    environ: dict[str, str] = field(default_factory=dict)
    limits: tuple[ProcessLimit, ...] = ()
    import_path: tuple[str, ...] = ()
    imports: dict[str, TracedImport] = field(default_factory=dict)
    settings: list[TracedSetting] = field(default_factory=list)
    variables_read: dict[str, Frame] = field(default_factory=dict)
    files_opened: list[str] = field(default_factory=list)
    started: list[TracedStart] = field(default_factory=list)
    modules_missed: dict[str, Frame] = field(default_factory=dict)
    programs_missed: dict[str, Frame] = field(default_factory=dict)
    children: dict[int, int] = field(default_factory=dict)
    """The `returncode` of each child that it waited for."""
    errors: tuple[RaisedError, ...] = ()
    """The exception that it did not catch, or that it was handling as it called `sys.exit`."""
    printed: list[tuple[RaisedError, ...]] = field(default_factory=list)
    stack: tuple[Frame, ...] = ()
    status: int | None = None
    failed_at: float | None = None
    has_ended: bool = False
    """Whether it came to its end, rather than being killed or replaced by another program."""
    is_replaced: bool = False
    errors_go_to: str = ""
    used_gpu: bool = False
    dump: str = ""
    """What faulthandler wrote after the last note."""

    def read(self, kind: str, fields: Sequence[str]) -> None:
        self.dump, self.is_replaced = "", kind == "exec"
        match kind, fields:
            case "words", _:
                self.arguments = tuple(fields)
            case "environ", _:
                self.environ = as_given(parse_environ("\0".join(fields)))
            case "limits", [text]:
                self.limits = _limits(text)
            case "path", _:
                self.import_path = tuple(fields)
            case "import", [name, file, *place]:
                began = TracedImport(module=name, file=file or None, importer=_frame(place))
                self.imports.pop(name, None)
                self.imports[name] = replace(began, succeeded=False)
            case "imported", [name, succeeded, file] if name in self.imports:
                began = self.imports[name]
                self.imports[name] = replace(
                    began, succeeded=bool(succeeded), file=file or began.file
                )
            case "not-meant", [name]:
                self.imports.pop(name, None)
            case "set", [file, line, function, name, *value]:
                place_set = Frame(file, int(line), function)
                self.settings.append(TracedSetting(name, value[0] if value else None, place_set))
            case "read", [name, file, line, function]:
                self.variables_read.setdefault(name, Frame(file, int(line), function))
            case "open", [path]:
                self.files_opened = [*self.files_opened[1 - _FILES_KEPT :], path]
            case "start", _:
                start = TracedStart(_words(fields[3:]), _frame(fields[:3]))
                self.started += [start] if start not in self.started[-1:] else []
            case "absent", [name, file, line, function]:
                self.modules_missed.setdefault(name, Frame(file, int(line), function))
            case "missed", [name, file, line, function]:
                self.programs_missed.setdefault(name, Frame(file, int(line), function))
            case "reaped", [pid, code]:
                self.children[int(pid)] = int(code)
            case _:
                self._read_ending(kind, fields)

    def _read_ending(self, kind: str, fields: Sequence[str]) -> None:
        match kind, fields:
            case "uncaught", [time, *chain]:
                self.errors, self.stack = tuple(_errors(chain)), ()
                self.status, self.failed_at = 1, float(time)
            case "handled", [_, *chain]:
                self.errors = tuple(_errors(chain))
            case "printed", [_, *chain]:
                self.printed.append(tuple(_errors(chain)))
            case "exit", [time, status, *stack]:
                self.status, self.failed_at = int(status), float(time)
                if stack or not self.status:
                    self.errors, self.stack = (), _frames(stack) if self.status else ()
            case "main-left", [""]:  # whatever `sys.exit` it met, it went on to its last line
                self.status, self.errors, self.stack = 0, (), ()
            case "main-left", _ if self.status is None:
                self.stack = _frames(fields)
            case "errors-go-to", [place]:
                self.errors_go_to = place
            case "stack", _:
                self.stack = _frames(fields)
            case "end", [time, used_gpu]:
                self.has_ended, self.used_gpu = True, bool(used_gpu)
                self.last_heard = float(time)


def read_notes(folder: str) -> list[Noted]:
    """Return each Python, in the order of their start. A fork has what its parent had by then."""
    found = [it for name in names_or_empty(folder) for it in _in_file(folder, name)]
    found.sort(key=lambda it: it.began)
    by_pid: dict[int | None, Noted] = {}
    for noted in found:
        if noted.is_fork and (parent := by_pid.get(noted.parent)):
            _inherit(noted, parent)
        by_pid[noted.pid] = noted
    return [it for it in found if it.executable]


def _in_file(folder: str, name: str) -> list[Noted]:
    """Return the Pythons that had one process id. Each `exec` makes another."""
    path, found = os.path.join(folder, name), list[Noted]()
    for line in read_or_empty(path).decode("utf-8", "surrogateescape").split("\n"):
        kind, *fields = line.replace("\x1e", "\n").split("\0")
        with suppress(ValueError, IndexError, OSError):  # a full disk may have cut the line
            if not fields:
                found[-1].dump += f"{line}\n"
            elif kind in ("begin", "fork"):
                parent, last_heard = int(fields[1] or 0) or None, os.path.getmtime(path)
                began = float(fields[0])
                found.append(Noted(int(name), parent, began, last_heard, kind == "fork"))
                if kind == "begin":
                    found[-1].executable, found[-1].working_folder = fields[2:]
            else:
                found[-1].read(kind, fields)
    return found


def _inherit(fork: Noted, parent: Noted) -> None:
    fork.executable, fork.working_folder = parent.executable, parent.working_folder
    fork.arguments, fork.environ = parent.arguments, parent.environ
    fork.limits = fork.limits or parent.limits
    fork.import_path = fork.import_path or parent.import_path
    fork.imports = parent.imports | fork.imports
    fork.settings = parent.settings + fork.settings
    fork.variables_read = fork.variables_read | parent.variables_read


def _frame(fields: Sequence[str]) -> Frame | None:
    return next(iter(_frames(fields)), None) if fields[0] else None


def _frames(fields: Sequence[str]) -> tuple[Frame, ...]:
    return frames_of(zip(fields[::3], fields[1::3], fields[2::3], strict=True))


def _errors(fields: Sequence[str]) -> Iterator[RaisedError]:
    while fields:
        end = int(fields[0]) + 1
        kind, message, path, owner, *frames = fields[1:end]
        if kind == "_Error" and message.startswith("No module named"):  # from `python -m`
            kind = "ModuleNotFoundError"
        yield RaisedError(
            type=kind,
            message=message,
            frames=_frames(frames),
            module=owner or None,
            path=path or None,
        )
        fields = fields[end:]


def _words(fields: Sequence[str]) -> tuple[str, ...]:
    if os.name == "nt" and len(fields) == 1:  # there Python tells the whole line
        with suppress(ValueError):
            return tuple(word.strip('"') for word in shlex.split(fields[0], posix=False))
    return tuple(fields)


def _limits(text: str) -> tuple[ProcessLimit, ...]:
    """Return the finite limits in the text of /proc/PID/limits."""
    return tuple(
        ProcessLimit(resource=resource, soft=int(soft), hard=int(hard) if hard.isdigit() else None)
        for name, resource in _RESOURCES.items()
        for title, soft, hard in _LIMIT.findall(text)
        if title == name
    )
