"""What well-known container images hold, going by their names."""

import re
from functools import cache
from typing import NamedTuple

from whycuda.knowledge.tables import lazy_table
from whycuda.model.base import Record
from whycuda.registry.known import known_systems

_FILE = "images.toml"
_DOCKER_HUB = re.compile(r"^(?:(?:index\.)?docker\.io/)?(?:library/)?")


class ImageRow(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A family of images. docs/extending.md describes the fields."""

    pattern: str
    for_gpu: bool = False
    checks_driver: bool = False
    nvcc: bool | None = None
    with_nvcc: str | None = None
    libraries: bool | None = None
    package: str | None = None
    defaults: dict[str, str] = {}


class _Table(Record, frozen=True, forbid_unknown_fields=True):
    source: str
    images: tuple[ImageRow, ...]


class LinuxDistribution(Record, frozen=True):
    id: str
    version: str
    libc: str
    python: str | None = None
    """The release in its package `python3`."""


class _CoreTable(_Table, frozen=True):
    distributions: dict[str, LinuxDistribution]
    driver_branches: tuple[int, ...]
    geforce_refused_from: str
    geforce: str
    data_centre: str
    data_centre_capabilities: tuple[str, ...]


class KnownImage(NamedTuple):
    row: ImageRow
    facts: dict[str, str]
    """What the name says, by the pattern's groups."""
    with_nvcc: str | None
    distribution: LinuxDistribution | None


core_table = lazy_table("images", _CoreTable)


def known_image(reference: str) -> KnownImage | None:
    """Return what is known of an image such as `nvidia/cuda:12.4.1-runtime-ubuntu22.04`."""
    name = _DOCKER_HUB.sub("", reference.partition("@")[0])
    for row in _rows():
        if match := re.fullmatch(row.pattern, name):
            facts = row.defaults | {key: it for key, it in match.groupdict().items() if it}
            with_nvcc = None
            if row.with_nvcc and "flavour" in facts:
                start, end = match.span("flavour")
                with_nvcc = name[:start] + row.with_nvcc + name[end:]
            distributions = core_table().distributions
            named = (it for key, it in distributions.items() if key in name.replace(":", ""))
            return KnownImage(row, facts, with_nvcc, next(named, None))
    return None


@cache
def _rows() -> list[ImageRow]:
    own = (it.read(_FILE, _Table, _check) for it in known_systems() if it.files(_FILE))
    return [row for table in (core_table(), *own) if table for row in table.images]


def _check(table: _Table) -> None:
    for row in table.images:
        try:
            re.compile(row.pattern)
        except re.error:
            raise ValueError(f"`{row.pattern}` is no regular expression") from None
