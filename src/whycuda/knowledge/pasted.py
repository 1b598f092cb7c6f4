"""How tools and people state facts: the core's `pasted.toml`, and each system's."""

import re
from functools import cache

from whycuda.knowledge.causes import causes
from whycuda.knowledge.tables import read_table
from whycuda.model.base import Record
from whycuda.model.paste import FACTS, FactName, StatementOrigin
from whycuda.model.versions import numbers
from whycuda.registry.known import known_systems

_RELEASE = r"\d{1,2}\.\d{1,2}(?:\.\d{1,3})?(?!\d)"
VERSION = (
    r"\d{1,4}(?:\.\d{1,8}){1,4}(?:\.?(?:a|b|rc|post|dev)\d{1,9}){0,3}(?:\+\w[\w.]{0,60}(?<!\.))?"
    r"(?!\.?[\dx*])"
)
_SHAPES = {
    **dict.fromkeys(("version", "for_framework"), VERSION),
    **dict.fromkeys(("cuda", "for_cuda", "toolkit", "runtime", "cudnn", "gcc", "libc"), _RELEASE),
    "msvc": r"19\.\d\d(?!\d)",
    "image": r"[\w./-]{1,100}:[\w.-]{1,100}(?<!\.)",
    "other_gpu": r"[\w ]{1,40}",
    "name": r"[a-z][\w.-]{0,80}",
    "driver_cuda": rf"{_RELEASE}|(?:[7-9]|1\d)0\d0\b",
    **dict.fromkeys(("used_memory", "total_memory"), r"\d{1,6}"),
    "python": r"[23]\.\d{1,2}(?:\.\d{1,2})?(?!\d)",
    "driver": r"[3-9]\d\d(?:\.\d{1,3}){0,2}(?!\.?\d|\w)",
    **dict.fromkeys(("driver_module", "driver_library"), r"[3-9]\d\d(?:\.\d{2,3}){1,2}(?!\.?\d)"),
    **dict.fromkeys(("linux_kernel", "module_kernel"), r"[3-9]\.\d{1,2}\.\d{1,3}[\w.+-]{0,60}"),
    "capability": r"\d{1,2}\.\d(?!\d)",
    "gpu": r"[a-z][\w .-]{1,60}?(?= ?[(,|:;]| GPU \d| Nvidia driver| O(?:n|ff)\b| WDDM| TCC|\n|$)",
    "kernels": r"(?:[-;=, '\[]{0,12}(?:gencode|arch|code|(?:sm|compute)_\d{2,3}[af]?)){1,120}",
    "sees_gpu": r"(?:true|false|yes|no)\b",
    "visible_devices": r"[\w,-]{0,200}",
    "distribution_version": r"\d{1,2}(?:\.\d\d)?",
}
_IS = (
    r"""[ :=.|*'")>#-]{0,60}(?:(?:is|returns?|returned|gives|prints|outputs?|shows)[ :]{1,3})?v?"""
)
_PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")


class Wording(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Ways of stating the same facts."""

    word: str
    """In lower case. Only the lines that hold it are searched."""
    patterns: tuple[str, ...]
    package: str = ""
    sets: dict[FactName, str] = {}
    origin: StatementOrigin = "field"
    hinted: bool = False
    """Whether it only suggests its facts, which then yield to any other and make no error."""
    example: str


class PastedTable(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    source: str
    wordings: tuple[Wording, ...] = ()
    without_gpu: tuple[str, ...] = ()
    """The system's own causes for seeing no GPU on a machine that works, the likeliest first."""
    uses_machines_libraries: bool = False
    """Whether it expects the machine to supply CUDA's libraries and cuDNN."""
    too_new_drivers: dict[str, str] = {}
    """From each release on, the first driver under which it is known to fail, or nothing."""


def for_release(by_first_release: dict[str, str], version: str | None) -> str | None:
    """Return the value that holds for a release, in a table by each value's first release."""
    since = [it for it in by_first_release if numbers(it) <= numbers(version)]
    return by_first_release[max(since, key=numbers)] if since else None


@cache
def expression(pattern: str) -> re.Pattern[str]:
    """Return a wording's regular expression, with a named group for each `{fact}`."""

    def group(found: re.Match[str]) -> str:
        return _IS if found[1] == "is" else f"(?P<{found[1]}>{_SHAPES[found[1]]})"

    return re.compile(_PLACEHOLDER.sub(group, pattern), re.IGNORECASE | re.ASCII)


@cache
def pasted_tables() -> dict[str | None, PastedTable]:
    """Return the core's table under None, and each system's under its id."""
    tables: dict[str | None, PastedTable] = {None: read_table("pasted", PastedTable)}
    for known in (it for it in known_systems() if it.files("pasted.toml")):
        if table := known.read("pasted.toml", PastedTable, _check):
            tables[known.id] = table
    return tables


def _check(table: PastedTable) -> None:
    for cause in set(table.without_gpu) - causes().keys():
        raise ValueError(f"there is no cause `{cause}`")
    for pattern in (pattern for it in table.wordings for pattern in it.patterns):
        try:
            is_sound = expression(pattern).groupindex.keys() <= _SHAPES.keys() & {*FACTS, "name"}
        except (re.error, KeyError):
            is_sound = False
        if not is_sound:
            raise ValueError(f"`{pattern}` is no regular expression, or takes an unknown fact")
