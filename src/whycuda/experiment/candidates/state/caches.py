"""Moves aside the smallest part of a cache that helps. Its program then makes that part anew."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from whycuda.experiment.bisection import fewest
from whycuda.experiment.candidates.common.clues import paths_named
from whycuda.experiment.candidates.common.owners import owners_of, top_name_of
from whycuda.experiment.candidates.common.seen_faults import (
    move_aside_remedy,
    until_refuted,
    without_paths,
)
from whycuda.experiment.candidates.state.places import Places
from whycuda.experiment.inquiry import Hypothesis, Lead, Odds
from whycuda.experiment.ownership import is_installed, is_users
from whycuda.host.files import read_or_empty
from whycuda.model.findings import Evidence, Finding
from whycuda.model.requirements import normalised
from whycuda.repair.disk.environment import is_writable
from whycuda.repair.disk.files import is_inside
from whycuda.rules.describing import listed
from whycuda.rules.findings import machine_finding

_MOST_CACHES, _MOST_FILES, _LAST_OPENED = 4, 20_000, 5
_LARGE = 200 << 20
_UNREADABLE = re.compile(
    r"DecodeError|EOFError|Unpickling|Bad\w+File|ReadError|ParserError|truncat|corrupt|too short"
    r"|invalid ELF|malformed|not a database|zip archive|[Uu]nexpected (?:EOF|end)|null bytes"
    r"|deserializ|No data left|image is invalid|INVALID_(?:IMAGE|PROTOBUF)|SyntaxError|Bus error"
)
_DOWNLOAD = re.compile(
    r"\.(?:safetensors|pth?|ckpt|gguf|onnx|h5|arrow|parquet|zip|tar|t?gz)$|[/\\](?:\w*token\w*|blobs)\b"
)
_FOR_DOWNLOADS = re.compile(r".+[_-](?:data|datasets|resources|models|weights)")
# Beside caches and settings, a home folder's dot-folders hold keys and installed programs.
_PRECIOUS = re.compile(r"\.(?:ssh|gnupg|aws|azure|kube|docker|local|pki)$")


def hypotheses(places: Places) -> Iterator[Hypothesis]:
    failure = places.inquiry.failure
    blamed = _blamed_files(places)
    for root, path in blamed.items():
        tried = Hypothesis(
            f"the cache {root}", Odds.EVIDENT, partial(_outwards, places, root, path)
        )
        if _UNREADABLE.search(failure.text):
            tried = until_refuted(places.inquiry, _finding(places, root, [path]), tried)
        yield tried
    if failure.looks_like_a_bug and failure.frames[-1] == failure.place:
        return
    recent = set(places.process.files_opened[-_LAST_OPENED:])
    recent.update(it.path for it in places.process.loads[-_LAST_OPENED:] if it.path)
    used = [it for it in places.used_caches.items() if it[0] not in blamed]
    for root, paths in used[:_MOST_CACHES]:
        odds = Odds.POSSIBLE if recent.isdisjoint(paths) else Odds.LIKELY
        yield Hypothesis(f"the cache {root}", odds, partial(_inwards, places, root, paths))
    for root in () if failure.looks_like_a_bug else places.unseen_caches[:_MOST_CACHES]:
        yield Hypothesis(f"the cache {root}", Odds.POSSIBLE, partial(_inwards, places, root, []))


def _blamed_files(places: Places) -> dict[str, str]:
    """Return for each cache the file of it that the error names, arose in or could not read."""
    failure, process = places.inquiry.failure, places.process
    is_unreadable = bool(_UNREADABLE.search(failure.text))
    opened = process.files_opened[:-3:-1] if is_unreadable else ()
    inner = (frame.file for frame in failure.frames[:0:-1])
    blamed: dict[str, str] = {}
    for path in filter(os.path.isfile, (*paths_named(failure), *opened, *inner)):
        is_kept = _is_in_dot_folder(places, path) or _is_in_data_folder(places, path)
        if root := places.cache_of(path) or (path if is_unreadable and is_kept else None):
            blamed.setdefault(root, path)
    return blamed


def _is_in_dot_folder(places: Places, path: str) -> bool:
    """Whether it is a file that a program keeps for itself, as in `~/.name`."""
    top, _, rest = path.removeprefix(os.path.join(places.home, "")).partition(os.sep)
    is_of_program = top.startswith(".") and bool(rest) and not _PRECIOUS.match(top)
    return is_of_program and is_users(path, places.process) and not path.endswith(".py")


def _is_in_data_folder(places: Places, path: str) -> bool:
    """Whether it lies where a package in the traceback keeps its downloads, as in `NAME_data`.

    The package's own code must name that folder, since the user may have one of such a name too.
    """
    process = places.process
    files = (it.file for it in places.inquiry.failure.frames if is_installed(it.file, process))
    modules = set(filter(None, (top_name_of(it, process.import_path) for it in files)))
    for folder in filter(_FOR_DOWNLOADS.fullmatch, path.split(os.sep)):
        for module in modules:
            owners = (it.name for site in process.import_path for it in owners_of(module, site))
            own = (it.file for it in process.imports if it.module.partition(".")[0] == module)
            is_so_named = normalised(folder).startswith((normalised(module), *owners))
            if is_so_named and any(os.fsencode(folder) in read_or_empty(it) for it in own if it):
                return True
    return False


def _outwards(places: Places, root: str, path: str) -> Iterator[Lead]:
    """Yield the file, then its folder, then the whole cache. Other entries may fail alike."""
    inquiry, real = places.inquiry, os.path.realpath(path)
    if is_writable(os.path.dirname(path)):
        lead = _lead(
            places, root, [path, real] if os.path.islink(path) and is_inside(real, root) else [path]
        )
        yield lead
        later = inquiry.attempt(lead.variation).failure
        if later and later.may_come_from_isolation:  # it tried to download the file again
            inquiry.suspect(lead.finding)
            return
    for folder in dict.fromkeys((os.path.dirname(path), root)):
        if folder != path and is_inside(folder, root) and _is_cheap_to_remake(folder):
            yield _lead(places, root, [folder])


def _inwards(places: Places, root: str, used: Sequence[str]) -> Iterator[Lead]:
    """Yield the fewest of the entries that were used, or else the whole cache, if that helps."""
    inquiry = places.inquiry
    is_whole_movable = _is_cheap_to_remake(root)
    if is_whole_movable and inquiry.effect_of(without_paths([root])) == "none":
        return
    entries = (path if os.path.dirname(path) == root else os.path.dirname(path) for path in used)
    inside = (it for it in dict.fromkeys(entries) if is_inside(it, root) and it != root)
    movable = list(filter(_is_cheap_to_remake, inside))
    if found := fewest(movable, lambda some: inquiry.effect_of(without_paths(some))):
        yield _lead(places, root, found)
    if is_whole_movable:
        yield _lead(places, root, [root])


@cache
def _is_cheap_to_remake(path: str) -> bool:
    """Whether it holds something, the user may move it, and none of it looks like a download."""
    count = 0
    walked = os.walk(path) if os.path.isdir(path) else [(os.path.dirname(path), [], [path])]
    for folder, _, names in walked:
        files = list(filter(os.path.isfile, (os.path.join(folder, name) for name in names)))
        count += len(files)
        is_dear = any(
            _DOWNLOAD.search(it, len(path)) or os.path.getsize(it) > _LARGE for it in files
        )
        if is_dear or count > _MOST_FILES or not is_writable(folder):
            return False
    return (
        bool(count)
        and not _DOWNLOAD.search(path[path.rfind(os.sep) :])
        and is_writable(os.path.dirname(path))
    )


def _lead(places: Places, root: str, paths: Sequence[str]) -> Lead:
    finding = _finding(places, root, paths)
    return Lead(without_paths(paths), finding, f"move {listed(paths, 2)} aside")


def _finding(places: Places, root: str, paths: Sequence[str]) -> Finding:
    is_damaged = bool(_UNREADABLE.search(places.inquiry.failure.text))
    fault = "damaged" if is_damaged else "stale or damaged"
    summary = f"the cache {root} holds a {fault} entry"
    if os.path.isfile(root):
        summary = f"{root}, which a program keeps for itself, is {fault}"
    evidence = [Evidence("entry", path) for path in paths[:3] if path != root]
    names = (name for name, it in places.chosen.items() if is_inside(paths[0], it))
    evidence += (Evidence("named by", name) for name in names)
    advice = "move that aside; the program makes it anew"
    if not is_writable(os.path.dirname(paths[0])):
        advice = "have its owner move that aside, or use a cache of your own"
    elif os.path.isfile(paths[0]) and _DOWNLOAD.search(os.path.realpath(paths[0])):
        megabytes = os.path.getsize(paths[0]) / 1e6
        advice = (
            f"move that aside; the program then downloads it again, at least {megabytes:.0f} MB"
        )
    cause = "cache-unusable" if is_damaged else "stale-build"
    return machine_finding(cause, root, summary, evidence, [move_aside_remedy(advice, paths)])
