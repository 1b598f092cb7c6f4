"""The limits that `ulimit` or a scheduler puts on a process, and how hitting each one shows."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from whycuda.model.base import Record

Resource = Literal[
    "memory", "data", "files", "processes", "file-size", "time", "stack", "locked-memory"
]


class LimitKind(NamedTuple):
    title: str
    flag: str
    """The option of `ulimit`."""
    unit: int
    """What one unit of `ulimit` is in the kernel's own unit."""
    tight: int
    """Below this, merely starting a framework on a GPU can fail, with any message or none."""
    printed: str
    """A pattern for what programs print when they hit it."""

    @property
    def signs(self) -> re.Pattern[str]:
        return re.compile(self.printed)


_NO_MEMORY = (
    r"(?i)failed to map segment|cannot map zero-fill|can(?:not|'t) allocate memory|\bMemoryError"
    r"|bad_alloc|Memory allocation (?:still )?failed|can't start new thread|pthread_create"
    r"|Thread creation failed|Unable to allocate|out of memory|OUT_OF_MEMORY|ALLOC_FAILED"
)
_NO_THREAD = (
    r"can't start new thread|pthread_create|Thread creation failed|fork: .*Resource temporarily"
)
# The last is what a process says that has no descriptor left for the data that its workers send.
_NO_DESCRIPTOR = r"Too many open files|\bEMFILE\b|received 0 items of ancdata"
_TOO_LARGE = r"File too large|SIGXFSZ|File size limit exceeded"
_NOT_LOCKED = r"ibv_(?:reg_mr|create_[cq][qp])\w*.* failed|\bmlock(?:all)?(?:\(\))?(?: failed|:)"
# On an H200 with driver 580, a framework's first kernel took 17.4 GB of address space, 1.4 GB of
# data and more than 40 open files.
KINDS: dict[Resource, LimitKind] = {
    "memory": LimitKind("address space", "-v", 1024, 32 << 30, _NO_MEMORY),
    "data": LimitKind("data", "-d", 1024, 4 << 30, _NO_MEMORY),
    "files": LimitKind("open files", "-n", 1, 128, _NO_DESCRIPTOR),
    "processes": LimitKind("processes and threads", "-u", 1, 512, _NO_THREAD),
    "file-size": LimitKind("file size", "-f", 1024, 1 << 20, _TOO_LARGE),
    "time": LimitKind("processor time", "-t", 1, 10, "SIGXCPU"),
    "stack": LimitKind("stack size", "-s", 1024, 1 << 20, r"[Ss]tack overflow\b(?!\.com)"),
    # Only InfiniBand needs much of it, so the small default is no fault by itself.
    "locked-memory": LimitKind("locked memory", "-l", 1024, 0, _NOT_LOCKED),
}


class ProcessLimit(Record, frozen=True, kw_only=True):
    resource: Resource
    soft: int
    """The value in force: bytes, seconds or a count."""
    hard: int | None = None
    """How far the user may raise it. None for no bound."""
    set_in: str | None = None
    """The `file:line` of a start-up file that sets it."""

    @property
    def kind(self) -> LimitKind:
        return KINDS[self.resource]

    @property
    def is_tight(self) -> bool:
        """Whether it is low enough to stop a GPU program."""
        return self.soft < self.kind.tight

    @property
    def is_on_memory(self) -> bool:
        return self.resource in ("memory", "data")

    def is_set_by(self, words: Sequence[str]) -> bool:
        """Whether a shell's command sets the limit to this value."""
        setting = rf"ulimit .*{self.kind.flag[1]} {self.soft // self.kind.unit}\b"
        return bool(re.match(setting, " ".join(words)))

    @property
    def amount(self) -> str:
        """The limit in words, with its unit."""
        if self.kind.unit == 1:
            return f"{self.soft} s" if self.resource == "time" else str(self.soft)
        return f"{self.soft / 1e9:.1f} GB" if self.soft >= 1e8 else f"{self.soft / 1e6:.3g} MB"


def limit_shown_by(text: str, limits: Iterable[ProcessLimit]) -> ProcessLimit | None:
    """Return the limit whose signs are in the text, a tight one before a generous one."""
    shown = [limit for limit in limits if limit.kind.signs.search(text)]
    return min(shown, key=lambda limit: not limit.is_tight, default=None)
