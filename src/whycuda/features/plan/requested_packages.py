"""The packages that the user asked for, by any of their names."""

import difflib
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import Specifier, SpecifierSet
from packaging.utils import canonicalize_name

from whycuda.knowledge.install_tables import InstallTable, install_tables
from whycuda.model.base import WhycudaError
from whycuda.observe.installed.requirements import parse_requirement

Wanted = dict[str, SpecifierSet]
"""In the order given, each with the versions that it may have."""


def plannable() -> dict[str, InstallTable]:
    """Return each package that can be planned, with its own table or with its framework's."""
    return {name: it for it in install_tables().values() for name in (it.package, *it.followers)}


def parse_wanted(words: Sequence[str]) -> Wanted:
    """Return the packages and their frameworks. Extras and CUDA labels are the plan's to choose."""
    example = next(iter(install_tables().values()), None)
    if not example:
        raise WhycudaError("no system has a table of builds")
    wanted: Wanted = {}
    for word in filter(None, (word.strip().rstrip(",") for word in words)):
        try:
            requirement = Requirement(re.sub(r"\+\w+$", "", _with_pips_equals(word)))
        except InvalidRequirement:
            forms = f"{example.package} or {example.package}=={example.versions[-1]}"
            raise WhycudaError(f"{word!r} is not a package such as {forms}") from None
        if requirement.url:
            raise WhycudaError(f"{word!r} names one file, which leaves nothing to choose")
        name = _known(canonicalize_name(requirement.name))
        wanted[name] = wanted.get(name, SpecifierSet()) & requirement.specifier
    if not wanted:
        names = " ".join((example.package, *example.followers[:1]))
        raise WhycudaError(f"name what to install: `whycuda plan {names}`")
    for table in [plannable()[name] for name in wanted]:
        wanted.setdefault(table.package, SpecifierSet())
        if table.framework in install_tables():
            wanted.setdefault(table.framework, SpecifierSet())
    return wanted


def allows(specifier: SpecifierSet, version: str | None) -> bool:
    """Whether the version meets the specifier. One that cannot be read meets only an empty one."""
    try:
        return not specifier or specifier.contains(version or "", prereleases=True)
    except ValueError:
        return False


def exact_version(specifier: Iterable[Specifier]) -> str | None:
    pins = (it.version for it in specifier if it.operator == "==" and "*" not in it.version)
    return next(pins, None)


def planned_name(name: str) -> str | None:
    """Return the name under which a package is planned, if it has a table of builds."""
    if name in plannable():
        return name
    tables = install_tables().values()
    return next(
        (it.package for it in tables if any(fnmatchcase(name, p) for p in it.other_names)), None
    )


def split_off_others(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the words for `parse_wanted`, and the requirements that there is no table for.

    What is not a requirement, or looks like a slip, is left for `parse_wanted` to refuse.
    """
    known, others = [], []
    for word in (word.strip().rstrip(",") for word in words):
        requirement = parse_requirement(word if "@" in word else _with_pips_equals(word))
        name = canonicalize_name(requirement.name) if requirement else ""
        slips = (it for it in _close_to(name) if len(name) <= len(it))
        if requirement and not planned_name(name) and not any(slips):
            others.append(str(requirement))
        elif word:
            known.append(word)
    return known, others


def _with_pips_equals(word: str) -> str:
    return re.sub(r"(?<=\w)=(?=\d)", "==", word)


def _close_to(name: str) -> list[str]:
    return difflib.get_close_matches(name, plannable(), n=1, cutoff=0.8)


def _known(name: str) -> str:
    if planned := planned_name(name):
        return planned
    close = _close_to(name)
    hint = f"did you mean {close[0]}?" if close else f"it can plan {', '.join(plannable())}"
    raise WhycudaError(f"whycuda knows no builds of {name!r}: {hint}")
