"""A failure, and the one definition of "the same way"."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from whycuda.diagnosis.deaths import describe_ending
from whycuda.experiment.installing import installer_of, isolating_installer
from whycuda.experiment.ownership import is_compiled_in, is_installed, is_standard, is_users
from whycuda.host.files import nearest_existing
from whycuda.logs.cleaning.prefixes import without_colours
from whycuda.model.trace import Frame, RaisedError, Trace, TracedProcess
from whycuda.observe.trace.blame import failed_process

_COMPLAINT = re.compile(r"error|fatal|fail|cannot|not found|no such|undefined|abort|denied", re.I)
_FOLDERS_AND_LOGS = re.compile(r"\S*/|\S+\.log\b")
_ONLY_SUMS_UP = re.compile(
    r"make(\[\d+\])?: \*\*\*|^collect2: |build stopped|errors occurred"
    r"|errors? (detected|generated)"
)
_OF_A_COMPILER = re.compile(
    r"[:(]\d+\)?: (?P<said>(?:fatal |catastrophic )?error\b.*)"
    r"|cannot find -l.*|undefined reference to .*|\bnvcc fatal .*|\berror LNK\d+.*"
)
_WRAPS_A_BUILD = re.compile(r"CalledProcessError|Compile|Link|Build|SystemExit|compil|\bbuild")
_FOLDERS = re.compile(r"(?:[A-Za-z]:)?(?:[/\\]+[^\s/\\:'\"]+)*[/\\]")
_CHANCE = re.compile(r"\btmp\w{4,}|\b0x[0-9a-f]+|\b(?=\w*\d)\w{8,}\b|\d+(?:\.\d+)*(?: ?[KMG]i?B)?")
_QUOTED = re.compile(r"'\w+'")
_DECORATION = " \t*=#-"
_LONGEST_WORDS = 200
_LINES_OF_TEXT = 60
_LINES_OF_A_BUILD = 300
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
_OF_THE_SURROUNDINGS = re.compile(
    r"\bcu(?:da|dnn|blas)|nccl|nvcc|\bgpu|driver|\.so\b|\.dll\b|librar|install|version|compil"
    r"|back.?end|plug-?in|not available|unavailable|memory|permission|read-only|too many"
    r"|no space|WinError|deserializ|unpickl|download|package",
    re.I,
)
"""An error of the driver has the same frames as one of a tensor's shape, so only words can tell.

They widen the search, and forbid the verdict of a bug. Other releases are tried without them.
"""
_OF_THE_SYSTEM = re.compile(r"\[Errno -?\d+\]")
_OF_A_WRONG_PATH = re.compile(r"(File(NotFound|Exists)|(Is|Not)ADirectory)Error")
_NO_WRITING = re.compile(r"Permission denied|Read-only file system")
_NO_NETWORK = re.compile(
    r"Connection ?(?:refused|error)|Network is unreachable|name resolution|urlopen error"
    r"|Name or service not known|Could not resolve host|dns error|ProxyError",
    re.I,
)
_OFFLINE = re.compile(r"(?:n't|not) connect to|offline ?mode|outgoing traffic", re.I)


@dataclass(frozen=True, eq=False)
class Failure:
    kind: Literal["status", "hang", "no-gpu"]
    """A status or a signal; no output for too long; or an end without use of the GPU."""
    trace: Trace
    placed: Mapping[str, str] = field(default_factory=dict)
    """The files that its trial had put in, each with its source."""

    @cached_property
    def process(self) -> TracedProcess | None:
        """The process in which it began."""
        return failed_process(self.trace)

    @property
    def errors(self) -> tuple[RaisedError, ...]:
        """The exception that ended that process, then each that led to it."""
        return self.process.errors if self.process and self.kind == "status" else ()

    @property
    def frames(self) -> tuple[Frame, ...]:
        """Where it failed, outermost first."""
        if not self.process or self.kind == "no-gpu":
            return ()
        return self.errors[0].frames if self.errors else self.process.stack

    @cached_property
    def place(self) -> Frame | None:
        """The innermost line of the user's own code."""
        process = self.process
        own = (it for it in reversed(self.frames) if process and is_users(it.file, process))
        return next(own, None)

    @cached_property
    def is_in_import(self) -> bool:
        """Whether an import failed: a module was not there, or an installed one did not load."""
        process = self.process
        modules = (it for it in self.frames if it.function == "<module>")
        inner = [it for it in modules if it != self.frames[0] and "__main__" not in it.file]
        is_inside = bool(process and any(is_installed(it.file, process) for it in inner))
        return is_inside or any(error.type in _IMPORT_ERRORS for error in self.errors)

    @cached_property
    def is_in_install(self) -> bool:
        """Whether an installer failed, or a build that it ran."""
        return bool(isolating_installer(self.process) or installer_of(self.process, self.trace))

    @cached_property
    def environ(self) -> dict[str, str]:
        """The variables that reached the process, but for those that an installer made for it."""
        process = installer_of(self.process, self.trace) or self.process
        return process.environ if process else {}

    @cached_property
    def words(self) -> str:
        """The failure in one line."""
        if self.kind != "status":
            return "it stopped printing" if self.kind == "hang" else "it did not use the GPU"
        if self._compilers_complaint:
            return self._compilers_complaint.string.strip()[-_LONGEST_WORDS:]
        return self._whole_line[:_LONGEST_WORDS]

    @cached_property
    def _whole_line(self) -> str:
        if self.errors:
            lines = without_colours(self.errors[0].message).splitlines()
            message = next((it.strip() for it in lines if it.strip(_DECORATION)), "")
            return ": ".join(filter(None, (self.errors[0].type, message)))
        complaints = list(_complaints(self._last_lines))
        is_silent_crash = self.trace.ending.signal and (self.frames or not complaints)
        if is_silent_crash or not self._last_lines:
            return describe_ending(self.trace.ending)
        return (complaints or self._last_lines)[-1]

    @cached_property
    def text(self) -> str:
        """All that the failure says of itself: its exceptions' messages, or else its last lines."""
        messages = [f"{error.type}: {error.message}" for error in self.errors]
        return "\n".join(messages or self._last_lines)

    @cached_property
    def looks_like_a_bug(self) -> bool:
        """Whether the user's code raised it, or misused a package, with no sign of more so far."""
        process = self.process
        if not (process and self.errors and self.place) or self.is_in_import or self.is_in_install:
            return False
        inner = self.frames[self.frames.index(self.place) + 1 :]
        files = (it.file for it in inner if not is_compiled_in(it.file))
        folders = {_package_of(it) for it in files if not is_standard(it, process)}
        is_from_outside = any(map(_is_of_the_machine, self.errors))
        return len(folders) <= 1 and not (is_from_outside or _OF_THE_SURROUNDINGS.search(self.text))

    @property
    def is_a_misfit(self) -> bool:
        """Whether some code lacks a name or an argument, which another release may have."""
        return any(it.module or it.type == "TypeError" for it in self.errors)

    @property
    def is_about_a_package(self) -> bool:
        """Whether other code than the user's raised it, or lacks a name or an argument."""
        return self.is_a_misfit or self.frames[-1:] != (self.place,)

    @property
    def is_watched(self) -> bool:
        """Whether its Python had the trace's hook, so that a trial can tell if its line is run."""
        return bool(self.place and self.process and self.process.import_path)

    @property
    def lacks_network(self) -> bool:
        """Whether its exception is that the network is out of reach, or is not to be used."""
        is_said = _NO_NETWORK.search(self.text) or _OFFLINE.search(self.text)
        return bool(self.errors and is_said) and not self.is_a_misfit

    @cached_property
    def may_come_from_isolation(self) -> bool:
        """Whether it lacked the network, or could not write where the user can."""
        refused = (it.path for it in self.errors if it.path and _NO_WRITING.search(it.message))
        is_writable = any(os.access(nearest_existing(path), os.W_OK) for path in refused)
        return is_writable or bool(_NO_NETWORK.search(self.text))

    @cached_property
    def _last_lines(self) -> list[str]:
        lines = map(str.strip, without_colours(self.trace.output).splitlines())
        return list(filter(None, lines))[-_LINES_OF_TEXT:]

    @cached_property
    def _compilers_complaint(self) -> re.Match[str] | None:
        """The first error of a compiler or a linker, if the failure is that of a build."""
        lines = without_colours(self.text).splitlines()
        if self.errors and _WRAPS_A_BUILD.search(f"{self.errors[0].type} {lines[0]}"):
            lines += without_colours(self.trace.output).splitlines()[-_LINES_OF_A_BUILD:]
        is_ended = self.kind == "status" and not self.trace.ending.signal
        return next(filter(None, map(_OF_A_COMPILER.search, lines)), None) if is_ended else None

    @cached_property
    def _fingerprint(self) -> tuple[str, ...]:
        """What stays from one run to the next, and from one release of a package to the next."""
        if found := self._compilers_complaint:  # without its file, since jobs run in any order
            return self.kind, _steady(found["said"] or found[0])
        line = self._whole_line if self.kind == "status" else self.words
        texts = [f"{it.type}: {it.message.strip()}" for it in self.errors[-1:]]
        return self.kind, *map(_steady, (line, *texts))

    def is_like(self, other: "Failure | None") -> bool:
        """Whether both fail the same way. A trace that had no room may lack the exception.

        Only the start of a message counts, since its end often lists what changes with each run.
        """
        if other is None:
            return False
        pairs = zip(self._fingerprint, other._fingerprint, strict=False)
        return all(own[:_LONGEST_WORDS] == theirs[:_LONGEST_WORDS] for own, theirs in pairs)

    def says_the_same(self, other: "Failure") -> bool:
        """Whether both are alike to the very end of their messages."""
        pairs = zip(self._fingerprint, other._fingerprint, strict=False)
        return all(own == theirs for own, theirs in pairs)

    def may_have_become(self, other: "Failure") -> bool:
        """Whether another failure may be this one, met again after what this run left behind."""
        if other.may_come_from_isolation or (self.kind, self.frames) != (other.kind, other.frames):
            return False
        types = [[it.type for it in each.errors] for each in (self, other)]
        own, theirs = (set(_complaints(each.text.splitlines())) for each in (self, other))
        telling = [it for it in own & theirs if not _ONLY_SUMS_UP.search(it)]
        return types[0] == types[1] and bool(telling) and self.is_in_install == other.is_in_install

    @property
    def names(self) -> list[str]:
        """The names that its words quote."""
        return _QUOTED.findall(self.words)

    def differs_only_in_names(self, other: "Failure") -> bool:
        """Whether the same line raised the same error, as it may for any member of a set."""
        is_same_text = _QUOTED.sub("", self.words) == _QUOTED.sub("", other.words)
        return bool(self.errors) and self.frames == other.frames and is_same_text


def _steady(text: str) -> str:
    """Return a text without its folders, numbers and random names."""
    return _CHANCE.sub("#", _FOLDERS.sub("", text))


def _is_of_the_machine(error: RaisedError) -> bool:
    """Whether the operating system refused a call, and not for a path that the program chose."""
    return bool(_OF_THE_SYSTEM.match(error.message)) and not _OF_A_WRONG_PATH.fullmatch(error.type)


def _complaints(lines: list[str]) -> Iterator[str]:
    """Yield the lines that complain, and last those that say more than that a step has failed."""
    found = [
        f"{line} {following}".strip() if line.endswith(":") else line
        for line, following in zip(lines, [*lines[1:], ""], strict=False)
        if _COMPLAINT.search(_FOLDERS_AND_LOGS.sub("", line))
    ]
    yield from sorted(found, key=lambda line: not _ONLY_SUMS_UP.search(line))


def failure_in(trace: Trace, *, expects_gpu: bool) -> Failure | None:
    """Return how a run failed, or None if it ended well or was stopped while it ran well."""
    if trace.hung:
        return Failure("hang", trace)
    if trace.ending.status and not trace.stopped:
        return Failure("status", trace)
    return Failure("no-gpu", trace) if expects_gpu and not trace.used_gpu else None


def _package_of(file: str) -> str:
    return file.rpartition(f"-packages{os.sep}")[2].partition(os.sep)[0]
