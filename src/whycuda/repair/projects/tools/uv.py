"""uv: pyproject.toml and uv.lock."""

import re
from collections.abc import Sequence

from whycuda.knowledge.portability import Platform
from whycuda.model.observed.project import Declaration
from whycuda.model.requirements import normalised
from whycuda.observe.projects.listing import declaration_of
from whycuda.observe.projects.manifests import (
    DEPENDENCIES,
    UV,
    UV_CONSTRAINTS,
    UV_OVERRIDES,
    Manifest,
)
from whycuda.observe.projects.reading import read_project
from whycuda.repair.projects import requirements
from whycuda.repair.projects.draft import Draft
from whycuda.repair.projects.formats import toml
from whycuda.repair.projects.package_requests import Exclusion, PackageRequest
from whycuda.repair.projects.tools import base
from whycuda.repair.projects.tools.base import Pending, Tool

_SOURCES = (*UV, "sources")
_NOWHERE = "sys_platform == 'never'"
_CHANGE = re.compile(r"([-+~]) ([\w.-]+)(?:==(\S+)$)?")
_OPTIONS = {"optional-dependencies": "--extra", "dependency-groups": "--group"}


class Uv(Tool):
    def sync_words(self) -> str:
        return "uv sync"

    def require(self, draft: Draft, request: PackageRequest, platform: Platform | None) -> None:
        entries, path = draft.entries(request.name), self.project.file
        base.restate(draft, entries, request, platform)
        if request.contested_by and all(it.role != "override" for it in entries):
            contested = _stated(request.contested_by)
            self._override(draft, requirements.restated(contested, request, platform))
        # A source serves only a package that the project itself lists.
        is_needed = request.index_url or request.extras or not request.is_brought
        if is_needed and not base.has_requirement(entries):
            is_package = Manifest(draft.read, path).table("project")
            keys = DEPENDENCIES if is_package else ("dependency-groups", "dev")
            toml.add_to_list(draft, path, keys, requirements.new_entry(request, platform))
        elif not (entries or request.contested_by):
            toml.add_to_list(draft, path, UV_CONSTRAINTS, requirements.new_entry(request, platform))
        if request.index_url or request.leaves_index:
            self._set_source(draft, request, platform)

    def exclude(self, draft: Draft, exclusion: Exclusion, platform: Platform | None) -> None:
        base.withdraw(draft, draft.entries(exclusion.name), platform)
        if exclusion.brought_by:
            left = requirements.elsewhere(_stated(exclusion.brought_by), platform)
            self._override(draft, left or [f"{exclusion.name}; {_NOWHERE}"])

    def _override(self, draft: Draft, entries: Sequence[str]) -> None:
        for entry in entries:
            toml.add_to_list(draft, self.project.file, UV_OVERRIDES, entry)

    def _set_source(self, draft: Draft, request: PackageRequest, platform: Platform | None) -> None:
        """Take the package from the request's index here. Its present sources serve the others."""
        path, sources = self.project.file, []
        present = toml.entries_in(draft, path, _SOURCES, request.name)
        if request.index_url:
            name = base.named_index(draft, path, (*UV, "index"), request.index_url, explicit=True)
            sources.append({"index": name} | ({"marker": platform.marker} if platform else {}))
        for source in present:
            if others := requirements.split(source.get("marker", ""), platform)[1]:
                sources.append(source | {"marker": others})
        if sources or present:
            toml.set_entries(draft, path, _SOURCES, request.name, sources)

    def variables(self) -> dict[str, str]:
        prefix = self.target.prefix or ""
        chosen = {
            "UV_PROJECT": self.folder,
            "UV_PROJECT_ENVIRONMENT": prefix,
            "VIRTUAL_ENV": prefix,
        }
        return chosen | {"UV_FROZEN": "0", "UV_LOCKED": "0", "UV_PYTHON": self.target.executable}

    def lock_command(self) -> list[str]:
        return [self.program("uv"), "lock"]

    def pending(self, names: Sequence[str]) -> Pending:
        listing = read_project(self.project, self.target)
        own = (it for name in names for it in listing.named(name) if it.file == self.project.file)
        parts = [(_OPTIONS[it.keys[-2]], it.keys[-1]) for it in own if it.keys[-2] in _OPTIONS]
        options = parts[0] if parts else ()  # two of them may exclude each other
        printed = self.run([self.program("uv"), "sync", "--dry-run", *options])
        changes = sorted(filter(None, map(_CHANGE.match, printed)), key=lambda it: it[1] != "-")
        wheels = {normalised(it[2]): None if it[1] == "-" else it[3] or "" for it in changes}
        return Pending({name: it for name, it in wheels.items() if name not in listing.own_names})

    def sync_if_idle(self, pending: Pending) -> bool:
        if any(version is not None for version in pending.wheels.values()):
            return False
        self.run([self.program("uv"), "sync", "--inexact", "--frozen"])
        return True


def _stated(holder: tuple[str, str]) -> Declaration:
    """Return a package's requirement as an override that changes nothing.

    An override holds wherever its own marker does, whatever the requirement's was.
    """
    text = holder[1].replace('"', "'")
    text = re.sub(r"(?: and |; )extra == '[^']*'$", "", text)
    return declaration_of(text.partition(";")[0] if "extra" in text else text, "", 0)
