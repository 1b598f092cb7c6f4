"""The parts of an environment that can be taken away: a variable, an entry or a word."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from whycuda.experiment.bench import UNCHANGED, Variation
from whycuda.experiment.inquiry import Inquiry
from whycuda.experiment.installing import says_where_to_fetch
from whycuda.experiment.ownership import is_users
from whycuda.experiment.shared_gpus import VISIBLE
from whycuda.host.environ import listed_folders
from whycuda.model.repairs import PinVariables
from whycuda.model.trace import Frame
from whycuda.observe.machine.assignments import LISTS
from whycuda.repair.preparing import of_kind
from whycuda.rules.describing import listed
from whycuda.snapshots.credentials import without_secrets

_INDISPENSABLE = re.compile(
    r"HOME|USER|LOGNAME|PWD|OLDPWD|SHLVL|_|WHYCUDA_\w+|SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC"
    r"|USERPROFILE|PATHEXT|WINE\w*|BASH_FUNC_.*|=.*"
)
_OF_A_JOB = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")
_SYSTEM_FOLDER = re.compile(r"(/usr)?/s?bin/?|.*\\windows(\\system32)?\\?", re.I)
_SEPARATOR = re.compile(r"(\s+(?=-)|,\s*|;)")


class Part(NamedTuple):
    name: str
    entry: str | None = None
    """One folder of a list, or one word of a string of flags. None for the whole variable."""
    set_at: Frame | None = None
    """The line of the program that sets it, unless the program was given it."""

    def __str__(self) -> str:
        if self.set_at:
            return f"the program's own {self.name}"
        return without_secrets(f"{self.entry} in {self.name}") if self.entry else self.name


def parts_of(inquiry: Inquiry) -> Iterator[Part]:
    """Yield all that the failing process was given or set, and that it might do without."""
    process, environ = inquiry.failure.process, _without_kept_changes(inquiry)
    own_folders = {os.path.dirname(it.executable) for it in inquiry.failure.trace.processes[:1]}
    if process and process.is_python:  # another Python would be no repair of this one
        own_folders.add(os.path.dirname(process.executable))
    for name, value in environ.items():
        if name == "PATH":
            added = (it for it in listed_folders(value) if not _SYSTEM_FOLDER.fullmatch(it))
            yield from (Part(name, it) for it in dict.fromkeys(added) if it not in own_folders)
        elif name in LISTS:
            yield from (Part(name, it) for it in dict.fromkeys(listed_folders(value)) if it)
        elif inquiry.bench.isolation.serves_installers and says_where_to_fetch(name):
            continue  # a public index may have a stranger's package under a private one's name
        elif not (_INDISPENSABLE.fullmatch(name) or _is_a_grant(name, inquiry.command.environ)):
            yield Part(name)
    if process:
        own = (it for it in process.settings if is_users(it.place.file, process))
        yield from {it.name: Part(it.name, set_at=it.place) for it in own}.values()


def _without_kept_changes(inquiry: Inquiry) -> dict[str, str]:
    """Return the failing process's variables, less what the changes that helped have put there."""
    environ = dict(inquiry.environ)
    for pin in of_kind(PinVariables, inquiry.kept_repairs):
        for name in pin.values.keys() - inquiry.command.environ.keys():
            environ.pop(name, None)
        for name in pin.prepend.keys() & environ.keys():
            own = listed_folders(inquiry.command.environ.get(name, ""))
            environ[name] = os.pathsep.join(it for it in listed_folders(environ[name]) if it in own)
    return environ


def is_from_a_launcher(inquiry: Inquiry, part: Part) -> bool:
    """Whether an installed Python program has made it for its worker, which mostly needs it."""
    process = inquiry.failure.process
    parents = (it for it in inquiry.failure.trace.processes if process and it.pid == process.parent)
    parent = next((it for it in parents if it.is_python), None)
    if not parent or part.set_at or part.entry:
        return False
    own = {it.name for it in parent.settings if is_users(it.place.file, parent)}
    return part.name not in own and parent.environ.get(part.name) != inquiry.environ[part.name]


def steady(inquiry: Inquiry, parts: Sequence[Part]) -> list[Part]:
    """Leave out the variables that differ in each run, since a pin acts only on one value."""
    if all(inquiry.command.environ.get(it.name) == inquiry.environ.get(it.name) for it in parts):
        return list(parts)
    again = inquiry.attempt(UNCHANGED).failure
    then = again.environ if again and again.process else inquiry.environ
    return [it for it in parts if it.entry or then.get(it.name) == inquiry.environ.get(it.name)]


def _is_a_grant(name: str, environ: Mapping[str, str]) -> bool:
    """Whether a scheduler may have set it to keep this job off other people's GPUs."""
    is_job = any(it in environ for it in _OF_A_JOB)
    return name == VISIBLE and is_job and name in environ


def words_of(part: Part, environ: Mapping[str, str]) -> list[Part]:
    """Return the words of a variable that holds several flags, or else nothing."""
    if part.entry or part.set_at or part.name == VISIBLE:
        return []
    words = list(filter(None, _SEPARATOR.split(environ[part.name].strip())[::2]))
    return [Part(part.name, word) for word in dict.fromkeys(words)] if len(words) > 1 else []


def remaining_value(value: str, dropped: Sequence[str]) -> str | None:
    """Return a string of flags without some of its words, or None if none is left."""
    pieces = _SEPARATOR.split(value.strip())
    kept = [word for word in pieces[::2] if word and word not in dropped]
    return "".join(pieces[1:2]).join(kept) or None


def without(parts: Sequence[Part], environ: Mapping[str, str]) -> Variation:
    """Return the variation that takes these parts away."""
    given = sorted((part for part in parts if not part.set_at), key=str)
    entries: dict[str, tuple[str, ...]] = {}
    for part in given:
        entries[part.name] = entries.get(part.name, ()) + ((part.entry,) if part.entry else ())
    values = {
        name: remaining_value(environ[name], words) if words else None
        for name, words in entries.items()
        if name not in LISTS
    }
    drop = {name: folders for name, folders in entries.items() if name in LISTS}
    repairs = (PinVariables(values, drop=drop),) if given else ()
    many = (
        f"{len(parts)} environment {'settings' if any(it.entry for it in parts) else 'variables'}"
    )
    what = listed(sorted(map(str, parts))) if len(parts) < 3 else many
    ignored = tuple(sorted(part.name for part in parts if part.set_at))
    return Variation(f"without {what}", repairs, ignored)
