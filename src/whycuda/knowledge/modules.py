"""The well-known packages, by the modules that they provide."""

from functools import cache

from whycuda.knowledge.tables import lazy_table
from whycuda.model.base import Record
from whycuda.model.requirements import UNSTATED, requirement_name
from whycuda.registry.known import known_systems


class _Table(Record, frozen=True, forbid_unknown_fields=True):
    source: str
    alike: tuple[str, ...]
    siblings: tuple[tuple[str, ...], ...]
    older_build_tools: tuple[str, ...]
    programs: dict[str, str]
    repositories: dict[str, str]
    unlike: dict[str, str]


_table = lazy_table("modules", _Table)


@cache
def well_known_modules() -> dict[str, str]:
    """Return each module with the requirement that brings it."""
    table = _table()
    of_systems = {name: it for known in known_systems() for name, it in known.well_known.items()}
    alike = {name.replace("-", "_"): name for name in table.alike}
    return alike | table.unlike | UNSTATED | of_systems


def well_known_packages() -> set[str]:
    siblings = (it for family in _families() for it in family)
    return set(map(requirement_name, (*well_known_modules().values(), *siblings)))


def siblings_of(name: str) -> tuple[str, ...]:
    """Return the requirements for the packages that hold the same module, this one among them."""
    return next((it for it in _families() if name in map(requirement_name, it)), ())


def requirement_for_program(name: str) -> str | None:
    """Return the requirement that brings a well-known program."""
    alike = name if name in _table().alike else None
    return _table().programs.get(name, alike)


def repository_of(module: str) -> str | None:
    """Return the address from which a module is installed, if its makers publish no package."""
    return _table().repositories.get(module.partition(".")[0])


def older_build_tools() -> tuple[str, ...]:
    """Return the requirements for the last build tools with which most old packages build."""
    return _table().older_build_tools


def _families() -> tuple[tuple[str, ...], ...]:
    return (*_table().siblings, *(it.siblings for it in known_systems()))
