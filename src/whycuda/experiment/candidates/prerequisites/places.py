"""Finds the copies of a library, a header or a program on the machine, the environment's first."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch

from whycuda.experiment.candidates.prerequisites.scene import Scene
from whycuda.host.environ import home_folder, listed_folders
from whycuda.knowledge.supplies import FileKind
from whycuda.observe.installed.records import distributions_in
from whycuda.repair.pins.new_pins import PRIVATE_FOLDER

_INSIDE_A_PREFIX: dict[FileKind, tuple[str, ...]] = {
    "libraries": (
        *("lib", "lib64", "lib/*-linux-gnu", "lib/*-linux-gnu/*mpi*/lib", "lib/intel64"),
        *("targets/*/lib", "extras/CUPTI/lib64", "nvvm/lib64", "nvidia/*/lib"),
        *("nvidia/*/nvvm/lib64", "*_libs"),
        *("lib/*-linux-gnu/*", "usr/lib", "usr/lib/*-linux-gnu", "usr/lib/*-linux-gnu/*"),
        *(("bin", "bin/x*64", "Library/bin", "nvidia/*/bin") if os.name == "nt" else ()),
    ),
    "headers": (
        *("include", "include/python*", "include/eigen3", "include/cccl", "Library/include"),
        *("targets/*/include", "targets/*/include/cccl", "lib/*-linux-gnu/*mpi*/include"),
        *("nvidia/*/include", "nvidia/*/include/cccl", "*/include"),
        *("include/*-linux-gnu", "usr/include/*"),
    ),
    "programs": ("*/data/bin", "bin", "sbin", "Scripts", "Library/bin", "nvidia/*/bin", "usr/*bin"),
    "build_names": (
        *("lib*/pkgconfig", "share/pkgconfig", "lib/*-linux-gnu/pkgconfig"),
        *("lib*/cmake/*", "share/cmake/*", "share/*/cmake", "*/share/cmake/*"),
        "lib/python*/site-packages/*/share/cmake/*",
    ),
}
_NAMES_A_PREFIX = re.compile(r"\w+_(HOME|ROOT|DIR|PATH|PREFIX)|EBROOT\w+")
_HOLD_PREFIXES = ("/usr/local", "/opt", "/usr/lib", "/usr/lib64")
_PROJECT_DEPTH, _MOST_ENTRIES, _MOST_FOLDERS = 3, 300, 500


def copies_of(scene: Scene, kind: FileKind, pattern: str) -> Iterator[str]:
    """Yield the files that match, such as `libnuma.so*` or `GL/gl.h`, the nearest first."""
    found = (path for some in _in_each_place(scene, kind, pattern) for path in some)
    seen = set()
    for path in found:
        key = scene.view.entry_key(path)
        if key not in seen and scene.view.is_file(path) and not anyone_may_plant(scene, path):
            seen.add(key)
            yield path


def copies_under(scene: Scene, prefixes: Iterable[str], kind: FileKind, pattern: str) -> list[str]:
    """Return the files that match, in the places where a prefix keeps files of their kind."""
    inner = (f"{folder}/{pattern}" for folder in _INSIDE_A_PREFIX[kind])
    return scene.view.find_all(prefixes, pattern, *inner)


def _in_each_place(scene: Scene, kind: FileKind, pattern: str) -> Iterator[Iterable[str]]:
    target, view = scene.target, scene.view
    own = filter(None, (*scene.asides, target.prefix if target.flavour != "system" else None))
    yield copies_under(scene, own, kind, pattern)
    yield _listed_by_packages(scene, pattern)
    of_earlier_repairs = view.find_all(filter(None, [target.site_packages]), f"{PRIVATE_FOLDER}/*")
    yield copies_under(scene, of_earlier_repairs, kind, pattern)
    yield copies_under(scene, _project_folders(scene), kind, pattern)
    prefixes = list(dict.fromkeys(filter(view.is_folder, _other_prefixes(scene))))
    for prefix in (*prefixes, *view.find_all(prefixes, "envs/*")):
        yield copies_under(scene, [prefix], kind, pattern)


def _listed_by_packages(scene: Scene, pattern: str) -> Iterator[str]:
    whole, literal = os.path.join("*", *pattern.split("/")), max(pattern.split("*"), key=len)
    for folder in scene.target.import_path:
        for package in distributions_in(scene.view, folder):
            yield from (path for path in package.files_with(literal) if fnmatch(path, whole))


def _project_folders(scene: Scene) -> list[str]:
    """Return the working folder, the program's own, and those below them."""
    program = os.path.dirname(scene.process.executable)
    beside = [] if scene.process.is_python else [program, os.path.dirname(program)]
    tops = [scene.folder, scene.inquiry.command.working_folder]
    tops += (it for it in beside if not it.startswith("/usr"))
    return folders_below(scene, tops)


def folders_below(scene: Scene, tops: Iterable[str]) -> list[str]:
    """Return these folders and the nearest below them, but not the many of a data set."""
    queue = [(top, 0) for top in dict.fromkeys(tops) if os.path.dirname(top) != top]
    for folder, depth in queue:
        if depth < _PROJECT_DEPTH and len(queue) < _MOST_FOLDERS and folder != scene.target.prefix:
            queue += ((it, depth + 1) for it in _folders_in(scene, folder))
    return [folder for folder, _ in queue]


def _other_prefixes(scene: Scene) -> Iterator[str]:
    environ, home = scene.environ, home_folder(scene.environ)
    yield from filter(None, (scene.target.base_prefix, scene.target.prefix))
    named = (value for name, value in environ.items() if _NAMES_A_PREFIX.fullmatch(name))
    yield from filter(os.path.isabs, named)
    for variable in ("PATH", "LD_LIBRARY_PATH"):
        entries = filter(os.path.isabs, listed_folders(environ.get(variable, "")))
        yield from (os.path.dirname(os.path.normpath(entry)) for entry in entries)
    yield os.path.join(home, ".local")
    yield from ("/usr/local", "/usr") if os.name != "nt" else ()
    for parent in (home, os.path.join(home, "opt"), *(_HOLD_PREFIXES if os.name != "nt" else ())):
        yield from _folders_in(scene, parent)
    yield from scene.view.find_all([home], ".conda")


def _folders_in(scene: Scene, parent: str) -> list[str]:
    names = scene.view.listing(parent) or frozenset()
    wanted = sorted(it for it in names if it[0] not in "._") if len(names) < _MOST_ENTRIES else []
    return list(filter(scene.view.is_folder, (os.path.join(parent, name) for name in wanted)))


def anyone_may_plant(scene: Scene, path: str) -> bool:
    """Whether any user could have put the file there, as in /tmp. It must then not be run."""
    status = scene.view.status(os.path.dirname(path))
    is_shared = stat.S_IWOTH | stat.S_ISVTX
    return bool(status and status.st_mode & is_shared == is_shared)
