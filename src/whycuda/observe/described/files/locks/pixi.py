"""Reads pixi.lock."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.knowledge.portability import platform_of
from whycuda.model.description import Place, StatedPackage
from whycuda.model.requirements import normalised
from whycuda.model.setups import Choices, Setup
from whycuda.observe.described.files.conditions import Conditions, check_selected
from whycuda.observe.described.files.entries import (
    PackageEntry,
    as_direct_source,
    as_source,
    is_usual_index,
    setup_of,
)
from whycuda.observe.projects.texts import Malformed, Unselectable
from whycuda.observe.projects.yaml_values import list_at, load_mapping, mapping_at, text_at

_CONDA_FILE = re.compile(r"(.+)-([^-]+)-([^-]+)\.(?:conda|tar\.bz2)")


def read_pixi_lock(path: str, text: str, choices: Choices) -> Setup:
    root = load_mapping(text)
    if not (environments := mapping_at(root, "environments")):
        raise Malformed("it has no `environments`")
    check_selected(choices, environments)
    if len(choices.selected) > 1:
        raise Unselectable("select one of its environments at a time")
    wanted = normalised(choices.selected[0]) if choices.selected else "default"
    name = next((it for it in environments if normalised(it) == wanted), next(iter(environments)))
    subdir = platform_of(choices.os, choices.platform).subdir
    platforms = mapping_at(environments, name, "packages")
    if subdir not in platforms:
        has = ", ".join(platforms) or "none"
        raise Unselectable(f"it locks nothing for {subdir}: it has {has}; see `--platform`")
    packages = list(_packages(path, list_at(platforms, subdir), list_at(root, "packages")))
    python = next((it.version for it in packages if it.name == "python"), choices.python)
    conditions = Conditions(replace(choices, python=python, selected=()), parts=[name])
    entries = (PackageEntry(it, conditions.pythons) for it in packages)
    left_out = conditions.left_out(environments)
    return setup_of(path, choices, conditions, entries, left_out, is_complete=True)


def _packages(path: str, listed: list[object], records: list[object]) -> Iterator[StatedPackage]:
    by_address = {text_at(it, "pypi") or text_at(it, "url"): it for it in records}
    for entry in listed:
        if address := text_at(entry, "conda"):
            *channel, _, file = ("", *address.rsplit("/", 2))
            if parts := _CONDA_FILE.fullmatch(file[-250:]):
                yield StatedPackage(
                    name=normalised(parts[1]),
                    version=parts[2],
                    manager="conda",
                    build=parts[3],
                    source=as_source("".join(channel)),
                    place=Place(path, address.line),
                )
        elif (address := text_at(entry, "pypi")) and (record := by_address.get(address)):
            folder = address.rpartition("/")[0]
            yield StatedPackage(
                name=normalised(text_at(record, "name")),
                version=str(text_at(record, "version")) or None,
                source=None if is_usual_index(folder) else as_direct_source(str(address)),
                place=Place(path, address.line),
            )
