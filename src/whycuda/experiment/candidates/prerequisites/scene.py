"""A failure together with the machine that it happened on, read only as far as it is asked."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain

from whycuda.binaries.errors import BadBinary
from whycuda.binaries.identity import identify
from whycuda.experiment.candidates.common.owners import top_name_of
from whycuda.experiment.inquiry import Inquiry
from whycuda.experiment.ownership import is_installed, is_standard
from whycuda.experiment.staging.commands import as_spelt_here
from whycuda.host.environ import which
from whycuda.knowledge.libraries import parse_name
from whycuda.knowledge.supplies import FileKind, Supply, supplies_of
from whycuda.loaders.timeout_view import TimeoutView
from whycuda.model.base import WhycudaError
from whycuda.model.repairs import InstallAside
from whycuda.model.request import Request
from whycuda.model.trace import TracedProcess
from whycuda.model.versions import dotted, release
from whycuda.observe.loads.site import Site
from whycuda.observe.targets.opening import open_site


class Scene:
    """What the finders of unmet prerequisites look at."""

    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry, self.failure = inquiry, inquiry.failure
        self.target = inquiry.stager.snapshot.target
        self.process = self.failure.process or TracedProcess(pid=0, executable="")
        self.folder = self.process.working_folder or inquiry.command.working_folder
        self.view = TimeoutView()

    @cached_property
    def said(self) -> str:
        """The failure's own words, after what was printed: a compiler's complaint is only there."""
        return f"{self.failure.trace.output}\n{self.failure.text}"

    @cached_property
    def environ(self) -> dict[str, str]:
        """The variables as the failing process last had them."""
        return as_spelt_here(self.inquiry.last_environ)

    @cached_property
    def site(self) -> Site:
        """The failing program as it starts. whycuda's Python stands in for one that cannot."""
        own = "python" if self.process.is_python else "program"
        for kind, path in ((own, self.process.executable), ("program", self.process.executable)):
            with suppress(WhycudaError):
                return self._opened(kind, path)
        return self._opened("program", sys.executable)

    def _opened(self, kind: str, path: str) -> Site:
        python, program = (path, None) if kind == "python" else (None, path)
        given, folder = self.inquiry.environ, self.folder
        request = Request(
            python=python, program=program, depth="static", environ=given, working_folder=folder
        )
        return open_site(request, self.view)[0]

    @cached_property
    def asides(self) -> list[str]:
        """Where the files now lie that the kept changes install aside."""
        kept = self.inquiry.kept_repairs
        return [self.inquiry.stager.aside(it) for it in kept if isinstance(it, InstallAside)]

    @cached_property
    def cuda(self) -> str | None:
        """The release of the CUDA runtime that the command works with."""
        releases = filter(None, map(release, self._cuda_versions()))
        first = next(releases, ())
        # A library's file may tell only the major, and its wheel the rest.
        whole = (it for it in chain([first], releases) if it[1:] and it[:1] == first[:1])
        return dotted(next(whole, first)) or None

    def _cuda_versions(self) -> Iterator[str | None]:
        yield from (
            it.cuda for it in self.inquiry.stager.snapshot.systems if self._has_used(it.modules)
        )
        for process in (self.process, *self.failure.trace.processes):
            paths = (it.path for it in process.loads if it.path and not it.failed)
            for path in (it for it in paths if parse_name(it).stem == "cudart"):
                if not isinstance(file := self.view.native(path), BadBinary):
                    yield identify(file).version
        yield from (it.version for it in self.site.installed("nvidia-cuda-runtime*"))

    def _has_used(self, modules: tuple[str, ...]) -> bool:
        processes = self.failure.trace.processes
        return any(it.module in modules for process in processes for it in process.imports)

    def supplies_of(self, kind: FileKind, name: str, cuda: str | None = None) -> list[Supply]:
        python = dotted(release(self.target.python_version)) or "3"
        # Telling the CUDA release takes a look at the files, and only NVIDIA's rows depend on it.
        has_any = supplies_of(kind, name, None, python)
        return has_any and supplies_of(kind, name, cuda or self.cuda, python)

    def which(self, program: str) -> str | None:
        return which(self.view, program, self.environ, self.folder)

    def module_of(self, path: str | None) -> str | None:
        """Return the installed top-level module that a file belongs to."""
        if not (path and is_installed(path, self.process)):
            return None
        name = top_name_of(path, self.process.import_path or self.target.import_path)
        return None if f"{os.sep}{name}.libs{os.sep}" in path else name

    @cached_property
    def failing_modules(self) -> list[str]:
        """The installed top-level modules in the traceback, outermost first."""
        return list(
            dict.fromkeys(filter(None, (self.module_of(it.file) for it in self.failure.frames)))
        )

    def owner_of(self, path: str | None) -> str:
        """Return a file's module or name, or else the failing code's, as a sentence's subject."""
        if path and not is_standard(path, self.process) and "_ctypes" not in path:
            module = None if parse_name(path).family else self.module_of(path)
            return module or os.path.basename(path)
        files = (it.file for it in self.failure.frames if not is_standard(it.file, self.process))
        own = "your code" if self.process.is_python else "the command"
        return self.module_of(next(reversed(list(files)), None)) or own
