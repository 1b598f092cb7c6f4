"""Words for a change of packages: "upgrade numpy from 1.24.0 to 1.26.4", and not "install"."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from whycuda.model.lists import grouped
from whycuda.model.requirements import requirement_name
from whycuda.model.snapshot import Snapshot
from whycuda.model.versions import numbers
from whycuda.rules.describing import listed
from whycuda.rules.installed import package_named

_REQUIREMENT = re.compile(r"(?:[^\s;]*::)?([\w.-]*(?:\[[^\]]*\])?)([^;]*)")
_BOUND = re.compile(r"([~=<>!]=|[<>=])\s*([\w.+*]+)")
# Where the present version lies if it breaks a bound: below it (-1), at it (0) or above it (1).
_TOO_OLD = {"==": (-1,), "=": (-1,), ">=": (-1,), "~=": (-1,), ">": (-1, 0)}
_TOO_NEW = {"==": (1,), "=": (1,), "<=": (1,), "<": (0, 1)}
_MOVES = {"upgrade": _TOO_OLD, "downgrade": _TOO_NEW}
_LIMITS = {">": "above", "<": "below", "<=": "up to"}
_ONLY_HELD = "cuda-version"


class _Change(NamedTuple):
    verb: str
    package: str
    versions: str = ""

    @property
    def what(self) -> str:
        return f"{self.package} {self.versions}".strip()

    @property
    def outcome(self) -> str:
        if self.verb in ("install", "reinstall"):
            return f"{self.what} {self.verb}ed"
        return f"{self.package} {self.verb}d {self.versions}"


def change_words(snapshot: Snapshot, requirements: Iterable[str], most: int = 2) -> str:
    """Return what installing these does, with versions. Each verb names about `most` packages."""
    by_verb = grouped((it.verb, it.what) for it in _changes(snapshot, requirements))
    return ", and ".join(f"{verb} {listed(each, most)}" for verb, each in by_verb.items())


def changed_words(snapshot: Snapshot, requirements: Iterable[str]) -> str:
    """Return the same as a trial's state: "numpy upgraded from 1.24.0 to 1.26.4"."""
    return listed([it.outcome for it in _changes(snapshot, requirements)], 2)


def version_change_words(name: str, present: str | None, specifier: str) -> str:
    """Return the step from the present version, if any, to one that a specifier allows."""
    change = _change(name, present, specifier)
    return f"{change.verb} {change.what}"


def _changes(snapshot: Snapshot, requirements: Iterable[str]) -> Iterator[_Change]:
    for requirement in (it for it in requirements if requirement_name(it) != _ONLY_HELD):
        name, specifier = _REQUIREMENT.findall(requirement)[0]
        present = package_named(snapshot, requirement_name(requirement))
        yield _change(name, present.version if present else None, specifier)


def _change(name: str, present: str | None, specifier: str) -> _Change:
    bounds = dict(_BOUND.findall(specifier))
    wanted = _range_words(bounds)
    if not present:
        return _Change("install", name, wanted)
    goal = f"a release {wanted}" if bounds.keys() <= {*_LIMITS, "!="} else wanted
    for verb, broken in _MOVES.items():
        if any(_side(present, sign, it) in broken.get(sign, ()) for sign, it in bounds.items()):
            return _Change(verb, name, f"from {present} to {goal}")
    exact = bounds.get("==", "*")
    if "*" in exact or exact in (present, present.partition("+")[0]):
        return _Change("reinstall", name, "" if "*" in exact else exact)
    return _Change("replace", name, f"{present} with {exact}")


def _side(present: str, sign: str, bound: str) -> int:
    """Compare a version with a bound. A series, such as `2.*`, is compared as far as it goes."""
    have, limit = numbers(present), numbers(bound)
    length = len(limit) if "*" in bound or sign == "=" else max(len(have), len(limit))
    have, limit = ((*it, *[0] * length)[:length] for it in (have, limit))
    return (have > limit) - (have < limit)


def _range_words(bounds: dict[str, str]) -> str:
    exact = (bounds.get("==") or bounds.get("=") or "").replace("*", "x")
    if least := bounds.get(">=") or bounds.get("~="):
        exact = f"{least} or a later {exact}" if exact else f"{least} or later"
    words = (f"{word} {bounds[sign]}" for sign, word in _LIMITS.items() if sign in bounds)
    return ", ".join(filter(None, (exact, *words)))
