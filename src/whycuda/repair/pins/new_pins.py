"""Makes new pins, each with the facts that it rests on, so that it lapses when they change."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from whycuda.knowledge.libraries import families, parse_name
from whycuda.loaders.view import FileView
from whycuda.model.findings import Finding
from whycuda.model.observed.target import Target
from whycuda.model.pins import conditions
from whycuda.model.pins.manifest import Insertion, KnownCopies, Pin, Releases, VariablePin
from whycuda.model.pins.restart import LOADER_LISTS
from whycuda.model.repairs import PinVariables
from whycuda.model.requirements import normalised
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import major
from whycuda.observe.installed.records import distributions_in
from whycuda.observe.python.pins import file_named_by
from whycuda.registry.known import variables_for
from whycuda.repair.disk import files
from whycuda.rules.describing import name_key, value_of

PRIVATE_FOLDER = "whycuda-private"
"""In site-packages, where no `import` and no installer looks."""

_EXE = ".exe" if os.name == "nt" else ""
_CONDA_LIBRARIES = r"Library\bin" if os.name == "nt" else "lib"
_NAME_A_TOOLKIT = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")
_HOST_COMPILERS = ("cl",) if os.name == "nt" else ("gcc", "g++")
# What a build takes from PATH while the variable is unset.
_DEFAULT_PROGRAMS = {
    **dict.fromkeys((*_NAME_A_TOOLKIT, "CUDACXX"), ("nvcc",)),
    **dict.fromkeys(("CC", "CXX", "CUDAHOSTCXX"), _HOST_COMPILERS),
    **dict.fromkeys(("NVCC_CCBIN", "NVCC_PREPEND_FLAGS"), ("nvcc", *_HOST_COMPILERS)),
}


def library_pin(snapshot: Snapshot, modules: Sequence[str], paths: Sequence[str]) -> Pin:
    """Return a pin of these files for the modules, with the conditions under which it acts."""
    systems = [system for system in snapshot.systems if set(system.modules) & set(modules)]
    holders = [_wheels_with(snapshot, path) for path in paths]
    foreign = [path for path, wheels in zip(paths, holders, strict=True) if not wheels]
    packages = {name for system in systems for name in _packages_of(snapshot, system)}
    packages = packages or suppliers_of(modules, snapshot.target.import_path)
    # NVIDIA's wheels are upgraded together, so they matter only beside a file from elsewhere.
    packages |= {it for it in _users(snapshot, systems, paths) if not it.startswith("nvidia-")}
    packages |= {
        *_users(snapshot, systems, foreign),
        *_competing_wheels(snapshot, systems, foreign),
    }
    search = "PATH" if os.name == "nt" else "LD_LIBRARY_PATH"
    names = (name for name in map(os.path.basename, paths) if _is_searched_for(systems, name))
    return Pin(
        tuple(modules),
        tuple(paths),
        packages=releases_of(packages, snapshot.target.import_path),
        wheels=() if foreign else tuple(sorted({name for wheels in holders for name in wheels})),
        search=search,
        known=_known_copies(snapshot, names, search),
        conda_copies=_conda_copies(snapshot.target, foreign),
    )


def _conda_copies(target: Target, paths: Sequence[str]) -> dict[str, int | None]:
    """Return where conda would install each outside file, with the size of what is there."""
    if target.flavour != "conda" or not (target.prefix and target.site_packages):
        return {}
    view = FileView()
    prefix, site = view.real_folder(target.prefix), view.real_folder(target.site_packages)
    outside = (path for path in paths if not files.is_inside(os.path.realpath(path), prefix))
    places = (os.path.join(prefix, _CONDA_LIBRARIES, os.path.basename(path)) for path in outside)
    return {os.path.relpath(place, site): view.size(place) for place in places}


def _wheels_with(snapshot: Snapshot, path: str) -> list[str]:
    file = snapshot.libraries.get(path)
    return [owner.name for owner in (file.owners if file else ()) if owner.manager == "pip"]


def _packages_of(snapshot: Snapshot, system: System) -> list[str]:
    own = (each for each in snapshot.systems if each.id in (system.id, system.framework))
    return [normalised(each.package) for each in own if each.package]


def _users(snapshot: Snapshot, systems: Sequence[System], paths: Sequence[str]) -> Iterator[str]:
    """Yield the wheels whose files ask for these libraries."""
    names = set(map(name_key, paths))
    for load in (load for system in systems for load in system.loads):
        for found in load.resolutions:
            if name_key(found.name) in names:
                yield from _wheels_with(snapshot, (load.caller or "", *found.chain)[-1])
            file = snapshot.libraries.get(found.path or "")
            if file and names.intersection(map(name_key, file.needs)):
                yield from _wheels_with(snapshot, file.path)


def _competing_wheels(
    snapshot: Snapshot, systems: Sequence[System], paths: Sequence[str]
) -> Iterator[str]:
    """Yield the wheels that hold another copy of these files, or would if they were installed."""
    installed = {package.name for package in snapshot.packages}
    private = os.path.join(snapshot.target.site_packages or "", PRIVATE_FOLDER)
    for path in (path for path in paths if not files.is_inside(path, private)):
        for copy in (copy for copy in snapshot.libraries if name_key(copy) == name_key(path)):
            yield from _wheels_with(snapshot, copy)
        family = families().get(parse_name(path).family or "")
        for cuda in filter(None, (major(system.cuda) for system in systems)):
            if family and (wheel := family.wheel_for(cuda)) and wheel not in installed:
                yield wheel


def _is_searched_for(systems: Sequence[System], name: str) -> bool:
    """Whether, without a pin, the systems would take a copy that the user puts on the path."""
    searches = [
        (load, found)
        for system in systems
        for load in system.loads
        for found in load.resolutions
        if name_key(found.name) == name_key(name) and not os.path.isabs(found.name)
    ]
    if os.name == "nt":
        return any(load.searches_path for load, _ in searches)
    return not any(found.chosen and found.chosen.route.kind == "rpath" for _, found in searches)


def suppliers_of(modules: Iterable[str], folders: Sequence[str]) -> set[str]:
    """Return the names of the packages in these folders that install the modules."""
    stems = [module.replace(".", "/") for module in modules]
    listed = [stem + ending for stem in stems for ending in (".py", "/__init__.py")]
    return {
        package.name
        for folder in (folders if listed else ())
        for package in distributions_in(FileView(), folder)
        for path in package.files_with(*listed)
        if os.path.relpath(path, folder).replace(os.sep, "/") in listed
    }


def releases_of(packages: Iterable[str], folders: Sequence[str]) -> Releases:
    """Return the packages' versions, as a pin reads them."""
    view = FileView()
    return {name: conditions.release_of(name, folders, view) for name in sorted(packages)}


def _known_copies(snapshot: Snapshot, names: Iterable[str], variable: str) -> KnownCopies:
    """Return each name's copies on a search path, the environment's own by relative paths."""
    view, target = FileView(), snapshot.target
    site = view.real_folder(target.site_packages or "")
    own = view.real_folder(target.prefix) if target.prefix and target.flavour != "system" else site
    search, known = value_of(snapshot, variable) or "", {}
    for name in names:
        copies = dict.fromkeys(conditions.copies_on(search, name, view))
        paths = (os.path.relpath(it, site) if files.is_inside(it, own) else it for it in copies)
        known[name] = tuple(paths)
    return known


def variable_pin(snapshot: Snapshot, repair: PinVariables, finding: Finding | None) -> VariablePin:
    """Return a pin for the variables. `finding` is what it is for, where that is known."""
    wrong = {name: repair.instead_of.get(name) for name in repair.values}
    watched = [file for name, old in wrong.items() for file in _watched(name, old)]
    new_paths = (path for value in filter(None, repair.values.values()) for path in paths_in(value))
    needs = [path for path in new_paths if path not in repair.folders]
    needs += (_lasting_parent(snapshot.target, folder) for folder in repair.folders)
    # The loader complains of a file that is gone, and a restart for a folder would be in vain.
    needs += (it for name in LOADER_LISTS for it in repair.prepend.get(name, ()))
    is_of_folder = finding and finding.cause == "cache-unusable"
    folders = (old for old in wrong.values() if is_of_folder and old and os.path.isdir(old))
    return VariablePin(
        values=repair.values,
        removals=repair.drop,
        insertions=tuple(_insertion(snapshot, *each) for each in repair.prepend.items()),
        for_children=repair.for_children,
        instead_of=wrong,
        packages=_judging_releases(snapshot, finding, repair) if finding else {},
        known=_known_copies(snapshot, watched, "PATH"),
        needs=tuple(dict.fromkeys(needs)),
        folders=repair.folders,
        unwritable=tuple(folder for folder in folders if not os.access(folder, os.W_OK)),
    )


def _lasting_parent(target: Target, folder: str) -> str:
    """Return the folder without which a pin must not make `folder` again."""
    owners = filter(None, (target.prefix, os.path.expanduser("~")))
    return next((it for it in owners if files.is_inside(folder, it)), os.path.dirname(folder))


def paths_in(value: str) -> list[str]:
    """Return the existing files and folders that a value names, alone or as an option's value."""
    words = dict.fromkeys((value, *re.split("[ =]", value)))
    return [word for word in words if os.path.isabs(word) and os.path.exists(word)]


def _watched(variable: str, old: str | None) -> list[str]:
    """Return the files whose arrival would make the old value a good one."""
    if old is None:
        declared = ("nvcc",) if variable in variables_for("nvcc") else ()
        return [program + _EXE for program in _DEFAULT_PROGRAMS.get(variable, declared)]
    file = file_named_by(variable, old)
    if file and variable in _NAME_A_TOOLKIT and os.path.exists(file):
        return [os.path.join(file, "bin", "nvcc" + _EXE)]  # /usr/local/cuda may be linked anew
    return [file] if file else []


def _judging_releases(snapshot: Snapshot, finding: Finding, repair: PinVariables) -> Releases:
    """Return the system's releases, if the variables were wrong only for those."""
    per_release = {*variables_for("per-release"), *LOADER_LISTS}
    if finding.cause != "toolkit-mismatch" and per_release.isdisjoint(repair.names):
        return {}
    systems = (system for system in snapshot.systems if system.id == finding.system)
    packages = {name for system in systems for name in _packages_of(snapshot, system)}
    return releases_of(packages, [snapshot.target.site_packages or ""])


def _insertion(snapshot: Snapshot, variable: str, folders: tuple[str, ...]) -> Insertion:
    """Return an insertion ahead of only those entries that now supply one of its files."""
    given = filter(None, (value_of(snapshot, variable) or "").split(os.pathsep))
    listed = [entry for each in given if (entry := each.strip('"')) not in folders]
    if not all(map(os.path.isdir, folders)):  # files to preload, or a folder that is yet to come
        keys = (os.path.normcase(os.path.normpath(entry)) for entry in listed)
        return Insertion(variable, folders, tuple(dict.fromkeys(keys)))
    pinned = {folder for pin in snapshot.pins for folder in pin.folders.get(variable, ())}
    view = FileView()

    def names(folder: str) -> set[str]:
        return set(map(os.path.normcase, view.names(folder)))

    competing = []
    for entries in (listed, [it for it in listed if it not in pinned]):  # another pin may lapse
        ours = {name for folder in folders for name in names(folder)}
        for entry in entries:
            competing += [os.path.normcase(os.path.normpath(entry))] * bool(ours & names(entry))
            ours -= names(entry)
    return Insertion(variable, folders, tuple(dict.fromkeys(competing)))
