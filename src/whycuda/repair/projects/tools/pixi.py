"""pixi: pixi.toml or pyproject.toml, and pixi.lock."""

import re
from collections.abc import Sequence

import msgspec

from whycuda.knowledge.portability import Platform
from whycuda.loaders.view import FileView
from whycuda.model.base import Record
from whycuda.model.lists import grouped
from whycuda.model.observed.project import Declaration
from whycuda.model.requirements import normalised
from whycuda.observe.installed.records import conda_packages_in, distributions_in
from whycuda.observe.projects.manifests import PIXI_OVERRIDES, Keys, Manifest, pixi_root
from whycuda.observe.projects.reading import own_platform, read_project, read_saved
from whycuda.repair.packages.pixi_marks import PIXI_INSTALLER
from whycuda.repair.projects.draft import Draft, ProjectError
from whycuda.repair.projects.formats import toml
from whycuda.repair.projects.formats.toml import Fields
from whycuda.repair.projects.package_requests import Exclusion, Locked, PackageRequest
from whycuda.repair.projects.stand_ins import add_stand_in
from whycuda.repair.projects.tools import base
from whycuda.repair.projects.tools.base import Pending, Tool

_LOCKED_WHEEL = re.compile(r"^- pypi: .*\n  name: (\S+)\n  version: '?([^'\s]+)", re.M)
_CONDA_VERSIONS = re.compile(r"(=(?!=))?([<>=!~]*[^\s=]*(?:(?<=[,|<>!~])=+[^\s=]*)*)[\s=]*(\S*)")


class _Listed(Record, frozen=True):
    name: str
    kind: str
    version: str | None = None
    build: str | None = None


class Pixi(Tool):
    def sync_words(self) -> str:
        return "pixi install"

    def require(self, draft: Draft, request: PackageRequest, platform: Platform | None) -> None:
        name, root = request.name, pixi_root(self.project.file)
        entries = draft.entries(normalised(name), conda=request.conda)
        platform = platform if self._other_platforms(draft) else None
        base.refuse_if_from_conda(request, self.target)
        if request.contested_by or any(it.role == "override" for it in entries):
            if platform:
                raise ProjectError(f"pixi could override {name} only for all platforms at once")
            self._set(draft, (*root, *PIXI_OVERRIDES), name, {"version": request.versions or "*"})
        entries = [it for it in entries if it.role == "requirement"]
        base.restate(draft, [it for it in entries if not it.in_table], request, platform)
        tables = [it.keys for it in entries if it.in_table]
        if not tables and (request.index_url or not entries):
            tables = [(*root, "dependencies" if request.conda else "pypi-dependencies")]
        for keys in tables:
            old = next(iter(toml.entries_in(draft, self.project.file, keys, name)), {})
            self._set(draft, _on(keys, platform and platform.subdir), name, _fields(request, old))

    def exclude(self, draft: Draft, exclusion: Exclusion, platform: Platform | None) -> None:
        name, entries = exclusion.name, draft.entries(exclusion.name, conda=exclusion.conda)
        platform = platform if self._other_platforms(draft) else None
        base.withdraw(draft, [it for it in entries if not it.in_table], platform)
        for entry in (it for it in entries if it.in_table):
            self._withdraw(draft, entry, platform)
        if exclusion.brought_by and exclusion.conda:
            raise ProjectError(f"conda's {exclusion.brought_by[0]} requires {name}")
        if exclusion.brought_by:
            # With an override that excludes a package, pixi takes its lock for outdated for ever.
            keys = (*pixi_root(self.project.file), "pypi-dependencies")
            stand_in = {"path": add_stand_in(draft, self.project, exclusion)}
            self._set(draft, _on(keys, platform and platform.subdir), name, stand_in)

    def _withdraw(self, draft: Draft, entry: Declaration, platform: Platform | None) -> None:
        """Take an entry out, and leave it in a table of its own for each other platform."""
        path, name = self.project.file, entry.name
        old = toml.entries_in(draft, path, entry.keys, name)
        toml.set_entries(draft, path, entry.keys, name, [])
        is_shared = platform and "target" not in entry.keys
        for keys in (_on(entry.keys, it) for it in self._other_platforms(draft) if is_shared):
            if not toml.entries_in(draft, path, keys, name):
                toml.set_entries(draft, path, keys, name, old)

    def _set(self, draft: Draft, keys: Keys, name: str, fields: Fields) -> None:
        toml.set_entries(draft, self.project.file, keys, name, [fields])

    def _other_platforms(self, draft: Draft) -> list[str]:
        manifest, root = Manifest(draft.read, self.project.file), pixi_root(self.project.file)
        tables = ((*root, name, "platforms") for name in ("workspace", "project"))
        listed = (it for keys in tables for it in manifest.strings(*keys))
        return [it for it in listed if it != own_platform(self.target).subdir]

    def variables(self) -> dict[str, str]:
        return {"PIXI_FROZEN": "false", "PIXI_LOCKED": "false", "PIXI_NO_PROGRESS": "true"}

    def locked(self) -> Locked:
        wheels = _LOCKED_WHEEL.findall(read_saved(self.project.lock or ""))
        return grouped((normalised(name), version) for name, version in wheels)

    def lock_command(self) -> list[str]:
        return [self.program("pixi"), "lock", "--no-install"]

    def renew_lock(self) -> None:
        self.run([*self.lock_command(), "--manifest-path", self.project.file])

    def pending(self, names: Sequence[str]) -> Pending:
        """Compare the lock with the environment, since pixi has no dry run."""
        printed = self._for_environment("list", "--json", "--frozen", "--no-install")
        try:
            text = "".join(printed[printed.index("[") :])
            listed = msgspec.json.decode(text[: text.rindex("}]") + 2], type=list[_Listed])
        except (ValueError, msgspec.DecodeError):
            raise ProjectError("pixi did not list what its lock holds") from None
        view, own = FileView(), read_project(self.project, self.target).own_names
        present = distributions_in(view, self.target.site_packages or "")
        wheels = {normalised(it.name): it.version or "" for it in listed if it.kind == "pypi"}
        conda = {it.name: f"{it.version}={it.build}" for it in listed if it.kind == "conda"}
        records = conda_packages_in(view, self.target.prefix or "")
        kept = (it for it in present if it.name in wheels or it.installer == PIXI_INSTALLER)
        of_wheels = _differences(wheels, {it.name: it.version for it in kept})
        return Pending(
            {name: it for name, it in of_wheels.items() if name not in own},
            _differences(conda, {it.name: f"{it.version}={it.build}" for it in records}),
        )

    def sync_if_idle(self, pending: Pending) -> bool:
        if any(pending):
            return False
        self._for_environment("install", "--frozen")
        return True

    def _for_environment(self, *words: str) -> list[str]:
        place = "--manifest-path", self.project.file, "--environment", self.project.environment
        return self.run([self.program("pixi"), *words, *place])


def _on(keys: Keys, subdir: str | None) -> Keys:
    """Return the table that one platform has in the place of this one."""
    if not subdir:
        return keys
    feature = keys[: keys.index("target")] if "target" in keys else keys[:-1]
    return (*feature, "target", subdir, keys[-1])


def _fields(request: PackageRequest, old: Fields) -> Fields:
    """Return a table's entry for the request, in place of the `old` one."""
    new = base.restated_fields(request, old, "index", "editable", "build")
    if not request.conda:
        return new | ({"index": request.index_url} if request.index_url else {})
    parts = _CONDA_VERSIONS.fullmatch(request.versions)
    is_series, version, build = parts.groups() if parts else (None, request.versions, "")
    version += ".*" * bool(is_series and not version.endswith("*"))
    build = build or str(old.get("build", "")) * ("*" in str(old.get("build")))
    return new | {"version": version or "*"} | ({"build": build} if build else {})


def _differences(locked: dict[str, str], installed: dict[str, str]) -> dict[str, str | None]:
    names = locked.keys() | installed.keys()
    return {name: locked.get(name) for name in names if locked.get(name) != installed.get(name)}
