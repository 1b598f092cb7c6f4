"""Advice as a TOML file gives it: a sentence, and the actions that go with it."""

import re
import shlex
from collections.abc import Iterable

from msgspec.structs import replace

from whycuda.model import actions
from whycuda.model.base import Record
from whycuda.model.observed.machine import OperatingSystem

ActionEntry = str | actions.DeclaredAction
"""An action, or a program and its arguments as a line of words in which quotes only group."""

_QUOTED = re.compile(r"""'[^']*'|"[^"]*["]""")
_SHELL_SYNTAX = re.compile(r"""[|&;<>$`%*~()'"]|^\w+=""")
_HAS_ITS_OWN_KIND = re.compile(r"^(export|unset|set|sudo) |\b(pip|conda) (un)?install\b")
_FACT = re.compile(r"(?<!\$)\{[a-z_]+\}")
# `{requirement}` comes from the catalogue. Any other fact is a log's text, and may be a version.
_PACKAGE = re.compile(r"\{requirement\}|\w[\w.:\[\],-]*([ =<>!~][^@/]*)?")


class Step(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Something to do. One with actions for a single operating system suits no other."""

    say: str
    run: tuple[ActionEntry, ...] = ()
    """For any operating system."""
    linux: tuple[ActionEntry, ...] = ()
    windows: tuple[ActionEntry, ...] = ()
    only: OperatingSystem | None = None
    """For a step without actions that suits one operating system."""
    root: bool = False
    """Whether it takes an administrator's rights. On Linux its programs start with `sudo`."""
    exact_by_check: bool = False
    """Whether `check` gives its commands. Only `check` can tell whether `fix` would act."""

    def __post_init__(self) -> None:
        check_entries((*self.run, *self.linux, *self.windows))

    def entries_on(self, os: OperatingSystem) -> tuple[ActionEntry, ...]:
        return (self.windows if os == "windows" else self.linux) or self.run

    def actions_on(self, os: OperatingSystem) -> tuple[actions.Action, ...]:
        """Return its actions. Their texts may still name facts, such as `{library}`."""
        given = tuple(action_of(entry, as_root=self.root) for entry in self.entries_on(os))
        return given or (actions.ByHand(self.root, self.exact_by_check),)

    def suits(self, os: OperatingSystem) -> bool:
        if self.only:
            return os == self.only
        return bool(self.entries_on(os)) or not (self.linux or self.windows)


def action_of(entry: ActionEntry, *, as_root: bool = False) -> actions.DeclaredAction:
    """Return the action for which an entry stands."""
    if not isinstance(entry, str):
        return replace(entry, as_root=True) if as_root and hasattr(entry, "as_root") else entry
    lexer = shlex.shlex(entry, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    program, *words = lexer
    if program == "whycuda":
        return actions.RunWhycuda(tuple(words))
    return actions.Run((program, *words), as_root)


def check_entries(entries: Iterable[ActionEntry]) -> None:
    """Raise ValueError for an entry that is malformed, or that would let a log choose what runs."""
    for entry in entries:
        if problem := _problem_of(entry):
            raise ValueError(problem)


def _problem_of(entry: ActionEntry) -> str | None:
    match entry:
        case str() if _SHELL_SYNTAX.search(_QUOTED.sub("", entry)):
            return f"`{entry}` is not only a program and its words: give an action, or a `script`"
        case str() if _HAS_ITS_OWN_KIND.search(entry):
            return f"`{entry}` suits one shell or installer: give an action, or `root = true`"
        case str():
            return _problem_of_words(entry.split())
        case actions.Run(words):
            return _problem_of_words(words)
        case actions.RunWhycuda(words):
            return _problem_of_words(("whycuda", *words))
        case actions.Script(bash, cmd, powershell) if _FACT.search(bash + cmd + powershell):
            return "a `script` cannot take facts, since nothing would quote them"
        case actions.AddToList(below=str(name)) if not re.fullmatch(r"[\w()]+", name):
            return f"`below` is the name of a variable, not `{name}`"
        case actions.Install(wanted, removed) if not all(map(_PACKAGE.fullmatch, wanted + removed)):
            return "a package is given by its own name, and only its version may be a fact"
        case actions.Install() if _FACT.search(f"{entry.index_url}{entry.channel}{entry.options}"):
            return "no fact may choose where a package comes from"
    return None


def _problem_of_words(words: Iterable[str]) -> str | None:
    program, command, *_ = *words, "", ""
    if not program or (program == "whycuda" and not command):
        return "a command is missing"
    return "no fact may choose the program" if _FACT.search(program) else None
