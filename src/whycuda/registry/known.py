"""The systems that this whycuda knows, and what is wrong with those that it could not take."""

import fnmatch
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import msgspec

from whycuda.host.text import decode
from whycuda.model.findings import MACHINE, Unchecked
from whycuda.model.observed.toolchain import NVCC
from whycuda.registry.declarations import Application, FileOption, SystemDeclaration, VariableRole
from whycuda.registry.own_tables import read_own_table
from whycuda.registry.sources import DECLARATION, Source, find_sources

Table = TypeVar("Table")

_CORE_IDS = (MACHINE, NVCC, "program")
_problems: list[Unchecked] = []


class KnownSystem(SystemDeclaration, frozen=True, kw_only=True):
    source: Source

    @property
    def plug_in(self) -> str | None:
        return self.source.name if self.source.kind == "plug-in" else None

    @property
    def job(self) -> str | None:
        """The path of the script with its GPU jobs, if it has one that may be run."""
        path = os.path.join(self.source.folder, "job.py")
        return path if self.source.package and os.path.isfile(path) else None

    def files(self, pattern: str) -> list[str]:
        """Return the names in its folder that match."""
        return sorted(fnmatch.filter(os.listdir(self.source.folder), pattern))

    def read(
        self, name: str, shape: type[Table], check: Callable[[Table], None] | None = None
    ) -> Table | None:
        """Return one of its TOML files, or None if that is faulty and is now among the `problems`.

        `check` raises ValueError. For the built-in systems it is left to the tests.
        """
        with _noting_faults(self.source, name):
            table = _read(self.source, name, shape)
            if check and self.source.kind != "built-in":
                check(table)
            return table
        return None


@cache
def known_systems() -> tuple[KnownSystem, ...]:
    """Return every system, in the order of the report. Of two with one id, the first is taken."""
    systems = []
    owners = dict.fromkeys(_CORE_IDS, "whycuda")
    for source in find_sources(_problems):
        with _noting_faults(source, DECLARATION):
            declared = _read(source, DECLARATION, SystemDeclaration)
            if source.kind != "built-in":
                declared.check_terms()
                for switch in declared.switches:
                    switch.check_expressions()
            ids = (declared.id, *declared.forks)
            for id in filter(owners.get, ids):
                raise ValueError(f"the id `{id}` is taken by {owners[id]}")
            for name in declared.file_options if source.kind != "built-in" else ():
                if not name.startswith(f"{declared.id}-"):
                    raise ValueError(f"the option `{name}` does not start with `{declared.id}-`")
            owners |= dict.fromkeys(ids, source.title)
            systems.append(KnownSystem(**msgspec.structs.asdict(declared), source=source))
            if not source.package and systems[-1].files("*.py"):
                why = "no Python is run from a site's folder; install it as a plug-in"
                _problems.append(Unchecked(f"the code of {source.title}", why))
    return tuple(sorted(systems, key=lambda system: (system.order, system.id)))


@cache
def _by_id() -> dict[str | None, KnownSystem]:
    return {id: system for system in known_systems() for id in (system.id, *system.forks)}


def known_system(id: str | None) -> KnownSystem | None:
    """Return what is declared for the id of a system in a snapshot."""
    return _by_id().get(id)


def declared_options() -> dict[str, FileOption]:
    """Return the options that systems add to the command line, by name."""
    return {name: option for it in known_systems() for name, option in it.file_options.items()}


def applications() -> dict[str, Application]:
    """Return, by id, what each system that is a kind of target declares of that."""
    return {it.id: it.application for it in known_systems() if it.application}


def declared_modules() -> set[str]:
    """Return every name under which a system, or a fork of one, is imported."""
    return {name for it in known_systems() for name in (*it.modules, *it.forks)}


def framework_modules(*, always_on_gpu: bool = False) -> set[str]:
    """Return the names under which the systems that need no other system are imported."""
    known = (it for it in known_systems() if it.modules and it.role != "companion")
    return {it.modules[0] for it in known if not (always_on_gpu and it.often_on_cpu)}


def variables_for(role: VariableRole, id: str | None = None) -> list[str]:
    """Return the variables that are declared for a role, by any system or by the one with `id`."""
    known = (it for it in known_systems() if id in (None, it.id))
    return [name for it in known for name, own in it.variable_roles.items() if own == role]


def problems() -> tuple[Unchecked, ...]:
    """Return the faults in the declarations, and in the other files that were read so far."""
    known_systems()
    return tuple(dict.fromkeys(_problems))


def _read(source: Source, name: str, shape: type[Table]) -> Table:
    path = os.path.join(source.folder, name)
    if source.kind == "built-in":
        return read_own_table(path, shape)
    with open(path, "rb") as file:
        return msgspec.toml.decode(decode(file.read()), type=shape)


@contextmanager
def _noting_faults(source: Source, name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        why = getattr(error, "strerror", None) or error
        what = source.folder if source.kind == "built-in" else source.title
        _problems.append(Unchecked(what, f"its {name} was passed over: {why}"))
