"""Finds what a repair has broken among the things that the user's command does not use."""

from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from whycuda.features.fix import verification
from whycuda.features.fix.verification import Observation
from whycuda.model import repairs as kinds
from whycuda.model.base import WhycudaError
from whycuda.model.findings import Finding
from whycuda.model.pins.restart import LOADER_LISTS
from whycuda.model.repairs import Repair
from whycuda.model.request import Request
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf

_SEARCH_VARIABLES = (*LOADER_LISTS, "PYTHONPATH", "PYTHONNOUSERSITE", "PYTHONUSERBASE")


class SideEffects:
    """Guards the other systems. Make it before the repairs, which `steps` has with their faults."""

    def __init__(
        self,
        request: Request,
        what_if: WhatIf,
        snapshot: Snapshot,
        steps: Sequence[tuple[Finding, Sequence[Repair]]],
    ) -> None:
        repairs = [repair for _, some in steps for repair in some]
        replaces = any(isinstance(repair, kinds.ReplacePackages) for repair in repairs)
        searches = any(map(_changes_every_search, repairs))
        mended = {finding.system for finding, _ in steps}
        self._watched = [
            system
            for system in snapshot.systems
            if system.id not in mended and system.modules and system.role != "unknown"
            if replaces or (searches and system.role == "framework")
        ]
        request = replace(request, named=())  # all that the process imported, not only systems
        self._before = Observation(request, what_if) if self._watched or replaces else None

    def damage(
        self, imported: Collection[str], at_risk: Collection[str], take_back: Callable[[], object]
    ) -> str | None:
        """Return what no longer works, or None. The `imported` modules are known to work.

        Imports are slow, and nearly all pass. So only one that fails is also tried as it was
        before, for which the repairs are taken back.
        """
        watched = {system.id for system in self._watched if system.modules[0] not in imported}
        modules = [module for module in at_risk if module not in imported]
        if not (self._before and (watched or modules)):
            return None
        try:
            after = Observation(self._before.request, self._before.what_if)
        except WhycudaError as error:
            return f"what was repaired can no longer be examined: {error}"
        after.try_imports(watched, modules)
        if failing := [name for name in after.imports if after.import_error(name)]:
            take_back()
            self._before.try_imports(failing, [name for name in failing if name in modules])
        return verification.damage(self._before, after, among=watched)


def _changes_every_search(repair: Repair) -> bool:
    """Whether a repair can change which module or library any other import finds."""
    if isinstance(repair, kinds.PinVariables):
        return any(name in _SEARCH_VARIABLES for name in repair.names)
    return isinstance(repair, kinds.SkipOnImportPath)
