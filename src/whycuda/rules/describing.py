"""Words and evidence lines that several rules share."""

from collections.abc import Iterable, Sequence

from whycuda.host.shell.quoting import list_separator, pure_path
from whycuda.knowledge.libraries import base_name, families, parse_name
from whycuda.model.findings import Evidence, EvidenceRole
from whycuda.model.observed.libraries import Candidate, LibraryFile, Resolution, Route
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System

DRIVER_FAMILIES = ("cuda", "nvml")
_ROUTES = {
    "cache": "the linker cache",
    "default": "a system folder",
    "path": "opened by its path",
    "known-dll": "one of Windows' own",
    "side-by-side": "a side-by-side assembly",
    "dll-folder": "the folder of the DLL that is loaded",
    "application": "the program's folder",
    "added": "an added DLL folder",
    "dll-directory": "the program's DLL folder",
    "system": "a system folder",
    "working-folder": "the current folder",
}
_ALL_OF_THEM = {
    "a system folder": "the system's folders",
    "an added DLL folder": "the added DLL folders",
}


def name_key(path: str) -> str:
    """Return a key that is equal for two names which a loader takes for the same."""
    name = base_name(path)
    return name.lower() if name.lower().endswith((".dll", ".pyd")) else name


def is_of_driver(name: str) -> bool:
    """Whether a library comes with the driver, and so with no package."""
    return parse_name(name).family in DRIVER_FAMILIES


def is_variable_name(word: str) -> bool:
    return word.isupper() and word.isidentifier()


def is_path(name: str) -> bool:
    return base_name(name) != name


def folder_of(snapshot: Snapshot, path: str) -> str:
    return str(pure_path(path, snapshot.host.os).parent)


def is_inside(snapshot: Snapshot, path: str, folder: str | None) -> bool:
    os = snapshot.host.os
    return bool(folder) and pure_path(path, os).is_relative_to(pure_path(folder or "", os))


def in_environment(snapshot: Snapshot, path: str) -> bool:
    """Whether a path lies in the target's own environment, or on its import path."""
    target = snapshot.target
    own = target.prefix if target.flavour != "system" else None
    return any(is_inside(snapshot, path, folder) for folder in (own, *target.import_path))


def framework_of(snapshot: Snapshot, system: System) -> System | None:
    return snapshot.system(system.framework)


def titled(system: System) -> str:
    """Return the system's title and release, without a local label such as `+cu124`."""
    return f"{system.title} {(system.version or '').partition('+')[0]}".strip()


def library_title(family: str | None) -> str:
    return families()[family].title if family in families() and family else "the library"


def listed(words: Sequence[str], limit: int = 3) -> str:
    """Return `a`, `a and b`, or `a, b, c and 4 more`."""
    shown = [*words[:limit], f"{len(words) - limit} more"] if len(words) > limit + 1 else words
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def value_of(snapshot: Snapshot, variable: str) -> str | None:
    return snapshot.variables[variable].value if variable in snapshot.variables else None


def entries_of(snapshot: Snapshot, variable: str) -> list[str]:
    """Return the entries of a list such as PATH, or none if it is not set."""
    value = value_of(snapshot, variable)
    return [] if value is None else value.split(list_separator(snapshot.host.os))


def set_in(snapshot: Snapshot, variable: str, value: str) -> str | None:
    """Return the place that gives a variable this value or entry, if that is known."""
    known = snapshot.variables.get(variable)
    return known.set_in.get(value) if known else None


def variable_evidence(snapshot: Snapshot, name: str) -> Evidence:
    value = snapshot.variables[name].value
    place = set_in(snapshot, name, value)
    shown = f'"{value}"' if snapshot.host.os == "windows" and "\\" in value else repr(value)
    where = f", set in {place}" if place else ""
    return Evidence("variable", f"{name}={shown}{where}", names=(name,))


def gpu_evidence(snapshot: Snapshot) -> list[Evidence]:
    gpus = snapshot.machine.gpus[:2]
    return [Evidence("GPU", f"{gpu.name} at {gpu.pci_address}") for gpu in gpus]


def describe_route(snapshot: Snapshot, route: Route, path: str = "") -> str:
    if route.kind in ("LD_LIBRARY_PATH", "PATH", "preload"):
        name = "LD_PRELOAD" if route.kind == "preload" else route.kind
        place = set_in(snapshot, name, path if route.kind == "preload" else route.folder)
        return f"{name}, set in {place}" if place else name
    if route.kind in ("rpath", "runpath"):
        return f"{route.kind.upper()} of {base_name(route.source or '')}"
    return _ROUTES.get(route.kind, "already loaded")


def first_route(system: System, candidate: Candidate) -> Route:
    """Return how a file first came into the process, rather than that it was there already."""
    earlier = filter(None, (found.chosen for found in system.resolutions))
    routes = (chosen.route for chosen in earlier if chosen.path == candidate.path)
    return next((route for route in routes if route.kind != "loaded"), candidate.route)


def copy_evidence(
    snapshot: Snapshot,
    label: str,
    path: str,
    route: Route | None = None,
    role: EvidenceRole = "fact",
) -> Evidence:
    library = snapshot.libraries.get(path)
    words = [library.version] if library and library.version else []
    notes = [describe_route(snapshot, route, path)] if route else []
    notes += [describe_owners(library)] if library and library.owners and not route else []
    words += [path, *(f"({note})" for note in notes)]
    return Evidence(label, "  ".join(words), role, (path,))


def describe_owners(library: LibraryFile) -> str:
    return ", ".join(
        f"{owner.manager}: {owner.name} {owner.version}"
        + ", changed since" * (owner.intact is False)
        for owner in library.owners
    )


def chain_evidence(found: Resolution, caller: str | None = None) -> Evidence:
    """Return the line that shows through which files a library came to be asked for."""
    chain = found.chain or tuple(filter(None, [caller]))
    how = f"  (to which it forwards {found.forwarded})" if found.forwarded else ""
    names = tuple(map(base_name, (*chain[-3:], found.name)))
    return Evidence("needs", " → ".join(names) + how, names=names)


def searched_evidence(snapshot: Snapshot, resolutions: Iterable[Resolution]) -> list[Evidence]:
    """Return the line that lists where these searches looked, if anywhere."""
    routes = (
        Route("PATH") if route.kind == "PATH" else route  # whoever set each of its many folders
        for found in resolutions
        for route in found.searched
    )
    places = list(dict.fromkeys(describe_route(snapshot, route) for route in routes))
    places = [_ALL_OF_THEM.get(place, place) for place in places]
    return [Evidence("searched", listed(places, 5))] if places else []
