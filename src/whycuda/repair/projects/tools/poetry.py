"""Poetry: pyproject.toml, with the standard's lists or Poetry's own tables, and poetry.lock."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from whycuda.knowledge.portability import Platform
from whycuda.model.requirements import normalised
from whycuda.observe.projects.manifests import DEPENDENCIES, POETRY, Keys, Manifest, marker_in
from whycuda.observe.projects.origins import holds_here
from whycuda.repair.projects import requirements
from whycuda.repair.projects.draft import Draft
from whycuda.repair.projects.formats import toml
from whycuda.repair.projects.formats.toml import Fields
from whycuda.repair.projects.package_requests import Exclusion, PackageRequest
from whycuda.repair.projects.stand_ins import add_stand_in
from whycuda.repair.projects.tools import base
from whycuda.repair.projects.tools.base import Pending, Tool

_MAIN, _STAND_INS = (*POETRY, "dependencies"), (*POETRY, "group", "stand-ins", "dependencies")
_SOURCES = (*POETRY, "source")
_CHANGE = re.compile(r"[-•] (\w+) ([\w.-]+) \((?:.* -> )?(.*)\)$")


class Poetry(Tool):
    def sync_words(self) -> str:
        return "poetry sync"

    def require(self, draft: Draft, request: PackageRequest, platform: Platform | None) -> None:
        base.refuse_if_contested(request)
        path, entries = self.project.file, draft.entries(request.name)
        is_standard = Manifest(draft.read, path).at(*DEPENDENCIES) is not None
        source = {}
        if request.index_url:
            name = base.named_index(draft, path, _SOURCES, request.index_url, priority="explicit")
            source["source"] = name

        def restated(old: Fields) -> Fields:
            new = base.restated_fields(request, old, "source", "develop") | source
            if is_standard and "version" not in old:  # the standard's list says that
                del new["version"]
            return new

        base.restate(draft, [it for it in entries if not it.in_table], request, platform)
        tables = dict.fromkeys(it.keys for it in entries if it.in_table)
        for keys in tables:
            self._change(draft, keys, request.name, platform, restated)
        if is_standard and not entries:
            toml.add_to_list(draft, path, DEPENDENCIES, requirements.new_entry(request, platform))
        # Beside the standard's list, the table only says where a package comes from.
        if not tables and (source or not (entries or is_standard)):
            self._add(draft, _MAIN, request.name, platform, restated({}))

    def exclude(self, draft: Draft, exclusion: Exclusion, platform: Platform | None) -> None:
        name, entries = exclusion.name, draft.entries(exclusion.name)
        base.withdraw(draft, [it for it in entries if not it.in_table], platform)
        for keys in dict.fromkeys(it.keys for it in entries if it.in_table):
            self._change(draft, keys, name, platform, lambda old: {})
        if exclusion.brought_by:
            stand_in = {"path": add_stand_in(draft, self.project, exclusion)}
            # Without an entry of their own, the other platforms would be locked to the stand-in.
            others = [{"version": "*", "markers": platform.marker_of_others}] if platform else []
            self._add(draft, _STAND_INS, name, platform, stand_in, others)

    def _change(
        self,
        draft: Draft,
        keys: Keys,
        name: str,
        platform: Platform | None,
        change: Callable[[Fields], Fields],
    ) -> None:
        """Change those of a package's entries in a table that hold here. An empty one goes."""
        entries = []
        for old in toml.entries_in(draft, self.project.file, keys, name):
            if not holds_here(marker_in(old), self.target):
                entries.append(old)
                continue
            here, others = requirements.split(marker_in(old), platform)
            if (new := change(old)).keys() - {"markers", "platform"}:
                entries.append(new | {"markers": here} if others else new)
            entries += [old | {"markers": others}] if others else []
        toml.set_entries(draft, self.project.file, keys, name, entries)

    def _add(
        self,
        draft: Draft,
        keys: Keys,
        name: str,
        platform: Platform | None,
        fields: Fields,
        others: Sequence[Fields] = (),
    ) -> None:
        new = fields | ({"markers": platform.marker} if platform else {})
        present = toml.entries_in(draft, self.project.file, keys, name)
        toml.set_entries(draft, self.project.file, keys, name, [*present, new, *others])

    def variables(self) -> dict[str, str]:
        return {"VIRTUAL_ENV": self.target.prefix or "", "POETRY_NO_INTERACTION": "1"}

    def lock_command(self) -> list[str]:
        return [self.program("poetry"), "lock"]

    def renew_lock(self) -> None:
        self.run([*self.lock_command(), *["--no-update"] * self._is_version_1])

    def pending(self, names: Sequence[str]) -> Pending:
        words = ["install", "--sync"] if self._is_version_1 else ["sync"]
        printed = self.run([self.program("poetry"), *words, "--dry-run", "--no-root", "--no-ansi"])
        return Pending(
            {
                normalised(it[2]): None if it[1] == "Removing" else "" if " " in it[3] else it[3]
                for it in filter(None, map(_CHANGE.match, printed))
            }
        )

    @cached_property
    def _is_version_1(self) -> bool:
        return "version 1." in "".join(self.run([self.program("poetry"), "--version"]))
