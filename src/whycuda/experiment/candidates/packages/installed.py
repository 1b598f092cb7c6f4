"""The packages that the failing process saw, and the part that each has in the failure."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from packaging.requirements import Requirement

from whycuda.experiment.candidates.common import contents
from whycuda.experiment.candidates.common.owners import top_names
from whycuda.experiment.inquiry import Inquiry
from whycuda.experiment.ownership import is_compiled_in
from whycuda.knowledge.portability import LIBRARY_WHEELS
from whycuda.model.repairs import Repair, ReplacePackages, SkipOnImportPath
from whycuda.model.requirements import normalised
from whycuda.model.trace import Frame, TracedImport, TracedProcess
from whycuda.observe.installed.records import Distribution
from whycuda.observe.installed.requirements import requirements_of
from whycuda.repair.packages.dependencies import packages_of
from whycuda.repair.preparing import of_kind

_LARGE = 300 << 20
_PATHS = re.compile(r"\S*[/\\]\S*")
_WORD = re.compile(r"[A-Za-z][\w-]+")
_EXTRA = re.compile(r"""\bextra *== *['"]([\w.-]+)""")
_NOT_THE_PROGRAMS = ("pip", "uv", "whycuda", "pytest", "pluggy")


class Installed:
    """They are as the inquiry's kept changes leave them. Packages go by their normalised names."""

    def __init__(self, inquiry: Inquiry, process: TracedProcess) -> None:
        self.inquiry, self.failure, self.process = inquiry, inquiry.failure, process
        self.snapshot = inquiry.stager.snapshot
        self.python = self.snapshot.target.python_version
        self.packages = _visible(inquiry, inquiry.kept_repairs)
        others = [it for it in inquiry.kept_repairs if not isinstance(it, ReplacePackages)]
        self.originals = _visible(inquiry, others) if inquiry.kept else self.packages
        """As they really are, in the folders that the kept changes leave on the import path."""

    def title(self, name: str) -> str:
        """Return a package's name with the version that the user has."""
        return str(self.originals.get(name) or self.packages.get(name) or name)

    def owner_of(self, file: str | None) -> str | None:
        return self._owners.get(self.listed_path(file))

    def listed_path(self, file: str | None) -> str:
        """Return a traced file's path as its package would list it."""
        inside = (file[len(it) :] for it in self._folders if file and file.startswith(it))
        return next(inside, "").replace(os.sep, "/")

    def importer_of(self, imported: TracedImport) -> str | None:
        return self.owner_of(imported.importer.file) if imported.importer else None

    def owners_of(self, frames: Iterable[Frame]) -> list[str]:
        """Return the packages of some frames, innermost first, without those that only run code."""
        owners = map(self._owner_of_frame, reversed(list(frames)))
        return [it for it in dict.fromkeys(owners) if it and it not in _NOT_THE_PROGRAMS]

    def _owner_of_frame(self, frame: Frame) -> str | None:
        """Return its package. Cython names a file that is not there, and the function in full."""
        module, dot, _ = frame.function.partition(".")
        providers = self.providers_of(module) if dot and is_compiled_in(frame.file) else []
        return self.owner_of(frame.file) or next(iter(providers), None)

    def providers_of(self, module: str) -> list[str]:
        """Return the packages that hold a module, or else the nearest module above it."""
        sharing = self._by_top_module.get(module.partition(".")[0], [])
        while module and len(sharing) > 1:
            if holders := [it for it in sharing if contents.has_module(self.packages[it], module)]:
                return sorted(holders, key=self.size_of, reverse=True)
            module = module.rpartition(".")[0]
        return sharing

    def called(self, word: str) -> str | None:
        """Return the package that a word of a message means: by its name, module or title."""
        for name in (word.lower(), word.lower().removeprefix("py")):
            if normalised(name) in self.packages:
                return normalised(name)
            if len(providers := self._by_top_module.get(name, [])) == 1:
                return providers[0]
        return None

    @cached_property
    def in_traceback(self) -> list[str]:
        """Innermost first, beginning with the exception that led to the others."""
        stacks = [it.frames for it in reversed(self.failure.errors)] or [self.failure.frames]
        programs = (it.executable for it in self.failure.trace.processes if it.status)
        failed = map(self.owner_of, (self.process.crashed_in, *programs))
        owners = (name for frames in stacks for name in self.owners_of(frames))
        return list(dict.fromkeys(filter(None, (*failed, *owners))))

    @cached_property
    def imported(self) -> list[str]:
        """Those whose import began, the last one first."""
        owners = (self.owner_of(it.file) for it in reversed(self.process.imports))
        return [it for it in dict.fromkeys(owners) if it and it not in _NOT_THE_PROGRAMS]

    @cached_property
    def named(self) -> list[str]:
        """Those that the failure's own text names."""
        words = dict.fromkeys(_WORD.findall(_PATHS.sub(" ", self.failure.text)))
        named = dict.fromkeys(filter(None, map(self.called, words)))
        return [it for it in named if it not in _NOT_THE_PROGRAMS]

    @cached_property
    def involved(self) -> list[str]:
        """Those that the failure itself points at, the most plainly first."""
        lacking = (
            name for it in self.failure.errors for name in self.providers_of(it.module or "")
        )
        files = filter(None, (self.owner_of(error.path) for error in self.failure.errors))
        return list(dict.fromkeys((*lacking, *self.named, *self.in_traceback, *files)))

    @property
    def only_lacks_a_package(self) -> bool:
        """Whether the failure is that a whole package is missing."""
        missing = (it.module for it in self.failure.errors if it.type == "ModuleNotFoundError")
        return any(it and not self.providers_of(it) for it in missing)

    @cached_property
    def frameworks(self) -> set[str]:
        """Those that are moved only as the last resort: the declared ones and the large ones."""
        systems = self.snapshot.systems
        declared = {normalised(it.package or "") for it in systems if it.role == "framework"}
        return {name for name in self.packages if name in declared or self.is_large(name)}

    def may_move(self, name: str) -> bool:
        """Whether it may be moved on a mere suspicion: it is small, and as the index has it."""
        package = self.packages[name]
        is_special = contents.is_editable(package) or "+" in package.version
        return not (is_special or name in self.frameworks or name.startswith(LIBRARY_WHEELS))

    def size_of(self, name: str) -> int:
        return contents.size_of(self.packages[name]) if name in self.packages else 0

    def is_large(self, name: str) -> bool:
        return self.size_of(name) >= _LARGE

    def requirements(self, name: str) -> list[Requirement]:
        return list(requirements_of(self.packages[name], self.python))

    def extras(self, name: str) -> Iterator[tuple[str, list[Requirement]]]:
        """Yield each extra of a package with what it adds to the requirements."""
        package, always = self.packages[name], self.requirements(name)
        for extra in dict.fromkeys(_EXTRA.findall("\n".join(package.requirement_lines))):
            asked = requirements_of(package, self.python, [extra])
            yield extra, [it for it in asked if it not in always]

    @cached_property
    def _folders(self) -> list[str]:
        folders = {*self.snapshot.target.import_path}
        folders |= set(map(os.path.realpath, folders))
        return sorted((os.path.join(it, "") for it in folders), key=len, reverse=True)

    @cached_property
    def _owners(self) -> dict[str, str]:
        last_first = reversed(list(self.packages.items()))
        return {path: name for name, it in last_first for path in contents.files_of(it)}

    @cached_property
    def _by_top_module(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, package in self.packages.items():
            for top in top_names(package):
                found.setdefault(top, []).append(name)
        return found


def _visible(inquiry: Inquiry, repairs: Sequence[Repair]) -> Mapping[str, Distribution]:
    """Return the packages after the repairs. One whose modules they hide gives way to the next."""
    packages, target = dict(inquiry.stager.packages(repairs)), inquiry.stager.snapshot.target
    for skip in (it for it in of_kind(SkipOnImportPath, repairs) if it.modules):
        behind = packages_of(target, (it for it in target.import_path if it != skip.folder))
        for name, package in list(packages.items()):
            if os.path.dirname(package.path) == skip.folder and top_names(package) & {
                *skip.modules
            }:
                del packages[name]
                packages |= {name: behind[name]} if name in behind else {}
    return packages
