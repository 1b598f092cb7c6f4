"""The packages of which another release may mend a failure."""

import os
import re
from collections.abc import Iterator

from whycuda.experiment.candidates.common.clues import survived_errors
from whycuda.experiment.candidates.common.contents import is_editable
from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.published import version_of
from whycuda.experiment.candidates.packages.suspects.ages import written_on
from whycuda.experiment.candidates.packages.suspects.lacks import Lack, lacks_in, looks_like_a_typo
from whycuda.experiment.candidates.packages.suspects.origins import (
    called_by_package,
    origins_of_failure,
)
from whycuda.experiment.candidates.packages.suspects.saved_files import Stamp, stamps_in
from whycuda.experiment.candidates.packages.suspects.suspect import Patience, Suspect
from whycuda.experiment.inquiry import Odds
from whycuda.experiment.ownership import is_users
from whycuda.knowledge.portability import LIBRARY_WHEELS
from whycuda.model.trace import RaisedError
from whycuda.observe.installed.requirements import name_of

_MOST_SUSPECTS, _MOST_HUNCHES = 6, 3
_OF_CHANGE = re.compile(r"\b(removed|deprecated|no longer|moved|renamed|expired)\b", re.I)
_OF_VERSIONS = re.compile(
    r"version|compatib|upgrad|downgrad|out of date|compiled|\bABI\b|failed to import"
    r"|deserializ|unpickl",
    re.I,
)
_OF_BINARIES = re.compile(
    r"undefined symbol|DLL load failed|procedure could not be found|operator \S+ does not exist"
    r"|custom C\+\+ ops|_OpNamespace|compiled with different|cannot open shared object"
)
_LIBRARY_PATH = re.compile(r"(?:[A-Za-z]:\\|/)[^:'\"\n]+?\.(?:so|pyd|dll)\b[.\d]*")
_NOT_OF_CODE = re.compile(r"(File|Connection|Permission|Memory|Directory|Timeout|HTTP|URL)\w*Error")


def suspects_in(installed: Installed) -> list[Suspect]:
    """Return them with the likeliest first, each for the best reason that there is."""
    failure, origins = installed.failure, origins_of_failure(installed)
    errors = failure.errors
    found = [it for error in reversed(errors) for it in _around_a_lack(installed, error)]
    found += _around_a_binary(installed)
    is_of_code = not (errors and _NOT_OF_CODE.search(errors[-1].type))
    if is_of_code and (_speaks_of_versions(installed) or not failure.looks_like_a_bug):
        found += _on_the_scene(installed, is_explained=bool(found))
    # A package that words a missing file anew may have missed one of its own.
    is_reworded = errors and errors[-1].type == "FileNotFoundError" != errors[0].type
    # A package may also end the program with no exception, as a build tool does.
    has_a_line = errors or (failure.place and failure.kind == "status")
    if has_a_line and (is_of_code or is_reworded) and not failure.is_in_import:
        found += _hunches(installed, origins.packages, is_explained=bool(found))
    if not (failure.is_in_import or failure.is_a_misfit):
        survived = (
            it for error in survived_errors(failure) for it in _around_a_lack(installed, error)
        )
        # Healthy programs print such errors too, so they go before only the mere hunches.
        found[:0] = (it._replace(odds=Odds.POSSIBLE) for it in survived)
    best: dict[str, Suspect] = {}
    for it in sorted(found, key=lambda it: it.odds):
        best.setdefault(it.name, it)
    stamps = stamps_in(installed, origins.strings) if is_of_code else {}
    savers = [_saver(installed, best[it], stamps[it]) for it in stamps if it in best]
    return [
        it
        for it in (*savers, *(it for it in best.values() if it.name not in stamps))
        if not (it.name.startswith(LIBRARY_WHEELS) or is_editable(installed.packages[it.name]))
    ][:_MOST_SUSPECTS]


def _saver(installed: Installed, suspect: Suspect, stamp: Stamp) -> Suspect:
    """Return the suspect as one that cannot read what another release of it has saved."""
    is_too_old = stamp.version > version_of(installed.packages[suspect.name])
    return suspect._replace(
        odds=Odds.LIKELY, only="newer" if is_too_old else suspect.only, stamp=stamp
    )


def _around_a_lack(installed: Installed, error: RaisedError) -> Iterator[Suspect]:
    """Yield the package that lacks something, and the one that has asked for it."""
    for provider, lack in lacks_in(installed, error):
        frames = [
            it
            for it in error.frames
            if installed.owner_of(it.file) or is_users(it.file, installed.process)
        ]
        outside = [it for it in frames if installed.owner_of(it.file) != provider]
        user = next(iter(installed.owners_of(outside[-1:])), None)
        # A module's `__getattr__` only passes the question on.
        inner = frames[frames.index(outside[-1]) + 1 :] if outside else frames
        is_own = any(not it.function.startswith("__getattr") for it in inner)
        lacking = Suspect(provider, Odds.LIKELY, user, lack, provides=True)
        lacking = lacking._replace(only="older") if _OF_CHANGE.search(error.message) else lacking
        if user:
            yield lacking
            yield Suspect(user, Odds.LIKELY, provider, lack)
        elif not is_own and (patience := _patience_with_users_code(installed, provider, lack)):
            yield lacking._replace(patience=patience)


def _patience_with_users_code(installed: Installed, provider: str, lack: Lack) -> Patience | None:
    """Return how long to seek a release with what the user's code asks for. It may be a slip."""
    if _OF_CHANGE.search(installed.failure.text):
        return Patience.FULL
    is_large = installed.is_large(provider)
    if is_large and (
        not lack.word or lack.kind == "attribute" or looks_like_a_typo(installed, lack)
    ):
        return None
    if lack.shows_in(installed.packages[provider]):
        return Patience.DOUBT
    if installed.failure.is_in_import:
        return Patience.FULL  # the package knows the word, so it has been moved
    return None if is_large and lack.kind != "argument" else Patience.DOUBT


def _hunches(installed: Installed, origins: list[str], *, is_explained: bool) -> Iterator[Suspect]:
    """Yield the packages that raised the error, or that made the values on the failing line.

    Any of them may have changed since the program was written, and only a trial can tell.
    """
    for name in called_by_package(installed)[:1]:
        if not installed.is_large(name):
            patience = Patience.DOUBT if name in installed.named else Patience.GLANCE
            yield Suspect(name, Odds.POSSIBLE, installed.in_traceback[0], patience=patience)
    names = list(dict.fromkeys((*installed.in_traceback[:1], *origins)))
    names = [it for it in names if not installed.is_large(it) or written_on(installed)]
    # What the others build on more often passes their values on than makes them.
    required = {name_of(it) for name in names for it in installed.requirements(name)}
    names.sort(key=lambda it: (installed.is_large(it), it in required))
    for place, name in enumerate(names[:_MOST_HUNCHES]):
        patience = Patience.GLANCE if place or is_explained else Patience.DOUBT
        yield Suspect(name, Odds.POSSIBLE, patience=patience)


def _speaks_of_versions(installed: Installed) -> bool:
    return any(it.search(installed.failure.text) for it in (_OF_VERSIONS, _OF_CHANGE))


def _around_a_binary(installed: Installed) -> Iterator[Suspect]:
    """Yield the owner of a compiled file that does not load, and what it was built against."""
    failure = installed.failure
    if not (sign := _OF_BINARIES.search(failure.text)):
        return
    paths = [*(it.path for it in failure.errors), *_LIBRARY_PATH.findall(failure.text)]
    owners = [*filter(None, map(installed.owner_of, paths)), *installed.in_traceback]
    owners = [it for it in owners if it not in installed.frameworks] or owners
    # A library that is not there is more often the machine's fault.
    odds = Odds.POSSIBLE if "shared object" in sign[0] else Odds.LIKELY
    for owner in owners[:1]:
        partner = _built_against(installed, owner)
        yield Suspect(owner, odds, partner, is_binary=True)
        if partner:
            yield Suspect(partner, Odds(odds + 1), owner, is_binary=True)


def _built_against(installed: Installed, name: str) -> str | None:
    """Return the largest package whose libraries this one has asked for, or that it requires."""
    loads = installed.process.loads
    asked = (it.path for it in loads if it.path and installed.owner_of(it.asked_by) == name)
    linked = [installed.owner_of(os.path.normpath(path)) for path in asked]
    required = [name_of(it) for it in installed.requirements(name)]
    for others in (linked, installed.frameworks, required):
        used = [it for it in installed.imported if it in others and it != name]
        if used := [it for it in used if not it.startswith(LIBRARY_WHEELS)]:
            return max(used, key=installed.size_of)
    return None


def _on_the_scene(installed: Installed, *, is_explained: bool) -> Iterator[Suspect]:
    """Yield the packages that the message names, those in the traceback, and those that failed."""
    failure, stack = installed.failure, installed.in_traceback
    is_of_versions = _speaks_of_versions(installed)
    is_of_packages = is_of_versions or failure.is_in_import or len(stack) > 1
    nearest = Odds.LIKELY if is_of_packages and not is_explained else Odds.POSSIBLE
    named = [it for it in installed.named if it in installed.imported and it not in stack]
    for place, name in enumerate([*named, *stack]):
        partner = next((it for it in (*stack, *named) if it != name), None)
        is_near = place < len(named) + 2 and (is_of_versions or name in stack)
        if is_of_packages or name not in installed.frameworks:
            yield Suspect(name, nearest if is_near else Odds.POSSIBLE, partner)
    for each in reversed(installed.process.imports):
        failed = None if each.succeeded else installed.owner_of(each.file)
        importer = installed.importer_of(each)
        if failed and failed != importer and (importer in stack or failed in named):
            odds = nearest if failed in named else Odds.POSSIBLE
            yield Suspect(failed, odds, _built_against(installed, failed))
