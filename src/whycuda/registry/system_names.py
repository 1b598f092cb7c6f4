"""The names by which people ask about a system."""

from collections.abc import Sequence

from msgspec.structs import replace

from whycuda.model.base import WhycudaError
from whycuda.model.findings import Unchecked
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.registry.known import known_system

_ABSENT = "it is not installed, or has no CUDA code"


def _plain(name: str) -> str:
    return name.lower().replace("_", "-").replace(" ", "-")


def is_named(system: System, named: Sequence[str]) -> bool:
    """Whether one of the names is the system's id, title, package, module or declared alias."""
    aliases = known.aliases if (known := known_system(system.id)) else ()
    names = (system.id, system.title, system.package or "", *system.modules, *aliases)
    return not set(map(_plain, names)).isdisjoint(map(_plain, named))


def refuse_unknown_names(named: Sequence[str], *snapshots: Snapshot) -> None:
    """Raise WhycudaError for a name that fits no system of any of the snapshots."""
    systems = [system for snapshot in snapshots for system in snapshot.systems]
    for name in named:
        if not any(is_named(system, [name]) for system in systems):
            present = ", ".join(dict.fromkeys(system.id for system in systems))
            hint = "if it is in another environment, name that with --python"
            hint = f"it has: {present}" if present else hint
            target = snapshots[-1].target.executable
            raise WhycudaError(f"{target} has nothing named {name!r} that uses CUDA; {hint}")


def only_named(snapshot: Snapshot, named: Sequence[str], may_be_absent: bool = False) -> Snapshot:
    """Return the snapshot with only the named systems, their frameworks and their companions."""
    if not may_be_absent:
        refuse_unknown_names(named, snapshot)
    absent = (name for name in named if not any(is_named(it, [name]) for it in snapshot.systems))
    unchecked = (*snapshot.unchecked, *(Unchecked(name, _ABSENT) for name in absent))
    chosen = [system for system in snapshot.systems if is_named(system, named)]
    ids = {system.id for system in chosen}
    kept = ids | {system.framework for system in chosen}
    systems = (
        system for system in snapshot.systems if system.id in kept or system.framework in ids
    )
    return replace(snapshot, systems=tuple(systems), unchecked=unchecked)
