"""Reads the lists of pip, uv, conda and their kin, whole or in part."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from whycuda.knowledge.pasted import VERSION
from whycuda.model.paste import FactName, Statement
from whycuda.model.requirements import normalised
from whycuda.observe.described.pastes.lines import Line
from whycuda.registry.terms import with_terms

_NAME = r"(?P<name>[A-Za-z_][\w.-]{0,80})"
_VERSION = rf"(?P<version>{VERSION})"
_BUILD = r"(?P<build>(?=[\w.]*[\d_])[\w.]{1,80}|mkl|cuda|cpu|<pip>)"
_FEATURES = r"(?: \[\w{1,40}\])?"
_SIZE = r"(?: Cached| [\d.]{1,8} ?[kKMG]?B)?"
_TAG = r"(?:\[(?:pip3?|conda|uv)\] )?"
_ROWS = tuple(
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_TAG}{_NAME}(?:==| \(| \| | v?){_VERSION}(?:\)| \|| (?:/|[A-Z]:\\).*| ?\\)?",  # pip
        # conda list
        rf"{_TAG}{_NAME} {_VERSION} {_BUILD}{_FEATURES}"
        rf"(?: (?P<source>[\w./:<>-]{{1,200}}){_SIZE})?",
        rf"{_NAME}={_VERSION}={_BUILD}",  # conda env export
        rf"\S+ (?P<source>[\w./-]{{1,80}})/[\w-]+::{_NAME}-{_VERSION}-{_BUILD}",  # conda install
        rf"{_NAME}-{_VERSION} ?\| {_BUILD}{_SIZE}(?: (?P<source>\S{{1,80}}))?",  # its plan
        rf"{_NAME} @ \S{{1,300}}/[\w.]+-{_VERSION}-\S+\.whl\S*",  # pip freeze, of a wheel's address
        rf"(?P<name>[A-Za-z_]\w{{0,80}})-{_VERSION}-cp\d\S{{1,200}}\.whl",  # a wheel's file
    )
)
_TAGGED = re.compile(r" (?=\[(?:pip3?|conda)\] )")
_INSTALLED = "Successfully installed "
_ANY_ROW = re.compile(r"[\w.-]+(?:==| @ | \d)|-e |## ?!!|# Editable")
_FILTER = re.compile(r"grep|findstr|Select-String|\brg\b|relevant|\.\.\.|…", re.IGNORECASE)
_SOUGHT = re.compile(with_terms(r"nvidia|cud|gpu|numpy|@module|@package"))
_FEWEST_BYSTANDERS = 3


class Row(NamedTuple):
    name: str
    version: str
    build: str | None = None
    """None unless conda installed it."""
    source: str | None = None


def list_statements(lines: Sequence[Line]) -> Iterator[Statement]:
    """Yield what each row of a list of packages states."""
    for line in lines:
        for row in filter(None, map(row_of, _rows_in(line.text))):
            stated: dict[FactName, str | None] = {
                "version": row.version,
                "build": row.build,
                "source": row.source,
            }
            for fact, value in stated.items():
                if value:
                    yield Statement(
                        fact=fact,
                        value=value,
                        package=row.name,
                        origin="list",
                        place=line.place,
                        quote=" ".join(filter(None, row[:3])),
                    )


def _rows_in(text: str) -> list[str]:
    if text.startswith(_INSTALLED):
        return ["==".join(it.rsplit("-", 1)) for it in text.removeprefix(_INSTALLED).split()]
    return _TAGGED.split(text)


def row_of(text: str) -> Row | None:
    """Return the package in one row of a list, if the text is such a row."""
    text = text.replace("%2B", "+")
    if not (found := next(filter(None, (row.fullmatch(text) for row in _ROWS)), None)):
        return None
    row = Row(**found.groupdict())._replace(name=normalised(found["name"]))
    return Row(row.name, row.version) if row.build in ("pypi_0", "<pip>") else row


def lists_every_package(lines: Sequence[Line]) -> bool:
    """Whether the lines hold one of pip's lists that was neither filtered nor cut where it counts.

    It is sorted, holds packages that nobody would search for, and goes on past NVIDIA's.
    """
    start = 0
    for is_list, group in groupby(lines, key=lambda line: bool(_ANY_ROW.match(line.text))):
        run = [line.text for line in group]
        around = lines[max(start - 3, 0) : start + len(run) + 1]
        start += len(run)
        if is_list and not any(_FILTER.search(line.text) for line in around) and _is_whole(run):
            return True
    return False


def _is_whole(run: list[str]) -> bool:
    rows = [row for row in map(row_of, run) if row]
    names = [row.name for row in rows]
    bystanders = [name for name in names if not _SOUGHT.search(name)]
    is_sorted = all(one[0] <= other[0] for one, other in pairwise(names))
    is_pips = not any(row.build for row in rows) and not any(" @ file:" in it for it in run)
    has_enough = len(bystanders) >= _FEWEST_BYSTANDERS
    return has_enough and is_sorted and is_pips and names[0] < "n" and names[-1] > "o"
