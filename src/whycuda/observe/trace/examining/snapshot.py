"""Takes the snapshot of a process that has ended, from its trace and from the machine."""

from msgspec.structs import replace

from whycuda.loaders.timeout_view import TimeoutView
from whycuda.model.observed.probes import SystemProbe
from whycuda.model.request import Request
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.trace import Trace, TracedProcess
from whycuda.observe.imports.doubts import Doubts
from whycuda.observe.machine.stalled_folders import stalled_as_unchecked, without_stalled_folders
from whycuda.observe.probes.run import Probing
from whycuda.observe.snapshot import describe, systems_in
from whycuda.observe.targets.opening import limits_of, open_site
from whycuda.observe.trace.examining.real_imports import real_jobs
from whycuda.observe.trace.examining.real_loads import RealLoads, holds
from whycuda.registry.system_names import is_named


def take_traced_snapshot(
    request: Request, process: TracedProcess, trace: Trace
) -> tuple[Snapshot, list[str]]:
    """Return the snapshot, and the ids of the systems that the process used.

    Only those are probed, for what the process did not come to, and only if a library can be behind
    the failure. Nothing is imported again.
    """
    view = TimeoutView()
    request = without_stalled_folders(request, view)
    site, unchecked = open_site(request, view)
    with Probing(site.target, site.environ, limits_of(request)) as probing:
        real, systems, used = RealLoads(site, process, trace), list[System](), list[str]()
        for system in systems_in(request, site, unchecked):
            systems.append(system)
            if site.target.kind != "python" or _is_used(system, request, process):
                used.append(system.id)
                if real.is_worth_replaying(system):
                    probing.replay(system)
        probing.expect_no_more()
        if owner := real.owner_of_culprit(systems):
            systems += [owner] if owner not in systems else []
            used += [owner.id] if owner.id not in used else []
        systems = [
            real.given_to(it, has_culprit=it is owner) if it.id in used else it for it in systems
        ]
        snapshot = describe(request, site, systems, unchecked)
        doubts = Doubts(site, snapshot, request)
        probes, unprobed = probing.finish((), request.named, ())
    outcomes = {
        it.id: real.probe_of(it, probes.systems.get(it.id, SystemProbe()))
        for it in systems
        if it.id in used
    }
    jobs = real_jobs(doubts.importable, process, trace)
    snapshot = doubts.with_culprits(replace(probes, systems=outcomes, jobs=jobs))
    imported = {it.file for it in process.imports}
    shadowing = {
        path: id
        for path, id in snapshot.shadowing_files.items()
        if not imported or not imported.isdisjoint((path, f"{path}/__init__.py"))
    }
    unchecked = [*stalled_as_unchecked(view), *snapshot.unchecked, *unprobed]
    snapshot = replace(snapshot, shadowing_files=shadowing, unchecked=tuple(unchecked))
    return snapshot, [it.id for it in snapshot.systems if it.id in (*used, *jobs)]


def _is_used(system: System, request: Request, process: TracedProcess) -> bool:
    return is_named(system, request.named) or any(holds(system, it.path) for it in process.loads)
