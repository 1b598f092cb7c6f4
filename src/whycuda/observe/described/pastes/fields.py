"""Finds the facts that the tables have wordings for, and those in nvidia-smi's CSV."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import cast

from whycuda.knowledge.drivers import driver_of_file_version
from whycuda.knowledge.pasted import Wording, expression, pasted_tables
from whycuda.model.paste import PACKAGE_FACTS, FactName, Statement
from whycuda.model.requirements import normalised
from whycuda.observe.described.pastes.lines import Line
from whycuda.observe.described.pastes.moods import is_advice, is_plain, telling_parts

_LEAD_IN = 30
_MOST_LINES = 300
_LONGEST_QUOTE = 100
_OF_CUDA = ("cuda", "for_cuda", "driver_cuda", "runtime", "toolkit")
_COLUMNS: dict[str, FactName] = {
    **dict.fromkeys(("name", "gpu_name"), "gpu"),
    "driver_version": "driver",
    "compute_cap": "capability",
}
_QUERY = re.compile(
    r"--query-gpu[= ]([\w.,]{1,400})|^((?:[a-z_.]{2,40}(?: \[\S{1,4}\])?(?:, |$))+)$"
)


def field_statements(lines: Sequence[Line]) -> Iterator[Statement]:
    """Yield what the lines state in a known wording. One may go on in the next line."""
    lowered = [line.text.lower() for line in lines]
    whole = "\n".join(lowered)
    for wording in (it for table in pasted_tables().values() for it in table.wordings):
        if wording.word in whole:
            for at in [at for at, text in enumerate(lowered) if wording.word in text][:_MOST_LINES]:
                yield from _stated(wording, lines[at : at + 2])


def _stated(wording: Wording, lines: Sequence[Line]) -> Iterator[Statement]:
    first = lines[0]
    for found, is_hinted in _matches(wording, lines):
        groups = found.groupdict()
        package = normalised(groups.pop("name", None) or wording.package)
        taken = {cast("FactName", name): it for name, it in groups.items()}
        for fact, value in (taken | wording.sets).items():
            if value is not None:
                yield Statement(
                    fact=fact,
                    value=_plain(fact, value),
                    package=package if fact in PACKAGE_FACTS else "",
                    origin=wording.origin,
                    place=first.place,
                    quote=" ".join(found[0].split())[:_LONGEST_QUOTE],
                    hinted=is_hinted or wording.hinted,
                )


def _matches(wording: Wording, lines: Sequence[Line]) -> Iterator[tuple[re.Match[str], bool]]:
    """Yield the matches that start in the first line and are no advice, and which only hint."""
    first, parts = lines[0].text, [("\n".join(line.text for line in lines), False)]
    if wording.origin == "prose" and not is_plain(first):
        parts = [(f"{text};", is_hinted) for text, is_hinted in telling_parts(first)]
    for (text, is_hinted), pattern in product(parts, wording.patterns):
        for found in expression(pattern).finditer(text):
            lead_in = max(found.start() - _LEAD_IN, 0), found.start()
            if found.start() < len(first) and not is_advice(text, *lead_in):
                yield found, is_hinted or not is_plain(text, *lead_in)


def _plain(fact: FactName, value: str) -> str:
    if fact == "sees_gpu":
        return "yes" if value.lower() in ("true", "yes") else "no"
    if fact in _OF_CUDA and value.isdigit():  # as the API gives it, 12040, or a label, 124
        return f"{value[:-3]}.{value[-2]}" if len(value) > 3 else f"{value[:-1]}.{value[-1]}"
    if fact in _OF_CUDA and "," in value:  # as a tuple
        return value.replace(", ", ".")
    if fact == "msvc" and value.startswith(("16.", "17.")):  # Visual Studio's own version
        studio, update = map(int, value.split("."))
        return f"19.{(studio - 14) * 10 + update}"
    if fact == "capability" and "." not in value:  # as in `sm_86` and `(8, 6)`
        digits = value.replace(", ", "")
        return f"{digits[:-1]}.{digits[-1]}"
    if fact == "driver" and value.count(".") == 3:  # as Windows gives it
        return driver_of_file_version(value) or value
    if fact == "for_framework" and value.isdigit():  # as a build's label gives it: 113
        return f"{value[0]}.{value[1:]}"
    if fact == "kernels":  # in nvcc's flags, `arch=` only names what the code is compiled from
        value = re.sub(r"\b(\d+)\.(\d)\b", r"sm_\1\2", value)
        return " ".join(re.findall(r"(?<!arch=)(?:sm|compute)_\w+", value))
    return value


def csv_statements(lines: Sequence[Line]) -> Iterator[Statement]:
    """Yield the facts in the output of `nvidia-smi --query-gpu`, after its header or command."""
    columns: list[str] = []
    for line in lines:
        query = _QUERY.search(line.text)
        named = re.split(", ?", query[1] or query[2]) if query else []
        if _COLUMNS.keys() & named:
            columns = named
        elif len(cells := re.split(", ?", line.text)) != len(columns):
            columns = []
        else:
            for column, cell in zip(columns, cells, strict=True):
                if (fact := _COLUMNS.get(column)) and expression(f"{{{fact}}}").fullmatch(cell):
                    yield Statement(fact=fact, value=cell, place=line.place, quote=cell)
