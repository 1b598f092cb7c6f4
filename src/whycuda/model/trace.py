"""What happened in each process of a command that ran under the trace."""

from whycuda.model.base import Record
from whycuda.model.process_limits import ProcessLimit
from whycuda.model.results.run import Ending


class Frame(Record, frozen=True):
    """A line of Python. The import machinery's frames and the trace's own are left out."""

    file: str
    """A full path, or a name such as `<string>`."""
    line: int
    function: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class RaisedError(Record, frozen=True, kw_only=True):
    type: str
    """The class's bare name."""
    message: str
    frames: tuple[Frame, ...] = ()
    """Outermost first."""
    module: str | None = None
    """The module that is missing or lacks `name`, or that defines the class which lacks it."""
    name: str | None = None
    """The attribute or imported name that was not there."""
    path: str | None = None
    """The file that an `OSError` or an `ImportError` names."""


class TracedImport(Record, frozen=True, kw_only=True):
    """The first import of a module in a process."""

    module: str
    file: str | None = None
    """None for a module that was not found, or that has no file."""
    importer: Frame | None = None
    """The line that asked for it."""
    succeeded: bool = True


class TracedSetting(Record, frozen=True):
    """A variable that a program set, or with None unset, as it ran."""

    name: str
    value: str | None
    place: Frame


class TracedLoad(Record, frozen=True, kw_only=True):
    """One search for a shared library."""

    name: str
    """As it was asked for: a bare name or a path."""
    path: str | None = None
    """The file that was taken, or None if none was found."""
    asked_by: str | None = None
    """The library or program that needs it, or that called `dlopen`."""
    is_dlopen: bool = False
    tried: tuple[str, ...] = ()
    """The paths that were tried in vain, in order."""
    failed: bool = False
    """Whether the `dlopen` or the start that it was a part of failed, which unloads every part.

    A `dlopen`'s parts are the searches that follow it, up to the next `dlopen`.
    """
    complaint: str | None = None
    """On the first part, the symbol or version for want of which the whole failed."""


class TracedStart(Record, frozen=True):
    """A program that a Python started, or tried to."""

    words: tuple[str, ...]
    place: Frame | None = None


class TracedProcess(Record, frozen=True, kw_only=True):
    pid: int
    parent: int | None = None
    executable: str
    """For a Python, the path that it was started by, which tells its environment."""
    arguments: tuple[str, ...] = ()
    """All its words, the program's name too."""
    environ: dict[str, str] = {}
    """What it was given, without the trace's own variables and before any pin."""
    working_folder: str = ""
    limits: tuple[ProcessLimit, ...] = ()
    is_python: bool = False
    import_path: tuple[str, ...] = ()
    """`sys.path` as it last stood, in full paths."""
    imports: tuple[TracedImport, ...] = ()
    """In the order in which they began."""
    settings: tuple[TracedSetting, ...] = ()
    variables_read: dict[str, Frame] = {}
    """Each variable that Python code asked for, set or not, with the first line that did."""
    files_opened: tuple[str, ...] = ()
    """The last files that Python code opened, other than modules, in order."""
    started: tuple[TracedStart, ...] = ()
    modules_missed: dict[str, Frame] = {}
    """Each module that `find_spec` did not find, with the first line that asked."""
    programs_missed: dict[str, Frame] = {}
    """Each program that `shutil.which` did not find, with the first line that asked."""
    loads: tuple[TracedLoad, ...] = ()
    loader_errors: tuple[str, ...] = ()
    """The loader's complaints of symbols and versions, even those that the program swallowed."""
    errors: tuple[RaisedError, ...] = ()
    """The exception that ended it, then each that led to that one."""
    stack: tuple[Frame, ...] = ()
    """Where its Python was when it crashed, hung or called `sys.exit`. Outermost first."""
    crashed_in: str | None = None
    """The library that a fatal signal came from, where that can be told."""
    errors_go_to: str = ""
    """`file` or `nowhere`, if a Python's standard error was no pipe and no terminal."""
    used_gpu: bool = False
    status: int | None = None
    """Its exit status as a shell gives it, where that is known."""
    is_passed_over: bool = False
    """Whether it failed in a script that did not expect that."""
    began: float = 0.0
    ended: float = 0.0
    """When it began, and when it failed or was last heard of, in seconds of the command."""


class Trace(Record, frozen=True, kw_only=True):
    ending: Ending
    seconds: float
    output: str = ""
    """The end of what it printed."""
    is_output_cut: bool = False
    """Whether it printed more than that."""
    processes: tuple[TracedProcess, ...] = ()
    """In the order of their start."""
    nvidia_log: tuple[str, ...] = ()
    """What the driver, cuDNN and NCCL logged. Healthy programs log errors there too."""
    hung: bool = False
    """Whether it was stopped for printing nothing."""
    stopped: bool = False
    """Whether it was stopped: at the end of its time, or once it had run for `Watch.enough`."""
    has_lost_status: bool = False
    """Whether a script ended with 0 after its Python had died. `ending` is then that Python's."""
    reached_place: bool = False
    """Whether it came to the line that it was watched for."""
    finished_place: bool = False
    """Whether it finished that line at least once."""
    got_past: bool = False
    """Whether it finished that line, and did not fail there later."""

    @property
    def used_gpu(self) -> bool:
        return any(process.used_gpu for process in self.processes)


class Watch(Record, frozen=True, kw_only=True):
    """When a trial is stopped, and what the trace withholds from it."""

    seconds: float
    """It is stopped after this long, wherever it is."""
    silence: float | None = None
    """It has hung once it prints nothing for this long."""
    place: Frame | None = None
    """The line whose end sets `Trace.got_past`."""
    enough: float | None = None
    """Once it is past `place` and has run for this long, it is stopped."""
    ignored_settings: tuple[str, ...] = ()
    """The variables that the program's own Python code is kept from setting."""
