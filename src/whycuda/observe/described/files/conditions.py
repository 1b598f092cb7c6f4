"""Decides which entries of a file apply, on the chosen platform and with the chosen extras.

Where the Python is not known, a marker is tried under each that the project allows.
"""

import re
from collections.abc import Collection, Iterable

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from whycuda.model.requirements import normalised
from whycuda.model.setups import EVERY_PART, Choices
from whycuda.model.versions import dotted, release
from whycuda.observe.projects.texts import Malformed, Unselectable

Pythons = frozenset[str]
"""The releases of Python under which an entry applies."""

_PYTHONS = tuple(f"3.{minor}" for minor in range(8, 16))
_ON_A_PART = re.compile(
    r"""\bextra *(?P<test>[=!]=) *["'](?P<extra>[^"']*)["']"""
    r"""|["'](?P<member>[^"']*)["'] *(?P<lacks>not +)?in +(?:extras|dependency_groups)\b"""
)
_UVS_NAME = re.compile(r"(?:extra|group)-(\d{1,3})-(.*)")
_TRUE, _FALSE = "os_name != ''", "os_name == ''"


class Conditions:
    def __init__(self, choices: Choices, requires_python: str = "", parts: Iterable[str] = ()):
        """`parts` are the extras and groups that are installed without being selected."""
        self._choices = choices
        self._parts = set(map(normalised, (*parts, *choices.selected)))
        self._held: dict[str, Pythons] = {}
        self.pythons: Pythons = frozenset(
            [choices.python] if choices.python else _allowed(requires_python)
        )

    @property
    def python(self) -> str | None:
        """The release of Python, if only one is possible."""
        return min(self.pythons) if len(self.pythons) == 1 else None

    def takes(self, part: str) -> bool:
        """Whether an extra or a group is installed."""
        return EVERY_PART in self._parts or normalised(part) in self._parts

    def take_too(self, parts: Iterable[str]) -> None:
        self._parts.update(map(normalised, parts))
        self._held.clear()

    def left_out(self, parts: Collection[str]) -> tuple[str, ...]:
        """Return those of a file's extras and groups that are not installed."""
        check_selected(self._choices, parts)
        return tuple(sorted({str(part) for part in parts if not self.takes(part)}))

    def where(self, marker: str) -> Pythons:
        """Return the Pythons under which a marker holds."""
        if not marker:
            return self.pythons
        if marker not in self._held:
            try:
                parsed = Marker(_ON_A_PART.sub(self._decided, marker))
                tried = self.pythons if "python" in marker else [min(self.pythons)]
                held = frozenset(it for it in tried if parsed.evaluate(self._variables(it)))
            except (ValueError, KeyError, RecursionError):
                raise Malformed(f"`{marker[:80]}` is not a valid marker") from None
            self._held[marker] = self.pythons if len(held) == len(tried) else held
        return self._held[marker]

    def _decided(self, test: re.Match[str]) -> str:
        """Return a constant for a test of an extra: `packaging` takes only one extra at a time."""
        name = test["extra"] or test["member"] or ""
        if coded := _UVS_NAME.fullmatch(name):  # `extra-4-demo-gpu`, by the length of `demo`
            name = coded[2][int(coded[1]) + 1 :]
        is_negated = test["test"] == "!=" or bool(test["lacks"])
        return _TRUE if self.takes(name) != is_negated else _FALSE

    def _variables(self, python: str) -> dict[str, str]:
        is_windows, processor = self._choices.os == "windows", self._choices.platform
        full = python if python.count(".") > 1 else f"{python}.99"
        return {
            "os_name": "nt" if is_windows else "posix",
            "sys_platform": "win32" if is_windows else "linux",
            "platform_system": "Windows" if is_windows else "Linux",
            "platform_machine": "AMD64" if is_windows else processor.replace("-", "_"),
            "platform_release": "10" if is_windows else "6.8",
            "platform_python_implementation": "CPython",
            "implementation_name": "cpython",
            "implementation_version": full,
            "python_full_version": full,
            "python_version": dotted(release(python)),
        }


def check_selected(choices: Choices, parts: Collection[str]) -> None:
    """Raise `Unselectable` if a selected name is none of a file's parts."""
    known = {EVERY_PART, *map(normalised, parts)}
    for name in choices.selected:
        if normalised(name) not in known:
            has = f"it has {', '.join(sorted(set(parts)))}" if parts else "it has no parts"
            raise Unselectable(f"there is no {name!r} to select: {has}")


def _allowed(requires_python: str) -> Collection[str]:
    try:
        allowed = SpecifierSet(requires_python)
    except InvalidSpecifier:
        return _PYTHONS
    named = [it.version for it in allowed if not it.version.endswith("*") and it.operator != "==="]
    tried = (*named, *(f"{it}.99" for it in _PYTHONS))
    return {dotted(release(it)) for it in tried if allowed.contains(it)} - {"3"} or _PYTHONS
