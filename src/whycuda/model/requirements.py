"""The names of packages, and of what pip's requirements and conda's specs ask for."""

import re

_NAME = re.compile(r"(?:[^\s;]*::)?([\w.-]*)")


def normalised(name: str) -> str:
    """As `packaging` has it, whose import a plain check does without."""
    return re.sub(r"[-_.]+", "-", name).lower()


def name_as_written(requirement: str) -> str:
    """`conda-forge::vc14_runtime>=14.40` gives `vc14_runtime`."""
    return str(_NAME.findall(requirement)[0])


def requirement_name(requirement: str) -> str:
    return normalised(name_as_written(requirement))
