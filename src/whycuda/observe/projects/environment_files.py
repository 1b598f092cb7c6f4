"""Reads conda's environment.yml."""

import re

from whycuda.model.observed.project import Declaration
from whycuda.model.requirements import name_as_written, requirement_name
from whycuda.observe.projects.listing import ProjectListing, Read
from whycuda.observe.projects.requirements_files import add_entry
from whycuda.observe.projects.texts import Malformed

CONDA_KEYS, PIP_KEYS = ("dependencies",), ("dependencies", "pip")
_PLAIN_ENTRY = re.compile(r"^\s*-\s+[\"']?((?:\S+::)?\w[\w.-]*)(?![\w.-]*[:+/])[^;\n]*$", re.M)


def add_environment(listing: ProjectListing, read: Read, path: str) -> None:
    """Add what the file asks of conda and of pip. One that is not YAML asks for nothing."""
    listing.files.append(path)
    for spec, line in _entries(read(path), "dependencies"):
        listing.declarations.append(conda_declaration(spec, path, line))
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
    return _entries(text, *PIP_KEYS)


def channels_in(text: str) -> list[str]:
    return [channel for channel, _ in _entries(text, "channels")]


def names_at_a_glance(text: str) -> set[str]:
    """Return the packages that the file plainly names, without the cost of importing YAML."""
    block = re.search(r"^dependencies:.*\n((?:[\s#-].*\n?)*)", text, re.M)
    return set(map(requirement_name, _PLAIN_ENTRY.findall(block[1] if block else "")))


def _entries(text: str, *keys: str) -> list[tuple[str, int]]:
    """Return the texts in the list under a key, or under the next key in its items, with lines."""
    from whycuda.observe.projects.yaml_values import Text, list_at, load_mapping

    try:
        items: list[object] = [load_mapping(text)]
    except Malformed:
        return []
    for key in keys:
        items = [inner for item in items for inner in list_at(item, key)]
    return [(str(it), it.line) for it in items if isinstance(it, Text)]
