"""Finds the copies of NVIDIA's libraries on a machine, wherever people usually put them."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from whycuda.host.files import ENVIRONMENT_MARKS
from whycuda.knowledge.libraries import parse_name
from whycuda.knowledge.library_path_typos import typo_in
from whycuda.loaders.glibc.process import GlibcProcess
from whycuda.model.observed.libraries import Load, Resolution
from whycuda.model.observed.target import Package
from whycuda.model.systems import System
from whycuda.observe.installed.packages import LibrarySizes
from whycuda.observe.loads.site import Site
from whycuda.registry.hooks import Hook
from whycuda.registry.terms import with_terms

_PRODUCTS = with_terms("cuda|cudnn|nccl|@nvidia-library")
_ROOT_VARIABLES = re.compile(
    rf"((?i:{_PRODUCTS})|CUDATOOLKIT)_(HOME|PATH|ROOT|DIR|ROOT_DIR)(_V\d+_\d+)?"
    r"|EBROOT(CUDA|CUDNN)"
)
_NVIDIA_FOLDER = re.compile(rf"{_PRODUCTS}|nvidia|cublas|^zlib.*dll", re.I)
# The rest of a toolkit or an environment is large, and holds no library that a program could use.
_SKIPPED = re.compile(
    r"\..*|include|share|docs?|src|samples|python.*|site-packages|pkgs|envs|conda-meta|man"
    r"|nsight.*|libnvvp|compute-sanitizer|cmake|pkgconfig|__pycache__|node_modules|.*-info"
)
_SKIPPED_ON_LINUX = rf"{_SKIPPED.pattern}|bin"
_SKIPPED_ON_WINDOWS = (
    rf"(?i){_SKIPPED.pattern}|installer2|nvidia app|.*geforce.*|physx|nvcontainer|.*\.(dll|exe|lib)"
)
_FOR_LIBRARIES = (
    r"(?i)^(bin|lib|libs|dlls?|deps|runtime|redist|vendor|third.?party)(64)?$"
    rf"|{_NVIDIA_FOLDER.pattern}"
)
# Where WSL, Colab, NixOS, Apptainer and JetPack keep the driver, outside the system's folders.
_DRIVER_FOLDERS = (
    *("/usr/lib/wsl/lib", "/usr/lib64-nvidia", "/run/opengl-driver/lib", "/.singularity.d/libs"),
    *("/usr/lib/aarch64-linux-gnu/nvidia", "/usr/lib/aarch64-linux-gnu/tegra"),
)
_BESIDE_BIN = r"(?i)[\\/](lib[\\/]x64|lib|include|libnvvp)[\\/]?$"
_MAX_DEPTH, _MAX_FOLDERS = 4, 3000
_NEAR_DEPTH, _MAX_NEAR = 3, 200
_UNUSED: Hook[[Site, System], str] = Hook("examine", "unused_libraries", str)


def copies_by_stem(
    site: Site,
    loads: Sequence[Load],
    packages: Mapping[Package, LibrarySizes],
    saved_path: Iterable[str] = (),
    compilers: Iterable[str] = (),
) -> dict[str, list[str]]:
    """Return each copy of an NVIDIA library, and of any other that is missing or falls short.

    `saved_path` is the PATH that a new terminal would have. Each nvcc in `compilers` has its
    toolkit searched, whatever that is called.
    """
    view, process = site.view, site.interpreter
    resolutions = [found for load in loads for found in load.resolutions]
    lacking = [found.name for found in resolutions if not found.path]
    lacking += [gap.provider for load in loads for gap in load.shortfalls if gap.provider]
    wanted = {parse_name(name).stem for name in lacking}
    folders = [route.folder for found in resolutions for route in found.searched if route.folder]
    folders += [folder for load in loads for folder in (*load.rpath, *load.runpath)]
    folders += [os.path.dirname(found.path) for found in resolutions if found.path]
    folders += process.folders
    for tools in map(os.path.dirname, compilers):
        folders.append(tools if site.os == "windows" else f"{os.path.dirname(tools)}/lib64")
    if site.target.is_application and os.path.isabs(site.target.executable):
        folders.append(os.path.dirname(site.target.executable))
    listed = [path for paths in packages.values() for path in paths]
    if isinstance(process, GlibcProcess):
        listed += [entry.path for entries in process.platform.cache.values() for entry in entries]
        found_paths = _on_linux(site, folders, wanted)
    else:
        folders += [*saved_path, *_near_requesters(site, resolutions)]
        wanted.add("zlibwapi")  # which an older cuDNN 8 cannot be loaded without
        found_paths = _on_windows(site, folders)
    copies: dict[str, dict[str, str]] = {}
    for path in dict.fromkeys([*found_paths, *listed]):
        name = parse_name(path)
        if (name.family or name.stem in wanted) and view.has_entry(path):
            copies.setdefault(name.stem, {}).setdefault(os.path.normcase(path), path)
    return {stem: list(paths.values()) for stem, paths in copies.items()}


def unused_copies(site: Site, systems: Iterable[System]) -> list[str]:
    """Return the copies that the systems keep and have not chosen. Those are no remedy."""
    return [path for it in systems for path in _UNUSED(it.id, site, it) if parse_name(path).family]


def _on_linux(site: Site, searched: Iterable[str], others: Collection[str]) -> Iterator[str]:
    target, home = site.target, site.home
    roots = _usual_roots(site, [f"{home}/opt", f"{home}/.local", "/usr/local", "/opt", "/usr/lib"])
    # People often name a toolkit's root where its `lib64` was meant.
    listed = filter(os.path.isabs, site.listed("LD_LIBRARY_PATH"))
    roots += [os.path.join(folder, inner) for folder in listed for inner in ("lib", "lib64")]
    typos = (typo_in(entry, home) for entry in site.listed("LD_LIBRARY_PATH"))
    roots += [typo.meant for typo in typos if typo]
    if target.kind == "program":
        beside = os.path.dirname(target.executable)
        roots += [f"{beside}/lib", f"{os.path.dirname(beside)}/lib"] if beside != "/usr/bin" else []
    if target.flavour in ("venv", "conda") and target.prefix:
        roots.insert(0, target.prefix)
    starts = ("libcu", "libn", *(f"lib{stem}" for stem in others))
    starts += ("cu", "nv") if target.executable.endswith(".exe") else ()  # installed for Windows
    for folder in dict.fromkeys([*searched, *_DRIVER_FOLDERS, *_walk(site, roots)]):
        names = sorted(it for it in site.view.listing(folder) or () if it.startswith(starts))
        yield from (os.path.join(folder, name) for name in names)


def _on_windows(site: Site, searched: Iterable[str]) -> Iterator[str]:
    view, environ = site.view, site.environ
    drive = environ.get("SYSTEMDRIVE", "C:") + os.sep
    programs = (environ.get(name) for name in ("PROGRAMW6432", "PROGRAMFILES"))
    parents = [drive, os.path.join(drive, "tools"), os.path.join(site.home, "Desktop")]
    roots = _usual_roots(site, [*filter(None, programs), *parents])
    path = list(filter(os.path.isabs, site.listed("PATH")))
    # People name a toolkit's root, or its `lib`, where its `bin` was meant.
    roots += filter(_NVIDIA_FOLDER.search, (re.sub(_BESIDE_BIN, "", folder) for folder in path))
    prefixes = filter(None, (site.target.prefix, environ.get("CONDA_PREFIX")))
    near = [*path, *(os.path.join(prefix, "Library") for prefix in prefixes)]
    inner = [os.path.join(each, end) for each in near for end in ("", "bin", "x64", r"bin\x64")]
    folders = dict.fromkeys(map(os.path.normpath, [*searched, *inner, *_walk(site, roots)]))
    yield from view.find_all(folders, "*.dll")


def _near_requesters(site: Site, resolutions: Iterable[Resolution]) -> Iterator[str]:
    """Yield the folders below and beside each file that lacks a DLL, where it is often left."""
    lacking = [found for found in resolutions if not found.path]
    if all(parse_name(found.name).family in ("cuda", "nvml") for found in lacking):
        return
    requesters = [path for found in lacking for path in found.chain[:1] + found.chain[-1:]]
    requesters += [site.target.executable] if site.target.kind != "python" else []
    windows = os.path.normcase(site.environ.get("SYSTEMROOT", "C:\\Windows") + os.sep)
    for folder in dict.fromkeys(map(os.path.dirname, requesters)):
        if not os.path.normcase(folder).startswith(windows):
            # Any other neighbour is another program, whose DLLs are its own.
            parent = os.path.dirname(folder)
            names = (name for name in site.view.names(parent) if re.search(_FOR_LIBRARIES, name))
            beside = [os.path.join(parent, name) for name in names]
            yield from (parent, *_walk(site, [folder, *beside], _NEAR_DEPTH, _MAX_NEAR))


def _usual_roots(site: Site, more_parents: Iterable[str]) -> list[str]:
    target, downloads = site.target, os.path.join(site.home, "Downloads")
    parents = [*target.import_path, target.working_folder, site.home, downloads, *more_parents]
    roots = [
        os.path.join(parent, name)
        for parent in parents
        for name in site.view.names(parent)
        if _NVIDIA_FOLDER.search(name) and not _SKIPPED.fullmatch(name)
    ]
    named = filter(None, map(site.environ.get, filter(_ROOT_VARIABLES.fullmatch, site.environ)))
    return roots + [os.path.join(target.working_folder, root) for root in named]


def _walk(
    site: Site, roots: list[str], max_depth: int = _MAX_DEPTH, max_folders: int = _MAX_FOLDERS
) -> Iterator[str]:
    view = site.view
    skipped = _SKIPPED_ON_WINDOWS if site.os == "windows" else _SKIPPED_ON_LINUX
    is_skipped = re.compile(skipped).fullmatch
    queue, seen = [(root, 0) for root in roots], set[str]()
    for folder, depth in queue:
        if len(seen) >= max_folders:
            return
        real = view.real_folder(folder)
        if real in seen:
            continue
        seen.add(real)
        is_environment = ENVIRONMENT_MARKS.intersection(view.listing(folder) or ())
        if folder == site.target.prefix or not is_environment:
            yield folder
            inner = (n for n in view.names(folder) if not _is_file_name(n) and not is_skipped(n))
            paths = (os.path.join(folder, name) for name in inner if depth < max_depth)
            queue += [(path, depth + 1) for path in paths if view.is_folder(path)]


def _is_file_name(name: str) -> bool:
    return ".so" in name or name.endswith((".a", ".h", ".py", ".txt"))
