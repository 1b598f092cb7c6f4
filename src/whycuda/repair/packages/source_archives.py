"""Builds a release that has no wheel. That runs its code, so no stranger's package is built."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from whycuda.knowledge.modules import older_build_tools, well_known_packages
from whycuda.loaders.view import FileView
from whycuda.model.observed.target import Target
from whycuda.model.versions import numbers
from whycuda.observe.installed.packages import imported_packages
from whycuda.observe.installed.records import Distribution
from whycuda.observe.installed.requirements import name_of, parse_requirement, requirements_of
from whycuda.repair.disk import files
from whycuda.repair.disk.changes import StepError, Tell
from whycuda.repair.packages.dependencies import is_met
from whycuda.repair.packages.fetching import fetch_wheels
from whycuda.repair.packages.installers import OutOfTime

_LONGEST_BUILD = 240
"""In seconds. A package that takes longer is compiling its kernels, which can take hours."""
_BUILD_LIMITS = ("UV_BUILD_CONSTRAINT", "PIP_BUILD_CONSTRAINT", "PIP_CONSTRAINT")
"""Before 25.3, pip refuses `--build-constraint`, and its builds obey the last of these instead."""
_SMALL = 4 << 20
_PUBLISHED_BINARY = re.compile(r"^Tag: .*-(manylinux|musllinux|win)", re.M)


def may_build(target: Target, name: str, fetched: Iterable[Distribution]) -> bool:
    """Whether it is installed and no large published binary, or is required, or well known."""
    installed = imported_packages(FileView(), target.import_path)
    if package := installed.get(name):
        is_condas_binary = package.installer == "conda" and package.libraries()
        is_binary = is_condas_binary or _PUBLISHED_BINARY.search(_wheel_file(package))
        return not is_binary or is_small_binary(package)
    holders = (*installed.values(), *fetched)
    asked = (it for holder in holders for it in requirements_of(holder, target.python_version))
    return name in (*map(name_of, asked), *well_known_packages())


def is_small_binary(package: Distribution) -> bool:
    """Whether it is a published wheel with so little C that another release compiles in seconds."""
    made = _wheel_file(package)
    if not (_PUBLISHED_BINARY.search(made) and package.libraries()) or "maturin" in made:
        return False
    return sum(it.size or 0 for it in package.libraries().values()) < _SMALL


def _wheel_file(package: Distribution) -> str:
    return FileView().read_text(os.path.join(package.path, "WHEEL"))


def left_behind(
    target: Target, requirements: Sequence[str], fetched: Iterable[Distribution]
) -> Iterator[str]:
    """Yield each package whose wheel is older than an installed release that would have done.

    Its makers have stopped publishing wheels.
    """
    installed = imported_packages(FileView(), target.import_path)
    by_name = {it.name: it for it in fetched}
    for wanted in filter(None, map(parse_requirement, requirements)):
        name = name_of(wanted)
        if name in by_name and is_met(wanted, installed):
            yield from [name] * (numbers(by_name[name].version) < numbers(installed[name].version))


def build_from_source(
    target: Target, requirements: Sequence[str], index_url: str | None, scratch: str, tell: Tell
) -> list[Distribution]:
    """Build against the installed packages, as an extension must be, or failing that apart.

    The last try is with the build tools as they were before they dropped what old packages use.
    """
    place = target, requirements, index_url, scratch, tell
    for options in (["--no-build-isolation"], []):
        try:
            return fetch_wheels(*place, options=options, seconds=_LONGEST_BUILD)
        except OutOfTime:
            raise
        except StepError:
            continue
    limits = Path(files.new_folder(scratch), "tools.txt")
    limits.write_text("\n".join(older_build_tools()), encoding="utf-8")
    variables = {it: f"{os.environ.get(it, '')} {limits.as_uri()}".strip() for it in _BUILD_LIMITS}
    return fetch_wheels(*place, options=[], variables=variables, seconds=_LONGEST_BUILD)
