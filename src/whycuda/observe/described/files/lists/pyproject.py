"""Reads pyproject.toml for pip, uv, Poetry or pixi, and pixi.toml."""

import os
from functools import partial
from typing import Any

from msgspec.structs import replace

from whycuda.knowledge.portability import platform_of
from whycuda.model.observed.project import Declaration, Project, ProjectTool
from whycuda.model.requirements import normalised
from whycuda.model.setups import Choices, Setup
from whycuda.observe.described.files.conditions import Conditions
from whycuda.observe.described.files.entries import UNDECIDED, as_direct_source
from whycuda.observe.described.files.lists.declarations import Reading, setup_from
from whycuda.observe.described.files.lists.indexes import Strategy
from whycuda.observe.described.files.lists.plain import with_condas_python
from whycuda.observe.described.files.ranges import from_poetry
from whycuda.observe.projects import manifests
from whycuda.observe.projects.listing import ProjectListing
from whycuda.observe.projects.manifests import POETRY, UV, Manifest
from whycuda.observe.projects.texts import Includes, Malformed, decode_toml

_HOLDING_PARTS = ("optional-dependencies", "dependency-groups")
_ADDRESSES = ("url", "git", "path")
_STRATEGIES: dict[ProjectTool, Strategy] = {"uv": "first", "pixi": "first", "poetry": "unknown"}


def read_manifest(path: str, text: str, choices: Choices) -> Setup:
    decode_toml(text, dict[str, Any])  # a `Manifest` takes a broken file for an empty one
    listing, includes = ProjectListing(), Includes({path: text})
    manifest = Manifest(includes, path)
    project = Project(tool=_tool_of(manifest), file=path)
    parts = list(manifest.table(*POETRY, "extras"))
    if project.tool == "pixi":
        parts = ["default", *manifest.table(*manifests.pixi_root(path), "environments")]
        project = replace(project, environment=next(iter(choices.selected), "default"))
        subdir = platform_of(choices.os, choices.platform).subdir
        manifests.add_pixi(listing, includes, project, subdir)
        choices = with_condas_python(choices, listing)
    else:
        (manifests.add_poetry if project.tool == "poetry" else manifests.add_uv)(
            listing, includes, path
        )
    if not listing.declarations:
        raise Malformed("it lists no dependencies")
    conditions = Conditions(choices, _requires_python(manifest), _usual_parts(manifest, project))
    parts += filter(None, map(_part_of, listing.declarations))
    for _ in parts:  # `all = ["demo[gpu]"]` takes another extra, and that may take a third
        own = (it for it in listing.declarations if it.name in listing.own_names)
        conditions.take_too([e for it in own if _is_taken(it, conditions) for e in it.extras])
    listing.declarations = [
        _in_pips_terms(manifest, it)
        for it in listing.declarations
        if _is_taken(it, conditions) and not _is_unselected_option(manifest, it, conditions)
    ]
    strategy = _STRATEGIES.get(project.tool, "newest")
    if "best" in str(manifest.at(*UV, "index-strategy")):
        strategy = "newest"
    reading = Reading(path, choices, conditions, listing, includes, strategy)
    setup = setup_from(reading, conditions.left_out(parts), partial(_source, manifest, conditions))
    return replace(setup, project=project)


def _tool_of(manifest: Manifest) -> ProjectTool:
    if os.path.basename(manifest.path) == "pixi.toml" or manifest.table("tool", "pixi"):
        return "pixi"
    if manifest.table(*POETRY):
        return "poetry"
    has_lock = os.path.isfile(os.path.join(os.path.dirname(manifest.path), "uv.lock"))
    return "uv" if has_lock or manifest.table(*UV) else "pip"


def _requires_python(manifest: Manifest) -> str:
    poetrys = from_poetry("".join(manifest.strings(*POETRY, "dependencies", "python")))
    return "".join(manifest.strings("project", "requires-python")) or poetrys or ""


def _usual_parts(manifest: Manifest, project: Project) -> list[str]:
    """Return the groups that the project's tool installs unasked."""
    if project.tool == "poetry":
        groups = manifest.table(*POETRY, "group")
        return [it for it in groups if not manifest.at(*POETRY, "group", it, "optional")]
    if project.tool == "uv":
        named = manifest.strings(*UV, "default-groups") or ["dev"]
        return list(manifest.table("dependency-groups")) if named == ["all"] else named
    return ["default"]


def _part_of(declared: Declaration) -> str | None:
    """Return the extra or the group that an entry is in."""
    match declared.keys:
        case (*_, table, name) if table in _HOLDING_PARTS:
            return name
        case ("tool", "poetry", "group", name, _):
            return name
    return None


def _is_taken(declared: Declaration, conditions: Conditions) -> bool:
    return (part := _part_of(declared)) is None or conditions.takes(part)


def _is_unselected_option(
    manifest: Manifest, declared: Declaration, conditions: Conditions
) -> bool:
    """Whether it is one of Poetry's optional dependencies, and no extra with it is taken."""
    if not any(it.get("optional") for it in _fields(manifest, declared)):
        return False
    extras = filter(conditions.takes, manifest.table(*POETRY, "extras"))
    names = (name for extra in extras for name in manifest.strings(*POETRY, "extras", extra))
    return declared.name not in map(normalised, names)


def _fields(manifest: Manifest, declared: Declaration) -> list[dict[str, Any]]:
    """Return the tables that an entry such as `demo = { version = "1" }` may have come from."""
    names = manifest.table(*declared.keys) if declared.in_table else ()
    found = _tables_for(manifest, declared.keys, declared.name) if names else []
    return [it for it in found if manifests.marker_in(it) == declared.marker]


def _tables_for(manifest: Manifest, keys: tuple[str, ...], name: str) -> list[dict[str, Any]]:
    key = next((it for it in manifest.table(*keys) if normalised(it) == name), "")
    return manifest.tables(*keys, key) or [it for it in [manifest.table(*keys, key)] if it]


def _in_pips_terms(manifest: Manifest, declared: Declaration) -> Declaration:
    """Return an entry of a table with pip's range, or with `@` where that cannot be told."""
    if not declared.in_table:
        return declared
    fields = _fields(manifest, declared)
    if declared.conda:
        build = "".join(f" {it['build']}" for it in fields[:1] if "build" in it)
        return replace(declared, versions=declared.versions.replace("@", "*") + build)
    if address := next((str(it[key]) for it in fields for key in _ADDRESSES if key in it), None):
        return replace(declared, versions=f"@ {address}")
    versions = "" if declared.versions == "@" else from_poetry(declared.versions)
    is_open = versions is None or len(fields) > 1 or any("python" in it for it in fields)
    return replace(declared, versions="@" if is_open else versions or "")


def _source(manifest: Manifest, conditions: Conditions, declared: Declaration) -> str | None:
    """Return the index or the address that the file names for one package."""
    urls = {
        str(it.get("name")): str(it.get("url", ""))
        for it in (*manifest.tables(*UV, "index"), *manifest.tables(*POETRY, "source"))
    }
    for fields in _fields(manifest, declared):
        if named := fields.get("source") or fields.get("index"):
            return urls.get(str(named), str(named) if "://" in str(named) else None)
    for fields in _tables_for(manifest, (*UV, "sources"), declared.name):
        part = fields.get("extra") or fields.get("group")
        pythons = conditions.where(str(fields.get("marker", "")))
        if pythons and (not part or conditions.takes(str(part))):
            if pythons != conditions.pythons:
                return UNDECIDED
            address = next((str(fields[key]) for key in _ADDRESSES if key in fields), ".")
            return urls.get(str(fields.get("index"))) or as_direct_source(address)
    return None
