"""Gives the program a new folder for a cache, a home or a TMPDIR that it cannot use."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from whycuda.experiment.bench import Variation
from whycuda.experiment.candidates.common.clues import last_words, paths_in, paths_named
from whycuda.experiment.candidates.state.folder_variables import (
    are_nested,
    unset_variables,
    variable_behind,
    variables_for,
)
from whycuda.experiment.candidates.state.places import TEMPORARY, Places
from whycuda.experiment.inquiry import Hypothesis, Lead, Odds
from whycuda.experiment.scratch import free_room, is_noexec
from whycuda.host.files import ancestors, nearest_existing
from whycuda.host.processes.starting import Processes
from whycuda.model.actions import UseNewFolder
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.observed.caches import FolderTrial, WorkFolder
from whycuda.model.repairs import PinVariables
from whycuda.observe.probes.work_folders.one_folder import FolderProbe
from whycuda.observe.probes.work_folders.trials import other_places
from whycuda.repair.disk.files import is_inside
from whycuda.rules.findings import machine_finding
from whycuda.rules.remedies.changes import in_this_shell

_REFUSED = re.compile(
    r"(?i)Permission denied|Access is denied|Read-only file|not permitted|failed to map segment"
    r"|Not a directory|File exists|No such file|No usable temp|No space left|quota exceeded"
    r"|not (?:a )?writ|(?:cannot|could ?n.?t|unable to|failed to) (?:cache|creat|writ|open output)"
)
_NO_ROOM = re.compile(r"No space left|quota exceeded|not enough space")
_NOT_RUN = re.compile(r"failed to map segment|Permission denied")
_LONG_SOCKET = re.compile(r"AF_UNIX path too long|ipc path .* is longer|socket path.* too long")
_LITTLE_ROOM = 256 << 20
_MOST_FOLDERS = 6
_ADVICE = "point {} at a folder that works"


class _Fault(NamedTuple):
    folder: str
    words: str
    """To follow the folder's name: `does not exist`."""
    is_of_disk: bool = False
    """Whether it is worth naming even where no variable can move the folder."""


def hypotheses(places: Places) -> Iterator[Hypothesis]:
    failure = places.inquiry.failure
    said = last_words(failure)
    if _LONG_SOCKET.search(said):
        length = f"has {len(places.temporary)} characters, too many for the path of a socket"
        yield from _moving(places, _Fault(places.temporary, length), [TEMPORARY], Odds.EVIDENT)
    refusals = "\n".join(line for line in said.splitlines() if _REFUSED.search(line))
    if failure.looks_like_a_bug and not refusals:
        return
    named = [*paths_named(failure), *paths_in(refusals)][:_MOST_FOLDERS] if refusals else []
    usual = [places.temporary, *places.declared.values(), *places.used_caches]
    faults: list[_Fault] = []
    for path in filter(None, dict.fromkeys((*named, *usual, *places.unseen_caches))):
        variables = variables_for(places, path)
        is_new = not any(are_nested(it.folder, path) for it in faults)
        if not (is_new and (fault := _fault_at(places, path, refusals, is_ours=bool(variables)))):
            continue
        faults.append(fault)
        odds = Odds.EVIDENT if path in named else Odds.LIKELY if refusals else Odds.POSSIBLE
        yield from _moving(places, fault, variables, odds)
    if not faults and "cach" in refusals.lower():  # it does not say which folders it has tried
        fault = _Fault("the usual cache", "cannot be written to")
        yield from _moving(places, fault, unset_variables(places), Odds.LIKELY)


def _fault_at(places: Places, path: str, refusals: str, *, is_ours: bool) -> _Fault | None:
    """Return what is wrong with the folder that the path is or is in.

    Only in a folder for passing files, which `is_ours`, is a file made to find that out.
    """
    is_file = os.path.isfile(path)
    folder = os.path.dirname(path) if is_file else path
    existing = nearest_existing(folder)
    if _NO_ROOM.search(refusals) and (room := free_room(existing)) < _LITTLE_ROOM:
        return _Fault(existing, f"is on a disk with only {room / 1e6:.0f} MB free", True)
    if _NOT_RUN.search(refusals) and is_noexec(existing):
        mount = next(filter(os.path.ismount, (existing, *ancestors(existing))), existing)
        return _Fault(folder, f"is on {mount}, which is mounted noexec: no code there runs", True)
    if not is_ours:
        return None
    given = (places.temporary, places.home, *places.chosen.values())
    absent = (it for it in given if is_inside(path, it) and not os.path.exists(it))
    if re.search("No such file|output file", refusals) and (missing := next(absent, None)):
        return _Fault(missing, "does not exist")
    if is_file and "denied" in refusals and not os.access(path, os.R_OK | os.W_OK):
        return _Fault(path, "is not yours to read and write") if places.cache_of(path) else None
    trial = _tried(places, folder)
    is_unwritable = trial.problem in ("unwritable", "full")
    return _Fault(folder, f"cannot be written to ({trial.error})") if is_unwritable else None


def _tried(places: Places, folder: str) -> FolderTrial:
    with closing(Processes(places.environ, places.process.working_folder)) as processes:
        probe = FolderProbe(processes, WorkFolder(purpose="cache", path=folder, use="load"), folder)
        return probe.run(may_be_absent=True)


def _moving(places: Places, fault: _Fault, names: list[str], odds: Odds) -> Iterator[Hypothesis]:
    if odds == Odds.EVIDENT and (names or fault.is_of_disk):
        remedy = Remedy.of("use a folder on another disk")
        if names:
            remedy = Remedy.of(_ADVICE.format(names[0]), UseNewFolder(names[0], names[0].lower()))
        places.inquiry.suspect(_finding(places, fault, remedy))
    if names:
        leads = partial(_leads, places, fault, names)
        yield Hypothesis(f"another folder for {fault.folder}", odds, leads)


def _leads(places: Places, fault: _Fault, variables: Sequence[str]) -> Iterator[Lead]:
    for name in variables:
        if folder := _new_folder(places, name, fault.folder):
            pin = PinVariables({name: folder}, folders=(folder,) * (not os.path.isdir(folder)))
            finding = _finding(places, fault, in_this_shell(_ADVICE.format(name), pin))
            setting = f"{name}={folder}"
            yield Lead(
                Variation(f"with {setting}", (pin,)), finding, f"set {setting} for this Python"
            )


def _new_folder(places: Places, variable: str, instead_of: str) -> str | None:
    wanted = WorkFolder(
        purpose="temporary" if variable == TEMPORARY else "cache", path="", variable=variable
    )
    others = other_places(wanted, places.environ, places.inquiry.stager.snapshot.target)
    if not os.path.isdir(places.home):  # root could make it, and nobody would look there
        others = [it for it in others if not is_inside(it, places.home)]
    roomy = (it for it in others if it != instead_of and free_room(it) > _LITTLE_ROOM)
    return next((it for it in roomy if not _tried(places, it).problem), None)


def _finding(places: Places, fault: _Fault, remedy: Remedy) -> Finding:
    name = variable_behind(places, fault.folder)
    source = f", from {name}={places.environ[name]}," if name else ""
    source = f", which {name} names," if name and places.folder_in(name) == fault.folder else source
    summary = f"{fault.folder}{source} {fault.words}"
    evidence = [Evidence.seen(places.inquiry.failure.words)]
    return machine_finding("cache-unusable", fault.folder, summary, evidence, [remedy])
