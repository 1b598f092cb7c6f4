"""Reads pyproject.toml and pixi.toml."""

import glob
import os
import re
from collections.abc import Iterator
from typing import Any

from whycuda.model.observed.project import Declaration, Project, RequirementRole
from whycuda.model.requirements import normalised
from whycuda.observe.projects.listing import ProjectListing, Read, declaration_of, located
from whycuda.observe.projects.texts import Malformed, decode_toml

Keys = tuple[str, ...]

UV, POETRY = ("tool", "uv"), ("tool", "poetry")
DEPENDENCIES = ("project", "dependencies")
UV_CONSTRAINTS, UV_OVERRIDES = (*UV, "constraint-dependencies"), (*UV, "override-dependencies")
PIXI_OVERRIDES = ("pypi-options", "dependency-overrides")


class Manifest:
    """A TOML file. A value of the wrong type counts as absent, as does all of a broken file."""

    def __init__(self, read: Read, path: str) -> None:
        self.path, self._text = path, read(path)
        try:
            self._data = decode_toml(self._text, dict[str, Any])
        except Malformed:
            self._data = {}

    def at(self, *keys: str) -> Any:
        value: Any = self._data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def table(self, *keys: str) -> dict[str, Any]:
        return value if isinstance(value := self.at(*keys), dict) else {}

    def tables(self, *keys: str) -> list[dict[str, Any]]:
        values = self.at(*keys)
        return [it for it in values if isinstance(it, dict)] if isinstance(values, list) else []

    def strings(self, *keys: str) -> list[str]:
        values = self.at(*keys)
        return [it for it in (values if isinstance(values, list) else [values]) if type(it) is str]

    def in_list(self, keys: Keys, role: RequirementRole = "requirement") -> Iterator[Declaration]:
        for text in self.strings(*keys):
            line = self._line(keys[-1], rf"[\"']{re.escape(text.partition(chr(34))[0])}")[0]
            yield declaration_of(text, self.path, line, keys, role)

    def in_table(
        self, keys: Keys, role: RequirementRole = "requirement", *, conda: bool = False
    ) -> Iterator[Declaration]:
        for name, value in self.table(*keys).items():
            line, text = self._line(".".join(keys), rf"^\s*[\"']?{re.escape(name)}[\"']?\s*=")
            for each in value if isinstance(value, list) else [value]:
                fields = each if isinstance(each, dict) else {"version": each}
                extras = fields.get("extras")
                yield Declaration(
                    name=normalised(name),
                    text=text or name,
                    file=self.path,
                    line=line,
                    keys=keys,
                    role=role,
                    versions=str(fields.get("version", "@")),
                    extras=tuple(map(str, extras)) if isinstance(extras, list) else (),
                    marker=marker_in(fields),
                    conda=conda,
                    in_table=True,
                )

    def _line(self, after: str, pattern: str) -> tuple[int, str]:
        """Return the number and text of the first line that matches, from a key's place onwards."""
        key = re.search(rf"^[\s\[]*(?:[\w.-]+\.)?{re.escape(after)}\s*[=\]]", self._text, re.M)
        start = key.start() if key else 0
        found = re.compile(pattern, re.M).search(self._text, start)
        number = self._text.count("\n", 0, found.end() if found else start)
        return number + 1, self._text.split("\n")[number].strip() if found else ""


def marker_in(fields: dict[str, Any]) -> str:
    """Return the marker of an entry in one of Poetry's or pixi's tables."""
    platform = f"sys_platform == '{fields['platform']}'" if "platform" in fields else ""
    return str(fields.get("markers") or fields.get("env-markers") or platform)


def add_standard(listing: ProjectListing, manifest: Manifest) -> None:
    """Add what a pyproject.toml asks for in the tables that all tools share."""
    listing.files.append(manifest.path)
    listing.own_names.update(map(normalised, manifest.strings("project", "name")))
    lists: list[Keys] = [DEPENDENCIES]
    for table in (("project", "optional-dependencies"), ("dependency-groups",)):
        lists += ((*table, name) for name in manifest.table(*table))
    listing.declarations += (it for keys in lists for it in manifest.in_list(keys))


def add_uv(listing: ProjectListing, read: Read, path: str) -> None:
    """Add what a uv project and its workspace's members ask for, and its indexes."""
    root = Manifest(read, path)
    add_standard(listing, root)
    for member in sorted(_in_workspace(root, "members") - _in_workspace(root, "exclude")):
        if member not in listing.files:
            add_standard(listing, Manifest(read, member))
    listing.declarations += root.in_list((*UV, "dev-dependencies"))
    listing.declarations += root.in_list(UV_CONSTRAINTS, "constraint")
    listing.declarations += root.in_list(UV_OVERRIDES, "override")
    _add_indexes(listing, root, UV, "extra-index-url")
    for index in (it for it in root.tables(*UV, "index") if not it.get("explicit")):
        url = located(str(index.get("url")), path)
        if index.get("format") == "flat":
            listing.find_links.append(url)
        elif index.get("default"):
            listing.default_index = url
        else:
            listing.other_indexes.append(url)


def _in_workspace(root: Manifest, key: str) -> set[str]:
    """Return the pyproject.toml of each folder that a list of uv's workspace matches."""
    folder = glob.escape(os.path.dirname(root.path))
    listed = root.strings(*UV, "workspace", key)
    patterns = (os.path.join(folder, it, "pyproject.toml") for it in listed)
    return {os.path.normpath(path) for pattern in patterns for path in glob.glob(pattern)}


def add_poetry(listing: ProjectListing, read: Read, path: str) -> None:
    """Add what a Poetry project asks for in every group, and its sources."""
    manifest = Manifest(read, path)
    add_standard(listing, manifest)
    listing.own_names.update(map(normalised, manifest.strings(*POETRY, "name")))
    groups = ((*POETRY, "group", name, "dependencies") for name in manifest.table(*POETRY, "group"))
    for keys in ((*POETRY, "dependencies"), (*POETRY, "dev-dependencies"), *groups):
        listing.declarations += (it for it in manifest.in_table(keys) if it.name != "python")
    sources = [it for it in manifest.tables(*POETRY, "source") if it.get("priority") != "explicit"]
    # A primary source takes the place of PyPI, unless that is named too.
    keeps_pypi = any("url" not in source for source in sources)
    for source in (it for it in sources if "url" in it):
        is_primary = source.get("priority", "primary") in ("primary", "default")
        if is_primary and not (keeps_pypi or listing.default_index):
            listing.default_index = str(source["url"])
        else:
            listing.other_indexes.append(str(source["url"]))


def pixi_root(path: str) -> Keys:
    """Return the keys under which a file has pixi's tables."""
    return ("tool", "pixi") if os.path.basename(path) == "pyproject.toml" else ()


def add_pixi(listing: ProjectListing, read: Read, project: Project, subdir: str) -> None:
    """Add what the workspace asks for in one environment, on one platform."""
    manifest, root = Manifest(read, project.file), pixi_root(project.file)
    if root:
        add_standard(listing, manifest)
    else:
        listing.files.append(project.file)
    environment = (*root, "environments", project.environment)
    features = manifest.strings(*environment) or manifest.strings(*environment, "features")
    family = subdir.partition("-")[0]
    targets = (subdir, family, *["unix"] * (family != "win"))
    for feature in (*((*root, "feature", name) for name in features), root):
        shadowed: set[tuple[str, bool]] = set()  # a platform's own entry wins
        for keys in (*((*feature, "target", it) for it in targets), feature):
            found = list(manifest.in_table((*keys, "dependencies"), conda=True))
            found += manifest.in_table((*keys, "pypi-dependencies"))
            listing.declarations += (it for it in found if (it.name, it.conda) not in shadowed)
            shadowed.update((it.name, it.conda) for it in found)
        listing.declarations += manifest.in_table((*feature, *PIXI_OVERRIDES), "override")
        _add_indexes(listing, manifest, (*feature, "pypi-options"), "extra-index-urls")
    _add_indexes(listing, manifest, (*root, "workspace", "pypi-options"), "extra-index-urls")


def _add_indexes(listing: ProjectListing, manifest: Manifest, keys: Keys, others: str) -> None:
    def places(key: str) -> list[str]:
        tables = (it.get("path") or it.get("url") for it in manifest.tables(*keys, key))
        return [located(str(it), manifest.path) for it in (*manifest.strings(*keys, key), *tables)]

    listing.default_index = listing.default_index or next(iter(places("index-url")), None)
    listing.other_indexes += places(others)
    listing.find_links += places("find-links")
    listing.no_index |= manifest.at(*keys, "no-index") is True
