"""How an unknown package is taken to load its files. Each doubt is settled in its favour."""

import os
import re
from collections.abc import Iterable

from whycuda.binaries.formats import Binary
from whycuda.knowledge.libraries import families, load_rank
from whycuda.model.lists import grouped
from whycuda.model.observed.libraries import Load
from whycuda.model.observed.target import Package
from whycuda.observe.loads.site import Session, Site

Files = dict[str, Binary]


def open_entries(
    session: Session,
    package: Package | None,
    modules: Iterable[str],
    files: Files,
    entries: list[str],
) -> None:
    """Load the `entries`, which are those of a package's `files` that no other needs."""
    site = session.site
    if session.on_windows:
        from whycuda.observe.generic.dll_folders import suppose_folders_added

        homes = [*filter(None, map(site.folder_of, modules)), *map(os.path.dirname, entries)]
        homes = [home for home in dict.fromkeys(homes) if home not in site.target.import_path]
        suppose_folders_added(session, homes, [*_within_reach(site, package), *files])
    else:
        _preload_what_python_would(session, package, files, entries)
    for path in _without_spare_variants(session, entries, files):
        _open_entry(session, path, files)


def _preload_what_python_would(
    session: Session, package: Package | None, files: Files, entries: list[str]
) -> None:
    """Open what the entries need from its own files and wheels, as its unknown code may."""
    site, wanted, found = session.site, [n for path in entries for n in files[path].needed], []
    listed = {os.path.basename(path): path for path in _within_reach(site, package)}
    for name in wanted:
        path = listed.pop(name, None)
        if path and not session.process.loaded(name) and site.view.has_entry(path):
            found.append(path)
            wanted += file.needed if isinstance(file := site.view.native(path), Binary) else ()
    found.reverse()  # what is needed before what needs it
    for path in sorted(found, key=load_rank):
        session.open(path, need="attempt", global_scope=True)


def _within_reach(site: Site, package: Package | None) -> list[str]:
    """Return a package's own libraries, and those of the wheels that it lists."""
    return [
        path
        for other, paths in site.listed_libraries.items()
        if other is package or requires(package, other.name) or _from_toolkit(package, other)
        for path in paths
    ]


def _from_toolkit(package: Package | None, other: Package) -> bool:
    wheels = tuple(family.wheel for family in families().values() if family.wheel)
    return other.name.startswith(wheels) and requires(package, "cuda-toolkit")


def requires(package: Package | None, start: str) -> bool:
    """Whether the package requires one whose name begins with `start`, even for an extra."""
    lines = package.requires if package else ()
    return any(line.replace("_", "-").lower().startswith(start) for line in lines)


def _open_entry(session: Session, path: str, files: Files) -> None:
    """Open an entry, after each own library that it misses, so that this shows its fault."""
    own = {os.path.basename(each): each for each in files}
    trial = None if session.on_windows else session.process.fork().open(Load(names=(path,)))
    for found in reversed(trial.resolutions) if trial else ():
        if not found.path and found.name in own:
            session.open(own[found.name], global_scope=True)
    session.open_extension(path)


def _without_spare_variants(session: Session, entries: list[str], files: Files) -> list[str]:
    """Keep only the likeliest to load of entries that differ in a number, such as CUDA's."""
    variants = grouped((re.sub(r"\d+", "", path), path) for path in entries)

    def distance_from_loading(path: str) -> tuple[bool, int]:
        trial = session.fork()
        trial.loads.clear()
        _open_entry(trial, path, files)
        lacking = {it.name for load in trial.loads for it in load.resolutions if not it.path}
        return not trial.works, len(lacking)

    return [
        min(reversed(alike), key=distance_from_loading) if alike[1:] else alike[0]
        for alike in variants.values()
    ]
