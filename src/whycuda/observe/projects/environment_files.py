"""Reads conda's environment.yml."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from whycuda.model.observed.project import Declaration
from whycuda.model.requirements import name_as_written, requirement_name
from whycuda.observe.projects.listing import ProjectListing, Read
from whycuda.observe.projects.requirements_files import add_entry

if TYPE_CHECKING:
    from yaml import Node

CONDA_KEYS, PIP_KEYS = ("dependencies",), ("dependencies", "pip")
_PLAIN_ENTRY = re.compile(r"^\s*-\s+[\"']?((?:\S+::)?\w[\w.-]*)(?![\w.-]*[:+/])[^;\n]*$", re.M)


def add_environment(listing: ProjectListing, read: Read, path: str) -> None:
    """Add what the file asks of conda and of pip. One that is not YAML asks for nothing."""
    listing.files.append(path)
    for item in _items(_root(read(path)), "dependencies"):
        if isinstance(text := item.value, str):
            listing.declarations.append(conda_declaration(text, path, item.start_mark.line + 1))
    for text, line in pip_entries(read(path)):
        add_entry(listing, read, text, path, line, PIP_KEYS)


def conda_declaration(spec: str, file: str, line: int) -> Declaration:
    """Return the declaration for one of conda's specifications."""
    return Declaration(
        name=requirement_name(spec),
        text=spec,
        file=file,
        line=line,
        keys=CONDA_KEYS,
        versions=spec.rpartition("::")[2].removeprefix(name_as_written(spec)).strip(),
        conda=True,
    )


def pip_entries(text: str) -> list[tuple[str, int]]:
    """Return each requirement and option for pip, with the number of its line."""
    items = (it for item in _items(_root(text), "dependencies") for it in _items(item, "pip"))
    return [(it.value, it.start_mark.line + 1) for it in items if isinstance(it.value, str)]


def channels_in(text: str) -> list[str]:
    return [it.value for it in _items(_root(text), "channels") if isinstance(it.value, str)]


def names_at_a_glance(text: str) -> set[str]:
    """Return the packages that the file plainly names, without the cost of importing YAML."""
    block = re.search(r"^dependencies:.*\n((?:[\s#-].*\n?)*)", text, re.M)
    return set(map(requirement_name, _PLAIN_ENTRY.findall(block[1] if block else "")))


def _root(text: str) -> "Node | None":
    import yaml

    try:
        root: Node | None = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):
        return None
    return root


def _items(mapping: "Node | None", key: str) -> Iterator["Node"]:
    """Yield the items of the list under a key."""
    from yaml import MappingNode, SequenceNode

    for name, value in mapping.value if isinstance(mapping, MappingNode) else ():
        if name.value == key and isinstance(value, SequenceNode):
            yield from value.value
