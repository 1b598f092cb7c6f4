"""pip: requirements files, as people write them or as pip-compile and uv compile them."""

import os
import re
from collections.abc import Sequence

from whycuda.knowledge.portability import Platform
from whycuda.loaders.view import FileView
from whycuda.observe.installed.packages import imported_packages
from whycuda.observe.projects.listing import ProjectListing
from whycuda.observe.projects.manifests import DEPENDENCIES
from whycuda.observe.projects.reading import read_saved
from whycuda.observe.projects.requirements_files import (
    add_requirements,
    compile_command,
    compile_folder,
)
from whycuda.repair.packages.dry_runs import dry_run_command, would_install
from whycuda.repair.packages.installers import find_in, pip_settings
from whycuda.repair.projects import requirements
from whycuda.repair.projects.draft import Draft, ProjectError
from whycuda.repair.projects.formats import lines, toml
from whycuda.repair.projects.package_requests import Exclusion, Locked, PackageRequest
from whycuda.repair.projects.stand_ins import add_stand_in
from whycuda.repair.projects.tools import base
from whycuda.repair.projects.tools.base import Pending, Tool


class Pip(Tool):
    def sync_words(self) -> str:
        name = os.path.basename(self.project.file)
        if self.target.installer == "uv":
            return f"uv pip install -r {name}"
        return "pip install ." if name.endswith(".toml") else f"pip install -r {name}"

    def require(self, draft: Draft, request: PackageRequest, platform: Platform | None) -> None:
        base.refuse_if_contested(request)
        if request.leaves_index:  # `==` would go on matching the local build
            request = request._replace(versions=re.sub(r"^==(?=[\d.]+$)", "===", request.versions))
        entries, listing = draft.entries(request.name), draft.listing
        base.restate(draft, entries, request, platform)
        entry = requirements.new_entry(request, platform)
        constraints = [it.file for it in listing.declarations if it.role == "constraint"]
        is_limit = request.is_brought and not request.extras
        if is_limit and constraints and not entries:
            lines.add_requirement(draft, constraints[-1], entry)
        elif not (base.has_requirement(entries) or (is_limit and entries)):
            self.add(draft, entry)
        listed = [it.rstrip("/") for it in (listing.default_index or "", *listing.other_indexes)]
        if request.index_url and request.index_url.rstrip("/") not in listed:
            self.add(draft, f"--extra-index-url {request.index_url}")

    def exclude(self, draft: Draft, exclusion: Exclusion, platform: Platform | None) -> None:
        base.withdraw(draft, draft.entries(exclusion.name), platform)
        if exclusion.brought_by:
            path = self.spelt(add_stand_in(draft, self.project, exclusion))
            self.add(draft, requirements.marked(path, platform.marker if platform else ""))

    def spelt(self, path: str) -> str:
        return f"./{path}"

    def add(self, draft: Draft, entry: str) -> None:
        """Add a requirement or an option to the main file, which the others include."""
        path = self.project.file
        if not path.endswith(".toml"):
            main = os.path.join(self.folder, "requirements" + os.path.splitext(path)[1])
            lines.add_requirement(draft, main if main in draft.listing.files else path, entry)
        elif entry[0].isalnum() and "/" not in entry:
            toml.add_to_list(draft, path, DEPENDENCIES, entry)
        else:
            raise ProjectError(f"{path} has no place for `{entry}`")

    def variables(self) -> dict[str, str]:
        return pip_settings(self.target)

    def locked(self) -> Locked:
        return {}

    def pending(self, names: Sequence[str]) -> Pending:
        return self.pending_from(self.project.lock or self.project.file)

    def pending_from(self, path: str) -> Pending:
        """Return what installing from a requirements file would do."""
        return Pending(would_install(self.run([*dry_run_command(self.target), "-r", path])))


class PipTools(Pip):
    def sync_words(self) -> str:
        is_uvs = self.target.installer == "uv" or self._recorded()[:1] == ["uv"]
        lock = os.path.basename(self.project.lock or "")
        return f"{'uv pip sync' if is_uvs else 'pip-sync'} {lock}"

    def locked(self) -> Locked:
        add_requirements(listing := ProjectListing(), read_saved, self.project.lock or "")
        return {it.name: [it.versions.lstrip("=")] for it in listing.declarations}

    def spelt(self, path: str) -> str:
        # pip-compile would write any other spelling as a full path.
        return f"./{path}" if self._recorded()[:1] == ["uv"] else f"file:{path}"

    def lock_command(self) -> list[str]:
        """Return the command in the lock's header. Only its options are taken from there."""
        words = [it for it in self._recorded() if it not in ("-U", "--upgrade")]
        if words[:1] == ["uv"]:
            has_output = any(re.match(r"-o|--output-file", it) for it in words)
            output = [] if has_output else ["-o", self.project.lock or ""]
            return [self.program("uv"), *words[1:], *output]
        own = find_in([os.path.dirname(self.target.executable)], "pip-compile")
        return [own or self.program("pip-compile"), *words[1:]]

    def renew_lock(self) -> None:
        self.run(self.lock_command(), compile_folder(self.project.lock or "", self._recorded()))

    def variables(self) -> dict[str, str]:
        return super().variables() | {"VIRTUAL_ENV": self.target.prefix or ""}

    def pending(self, names: Sequence[str]) -> Pending:
        """Add the removals, since a sync takes away whatever the lock lacks."""
        installed = imported_packages(FileView(), [self.target.site_packages or ""])
        unlisted = installed.keys() - self.locked().keys()
        return Pending({**dict.fromkeys(unlisted), **super().pending(names).wheels})

    def _recorded(self) -> list[str]:
        return compile_command(read_saved(self.project.lock or ""))
