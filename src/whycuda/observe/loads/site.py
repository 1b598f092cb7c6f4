"""What a system works with: a target's files, and sessions that play its loads in that target.

Each holds the other, since a site remembers the session after each framework's import.
"""

import copy
import fnmatch
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from whycuda.binaries.fatbin import holds_kernels
from whycuda.binaries.pe import Pe
from whycuda.host.environ import home_folder, listed_folders, which
from whycuda.knowledge.libraries import load_rank, parse_name
from whycuda.loaders.process import LoaderProcess
from whycuda.loaders.view import FileView
from whycuda.model.observed import libraries
from whycuda.model.observed.libraries import ALTERED_SEARCH_PATH, Load, LoadStage, Need
from whycuda.model.observed.machine import OperatingSystem
from whycuda.model.observed.target import Package, Target
from whycuda.model.pins.conditions import library_group
from whycuda.model.pins.manifest import Pin, PinState, SkipPin
from whycuda.model.systems import Mismatch, System
from whycuda.model.versions import dotted, release

if TYPE_CHECKING:
    from whycuda.loaders.windows.process import WindowsProcess

WITH_OWN_FOLDER = libraries.SEARCH_DEFAULT_DIRS | libraries.SEARCH_DLL_LOAD_DIR
"""How Python opens a DLL by its path since 3.8, and how a pin does."""
_PYTHON_TAG = re.compile(r"\.(?:cpython-|cp)(\d)(\d+)[a-z]*[-.]")


@dataclass(frozen=True, eq=False)
class Site:
    """One target and its packages, seen through a file view."""

    view: FileView
    target: Target
    environ: Mapping[str, str]
    """On Windows, the names are in upper case."""
    interpreter: LoaderProcess
    """Just started, with nothing imported."""
    packages: tuple[Package, ...] = ()
    listed_libraries: Mapping[Package, Mapping[str, int | None]] = field(default_factory=dict)
    """The shared libraries that each package says it installed, with their sizes."""
    editable: Mapping[str, str] = field(default_factory=dict)
    """The folder of each module that an import hook serves from a source tree."""
    pins: tuple[Pin, ...] = ()
    """The library pins that act, each with only the files that it loads."""
    pin_states: tuple[PinState, ...] = ()
    skips: tuple[SkipPin, ...] = ()
    """The pins that act, of those that have imports pass over a folder."""
    mapped: tuple[str, ...] = ()
    """For a running process, the libraries that it has loaded already."""
    named: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    """The files that the user named with systems' own options, by the option's name."""
    examined: dict[str, System] = field(default_factory=dict, init=False)
    """By id, the systems that were examined so far."""
    imported: dict[str, "Session"] = field(default_factory=dict, init=False)
    """By a system's id, the process after its import, for the systems that go on from there."""

    @property
    def os(self) -> OperatingSystem:
        return self.interpreter.os

    @property
    def home(self) -> str:
        return home_folder(self.environ)

    @property
    def extension(self) -> str:
        """Return the ending of a compiled module."""
        return "pyd" if self.os == "windows" else "so"

    def library(self, stem: str) -> str:
        """Return the file name of a package's own library."""
        return f"{stem}.dll" if self.os == "windows" else f"lib{stem}.so"

    def listed(self, variable: str) -> list[str]:
        """Return the folders in a variable such as PATH."""
        return listed_folders(self.environ.get(variable, ""))

    def is_skipped(self, folder: str, module: str) -> bool:
        """Whether a pin keeps Python from importing the module from this folder."""
        pins = (pin for pin in self.skips if module in pin.modules or not pin.modules)
        return any(self.view.real_folder(it.folder) == self.view.real_folder(folder) for it in pins)

    def folders_of(self, module: str) -> list[str]:
        """Return each copy of a package on the import path. Python takes the first."""
        entries = (it for it in self.target.import_path if not self.is_skipped(it, module))
        paths = (os.path.join(entry, module) for entry in entries)
        candidates = filter(None, [*filter(self.view.has_entry, paths), self.editable.get(module)])
        return [path for path in candidates if self.view.has_entry(f"{path}/__init__.py")]

    def folder_of(self, module: str) -> str | None:
        return next(iter(self.folders_of(module)), None)

    def installed(self, *patterns: str) -> list[Package]:
        """Return the packages whose names match, except those that another copy hides."""
        return [
            package
            for pattern in patterns
            for start in re.split(r"[*?[]", pattern)[:1]  # so that few patterns are compiled
            for package in self.packages
            if package.name.startswith(start) and not package.hidden
            if package.name == pattern or fnmatch.fnmatchcase(package.name, pattern)
        ]

    def package(self, *patterns: str) -> Package | None:
        return next(iter(self.installed(*patterns)), None)

    def providers(self, folder: str, *patterns: str) -> list[Package]:
        """Return the packages of these names that were installed to where `folder` is."""
        found = self.installed(*patterns)
        beside = [package for package in found if package.location == os.path.dirname(folder)]
        return beside or found[:1]

    def absolute(self, path: str) -> str:
        """Return a path as the target would take it, from its working folder."""
        return os.path.normpath(os.path.join(self.target.working_folder, path))

    def first_file(self, folders: Iterable[str], name: str) -> str | None:
        """Return the file of that name in the first folder that has one."""
        paths = (os.path.join(folder, name) for folder in folders if folder)
        return next(filter(self.view.is_file, paths), None)

    def glob(self, folder: str, pattern: str) -> list[str]:
        return self.view.find_all([folder], pattern)

    def installed_files(self, folder: str, pattern: str) -> list[str]:
        """Return the libraries that match, or else those that a package lists and that are gone."""
        if found := self.glob(folder, pattern):
            return found
        whole = os.path.normcase(os.path.join(folder, pattern))
        start, wanted = whole.partition("*")[0], re.escape(whole)
        wanted = wanted.replace(r"\*", f"[^{re.escape(os.sep)}]*")
        listed = (path for paths in self.listed_libraries.values() for path in paths)
        near = (path for path in listed if os.path.normcase(path).startswith(start))
        return [path for path in near if re.fullmatch(wanted, os.path.normcase(path))]

    def on_import_path(self, *patterns: str) -> list[str]:
        """Return the paths that match the patterns in the folders of the import path."""
        return self.view.find_all(self.target.import_path, *patterns)

    def which(self, program: str) -> str | None:
        return which(self.view, program, self.environ, self.target.working_folder)


class Session:
    """A modelled process of the target, with the results of its loads in order."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.process = site.interpreter.fork()
        self.loads: list[Load] = []
        self.mismatches: list[Mismatch] = []
        self.stage: LoadStage = "start"
        self._imported: frozenset[str] = frozenset()
        nvidia = (path for path in site.mapped if parse_name(path).family)
        for path in sorted(nvidia, key=load_rank):
            self.open(path, need="attempt", lazy=True, flags=ALTERED_SEARCH_PATH)

    @property
    def on_windows(self) -> bool:
        return self.process.os == "windows"

    @property
    def windows(self) -> "WindowsProcess":
        """The process as a Windows one. Use it only on Windows."""
        return cast("WindowsProcess", self.process)

    @property
    def searches_path(self) -> bool:
        """Whether this Python searches PATH for DLLs, as it did before 3.8."""
        return (2,) < release(self.site.target.python_version) < (3, 8)

    def fork(self) -> "Session":
        child = copy.copy(self)
        child.process, child.loads, child.mismatches = self.process.fork(), list(self.loads), []
        return child

    @property
    def works(self) -> bool:
        """Whether every required load passes, on a machine that has a driver."""
        required = [load for load in self.loads if load.need == "required"]
        lacking = (it.name for load in required for it in load.resolutions if not it.path)
        lacks_library = any(parse_name(name).family != "cuda" for name in lacking)
        return not (lacks_library or any(load.shortfalls for load in required))

    def open(
        self,
        *names: str,
        caller: str | None = None,
        need: Need = "required",
        purpose: str = "",
        global_scope: bool = False,
        lazy: bool = False,
        flags: int = 0,
    ) -> Load:
        """Load a library as `dlopen` or `LoadLibraryEx` does. Each ignores the other's options."""
        wish = Load(
            names=names,
            caller=caller,
            need=need,
            stage=self.stage,
            purpose=purpose,
            global_scope=global_scope,
            lazy=lazy,
            flags=flags if self.on_windows else 0,
        )
        self.loads.append(self.process.open(wish))
        return self.loads[-1]

    def ctypes(
        self,
        *names: str,
        winmode: int | None = None,
        need: Need = "required",
        purpose: str = "",
        global_scope: bool = False,
    ) -> Load:
        """Load a library as `ctypes.CDLL` does."""
        if self.searches_path:
            winmode = 0
        elif winmode is None:
            by_path = any(map(os.path.dirname, names))
            winmode = WITH_OWN_FOLDER if by_path else libraries.SEARCH_DEFAULT_DIRS
        return self.open(
            *names, need=need, purpose=purpose, global_scope=global_scope, flags=winmode
        )

    def open_extension(self, path: str, need: Need = "required", purpose: str = "") -> Load:
        flags = ALTERED_SEARCH_PATH if self.searches_path else WITH_OWN_FOLDER
        return self.open(path, need=need, purpose=purpose, flags=flags)

    def call_delayed(
        self, path: str, need: Need = "required", purpose: str = "", *, only_nvidia: bool = True
    ) -> None:
        """Load the DLLs that a loaded file leaves until it calls them."""
        file = self.site.view.binary(path)
        if self.on_windows and isinstance(file, Pe):
            for name in (n for n in file.delay_imports if parse_name(n).family or not only_nvidia):
                wish = Load(names=(name,), caller=path, need=need, stage="use", purpose=purpose)
                self.loads.append(self.windows.open(wish, file.delay_imports))

    def begin_import(self, module: str) -> None:
        """Carry out the pins that wait for this module."""
        if module not in self._imported:
            self._imported |= {module}
            for pin in (pin for pin in self.site.pins if module in pin.modules):
                taken = {library_group(path) for path in pin.paths if self._has_another(path)}
                for path in (path for path in pin.paths if library_group(path) not in taken):
                    self.open(path, need="attempt", flags=WITH_OWN_FOLDER)

    def _has_another(self, path: str) -> bool:
        """Whether another file already answers to this one's name."""
        name, own = os.path.normcase(os.path.basename(path)), self.site.view.native(path)
        return any(
            name == os.path.normcase(os.path.basename(mapped.path)) and file is not own
            for file, mapped in self.process.mapped.items()
        )

    def import_extension(
        self, folder: str, pattern: str, *, package: str, need: Need = "required", purpose: str = ""
    ) -> list[str]:
        """Open the files that match and suit this Python, and return them."""
        files = self.site.installed_files(folder, pattern)
        python = release(self.site.target.python_version)
        suitable = [path for path in files if built_for_python(path) in (python, None)]
        if files and python and not suitable and need == "required":
            built = dotted(built_for_python(files[0]) or ())
            mismatch = Mismatch(package=package, other="Python", wanted=built, found=dotted(python))
            self.mismatches.append(mismatch)
        suitable = self._without_leftovers(suitable) if len(suitable) > 1 else suitable
        for path in suitable:
            self.open_extension(path, need, purpose)
        return suitable

    def _without_leftovers(self, paths: list[str]) -> list[str]:
        """Return the paths that a package lists, if any. The rest are an earlier release's."""
        records = [it for package, it in self.site.listed_libraries.items() if not package.hidden]
        return [path for path in paths if any(path in listed for listed in records)] or paths

    def loaded(self, stem: str) -> list[str]:
        """Return the paths of the loaded libraries with a stem such as `cudnn`."""
        files = ((file, mapped.path) for file, mapped in self.process.mapped.items())
        names = ((path, path if self.on_windows else file.soname or path) for file, path in files)
        return [path for path, name in names if parse_name(name).stem == stem]

    def kernel_files(self, since: "Session | None" = None) -> tuple[str, ...]:
        """Return the loaded files, other than NVIDIA's, that hold GPU code."""
        earlier = since.process.mapped if since else {}
        return tuple(
            mapped.path
            for file, mapped in self.process.mapped.items()
            if file not in earlier and not parse_name(mapped.path).family and holds_kernels(file)
        )


def built_for_python(path: str) -> tuple[int, ...] | None:
    """Return the Python version in an extension's file name, if it has one."""
    tag = _PYTHON_TAG.search(os.path.basename(path))
    return (int(tag[1]), int(tag[2])) if tag else None
