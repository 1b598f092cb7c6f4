"""A process as glibc's loader would build it: what is loaded, and what each `dlopen` adds."""

import os
import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from whycuda.binaries.elf import Elf
from whycuda.binaries.errors import BadBinary
from whycuda.binaries.linking import definition_of
from whycuda.knowledge.libraries import parse_name
from whycuda.loaders.glibc.binding import missing_symbols, missing_versions
from whycuda.loaders.glibc.platform import GlibcPlatform
from whycuda.loaders.glibc.search import GlibcSearch, Requester
from whycuda.loaders.process import LoaderProcess, MappedFile, served_by_loaded
from whycuda.loaders.view import FileView
from whycuda.model.observed.libraries import Candidate, Load, Resolution, Route, Shortfall
from whycuda.model.versions import numbers

# The driver is often absent where an environment is built. Its absence excuses its own names only.
_DRIVER_SYMBOLS = {"cuda": [f"cu{chr(letter)}" for letter in range(65, 91)], "nvml": ["nvml"]}


class _MappedElf(MappedFile, frozen=True):
    route: Route
    requester: Requester
    passed_rpath: tuple[Route, ...]
    """The RPATH that its own dependencies inherit."""


class GlibcProcess(LoaderProcess):
    os = "linux"
    mapped: dict[Elf, _MappedElf]
    _by_name: dict[str, Elf]

    def __init__(
        self,
        view: FileView,
        platform: GlibcPlatform,
        environ: Mapping[str, str],
        working_folder: str,
        program: str | None = None,
    ) -> None:
        """Start `program`, or without one a process that adds nothing to any search."""
        super().__init__(view, platform.processor)
        self.platform = platform
        self._environ = environ
        self._origin = os.path.dirname(view.real_path(program)) if program else working_folder
        listed = environ.get("LD_LIBRARY_PATH", "")
        self.search = GlibcSearch(view, platform, listed, working_folder, self._origin)
        self._program = view.elf(program) if program else None
        self._global: tuple[Elf, ...] = ()
        self._bound: set[Elf | BadBinary] = set()
        self._main = _MappedElf("", (), Route("path"), Requester(self._origin), ())
        self._stack_is_fixed = numbers(platform.version) >= (2, 41) and not re.search(
            r"glibc\.rtld\.execstack=2", environ.get("GLIBC_TUNABLES", "")
        )
        self.start = self._start(program)

    @property
    def folders(self) -> tuple[str, ...]:
        listed = (route.folder for route in self.search.library_path)
        return (*listed, *self.platform.default_folders)

    def take_as_bound(self, paths: Iterable[str]) -> None:
        """Look up no symbols for these files, which the real loader has been seen to bind."""
        self._bound = set(map(self.view.elf, paths))

    def open(self, load: Load, *, binds: bool = True) -> Load:
        """Carry out a load. Without `binds` it is known to have its symbols, which saves time."""
        file = self.view.elf(load.caller) if load.caller else None
        caller = self.mapped.get(file, self._main) if isinstance(file, Elf) else self._main
        result = self._try_names(
            load, lambda it, name: it._open(load, name, caller, binds), ends_in_sigbus
        )
        return replace(
            result,
            rpath=tuple(route.folder for route in caller.requester.rpath),
            runpath=tuple(route.folder for route in caller.requester.runpath),
        )

    def _start(self, program: str | None) -> Load:
        load = Load(names=(program or "",), global_scope=True, lazy=True)
        roots = []
        if program and isinstance(file := self._program, Elf):
            self._map(file, Candidate(program, Route("path")), (), ())
            self._main = self.mapped[file]
            self._stack_is_fixed &= not file.executable_stack
            roots.append(file)
        fixed, self._stack_is_fixed = self._stack_is_fixed, False  # it is set only after the start
        if isinstance(interpreter := self.view.elf(self.platform.interpreter), Elf):
            self._map(interpreter, Candidate(self.platform.interpreter, Route("default")), (), ())
        listed = self._environ.get("LD_PRELOAD", ""), self.view.read_text("/etc/ld.so.preload")
        for name in re.findall(r"[^\s:]+", " ".join(listed)):
            if preloaded := self._find(name, self._main, (), []):  # a failure is only a warning
                mapped = self.mapped[preloaded]
                route = Route("preload", os.path.dirname(mapped.path))
                self.mapped[preloaded] = _MappedElf(mapped.path, (), route, mapped.requester, ())
                roots.append(preloaded)
        if not program:
            roots += filter(None, [self._find("libc.so.6", self._main, (), [])])
        result = self._link(load, roots, [], before=set())
        self._stack_is_fixed = fixed
        return result

    def _open(self, load: Load, name: str, caller: _MappedElf, binds: bool) -> Load:
        before, resolutions = set(self.mapped), list[Resolution]()
        root = self._find(name, caller, (), resolutions)
        return self._link(load, [root] if root else [], resolutions, before, binds)

    def _link(
        self,
        load: Load,
        roots: list[Elf],
        resolutions: list[Resolution],
        before: set[Elf],
        binds: bool = True,
    ) -> Load:
        tree = list(roots)
        for file in tree:  # breadth first: the list grows as it is walked
            mapped = self.mapped[file]
            for name in file.needed:
                if file in before:
                    needed = self._by_name.get(name)
                else:
                    needed = self._find(name, mapped, mapped.passed_rpath, resolutions)
                if needed and needed not in tree:
                    tree.append(needed)
        shortfalls = self._bind(tree, before, load) if binds else []
        if load.global_scope:
            self._global += tuple(file for file in tree if file not in self._global)
        return replace(load, resolutions=tuple(resolutions), shortfalls=tuple(shortfalls))

    def _find(
        self, name: str, asker: _MappedElf, inherited: tuple[Route, ...], record: list[Resolution]
    ) -> Elf | None:
        chain = (*asker.chain, asker.path) if asker is not self._main else ()
        if file := self._by_name.get(name):
            is_preloaded = self.mapped[file].route.kind == "preload"
            worth_noting = not record or parse_name(name).family or is_preloaded
            if worth_noting and all(found.name != name for found in record):
                record.append(self._already_loaded(name, file, asker, chain))
            return file
        found = self.search.resolve(name, asker.requester, chain)
        opened = self.view.elf(found.path) if found.path else None
        if (chosen := found.chosen) and isinstance(opened, Elf) and opened not in self.mapped:
            if self._stack_is_fixed and opened.executable_stack:
                refused = replace(chosen, rejection="executable-stack")
                found, opened = replace(found, chosen=refused), None
            else:
                self._map(opened, chosen, chain, inherited)
        if found.path or all(earlier.name != name for earlier in record):
            record.append(found)
        if not isinstance(opened, Elf):
            return None
        self._by_name[name] = opened
        return opened

    def _already_loaded(
        self, name: str, file: Elf, asker: _MappedElf, chain: tuple[str, ...]
    ) -> Resolution:
        mapped = self.mapped[file]
        route = mapped.route if mapped.route.kind == "preload" else mapped.route_when_loaded
        unasked = self.search.resolve(name, asker.requester, chain)
        return served_by_loaded(unasked, mapped.path, route, self.view.elf)

    def _map(
        self, file: Elf, found: Candidate, chain: tuple[str, ...], inherited: tuple[Route, ...]
    ) -> None:
        origin = self._origin if file is self._program else os.path.dirname(found.path)
        runpath = self.search.routes("runpath", file.runpath, origin, found.path)
        own = file.rpath if file.runpath is None else None
        passed_rpath = (*self.search.routes("rpath", own, origin, found.path), *inherited)
        rpath = tuple(dict.fromkeys((*passed_rpath, *self._main.passed_rpath)))
        requester = Requester(
            origin, rpath if file.runpath is None else (), runpath, file.no_default_folders
        )
        self.mapped[file] = _MappedElf(found.path, chain, found.route, requester, passed_rpath)
        if file.soname:
            self._by_name.setdefault(file.soname, file)

    def _bind(self, tree: list[Elf], before: set[Elf], load: Load) -> list[Shortfall]:
        scope = {file: self.mapped[file].path for file in (*self._global, *tree)}
        absent = {name for file in scope for name in file.needed if name not in self._by_name}
        families = {parse_name(name).family for name in absent}
        ignored = [start for family in families for start in _DRIVER_SYMBOLS.get(family or "", ())]
        lazy = load.lazy and not self._environ.get("LD_BIND_NOW")
        new = [file for file in tree if file not in before and file not in self._bound]
        try:
            if not any(definition_of(file, b"Py_IsInitialized") for file in self._global):
                ignored += ["Py", "_Py"]  # an extension that is examined without its interpreter
            found = [gap for file in new for gap in missing_versions(file, self._by_name, scope)]
            if found or not families <= _DRIVER_SYMBOLS.keys():
                return found
            for file in new:
                gaps = missing_symbols(file, self._by_name, scope, lazy=lazy, ignored=ignored)
                found += (gap if gap.provider else self._with_provider(file, gap) for gap in gaps)
        except BadBinary:  # it went away, or became unreadable, since its header was read
            return []
        return found

    def _with_provider(self, requester: Elf, gap: Shortfall) -> Shortfall:
        """Return the shortfall with its provider, if a variable hid the copy with the symbols."""
        folders = dict.fromkeys(os.path.dirname(mapped.path) for mapped in self.mapped.values())
        for name in filter(self._by_name.get, requester.needed):
            taken = self._by_name[name]
            if self.mapped[taken].route.kind not in ("preload", "LD_LIBRARY_PATH"):
                continue
            copies = (self.view.elf(os.path.join(folder, name)) for folder in folders)
            for other in (it for it in copies if isinstance(it, Elf) and it is not taken):
                if has := tuple(it for it in gap.symbols if definition_of(other, it.encode())):
                    return replace(gap, provider=self.mapped[taken].path, symbols=has)
        return gap


def ends_in_sigbus(load: Load) -> bool:
    """Whether the load ends in SIGBUS, which no caller survives."""
    failed = next((found for found in load.resolutions if not found.path), None)
    return bool(failed and failed.chosen and failed.chosen.rejection == "truncated")
