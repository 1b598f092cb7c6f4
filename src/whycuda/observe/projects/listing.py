"""What a project's files ask for, in one form for every tool."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from whycuda.model.observed.project import Declaration, RequirementRole
from whycuda.model.requirements import normalised

Read = Callable[[str], str]
"""Returns a file's text, or an empty string."""

_REQUIREMENT = re.compile(
    r"(?P<name>[A-Za-z0-9][\w.-]*)\s*(?:\[(?P<extras>[^\]]*)\])?\s*(?P<versions>[<>=!~(@].*)?"
)
_NAME_IN_ADDRESS = re.compile(r"#egg=([\w.-]+)|([\w.]+)-\d[^/\\]*\.whl\b")
_MARKER = re.compile(r";\s*(?=[(\s]*(?:['\"]|\w+\s*(?:[<>=!~]|in\b|not\b)))")


@dataclass
class ProjectListing:
    declarations: list[Declaration] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    own_names: set[str] = field(default_factory=set)
    """The packages that the project itself consists of."""
    default_index: str | None = None
    other_indexes: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    no_index: bool = False
    remote_files: list[tuple[str, int]] = field(default_factory=list)
    """The file and line of each `-r` or `-c` that names an address, and was not followed."""

    def named(self, name: str) -> list[Declaration]:
        return [it for it in self.declarations if it.name == name]


def without_marker(requirement: str) -> tuple[str, str]:
    """Return what a requirement asks for, and its marker."""
    wanted, *marker = _MARKER.split(requirement, maxsplit=1)
    return wanted.strip(), "".join(marker).strip()


def declaration_of(
    text: str,
    file: str,
    line: int,
    keys: tuple[str, ...] = (),
    role: RequirementRole = "requirement",
) -> Declaration:
    """Return the declaration for one of pip's requirements, or for a path or an address."""
    wanted, marker = without_marker(text)
    named = (
        None if wanted.endswith(".whl") and "@" not in wanted else _REQUIREMENT.fullmatch(wanted)
    )
    address = _NAME_IN_ADDRESS.search(wanted)
    name = named["name"] if named else address[1] or address[2] if address else ""
    return Declaration(
        name=normalised(name),
        text=text,
        file=file,
        line=line,
        keys=keys,
        role=role,
        versions=(named["versions"] or "").strip("() ") if named else f"@ {wanted}",
        extras=tuple(re.findall(r"[\w.-]+", named["extras"] or "")) if named else (),
        marker=marker,
    )


def located(place: str, beside: str) -> str:
    """Return an address as it is, and a path as seen from the folder of the file `beside`."""
    if "://" in place or place.startswith("${"):  # the variable may hold an address
        return place
    return os.path.normpath(os.path.join(beside, os.pardir, place))
