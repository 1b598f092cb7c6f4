"""Puts a process's real loads among its systems' loads, for the library rules to judge.

The loader's model plays them in their real order, in one process. So it knows the route to each
file and the copies that lost, and that a library which another framework brought is loaded already.
"""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.loaders.glibc.process import GlibcProcess
from whycuda.model.observed.libraries import Load
from whycuda.model.observed.probes import LoadOutcome, SystemProbe
from whycuda.model.systems import System
from whycuda.model.trace import Trace, TracedProcess
from whycuda.observe.imports.package_graph import PackageGraph
from whycuda.observe.loads.site import Site
from whycuda.observe.trace.examining.openings import (
    Opening,
    culprit_among,
    may_be_of_libraries,
    openings_of,
)


class _Played(NamedTuple):
    opening: Opening
    load: Load
    """With the result that the model gives it."""


class _Step(NamedTuple):
    load: Load
    outcome: LoadOutcome | None = None
    """What the process saw."""
    scripted_at: int | None = None
    """Its place in the system's own script, if it is from there."""


class RealLoads:
    def __init__(self, site: Site, process: TracedProcess, trace: Trace) -> None:
        self._site, self._process = site, process
        self._openings = openings_of(process)
        self._culprit = culprit_among(self._openings, process, trace)
        self._in_doubt = bool(self._culprit) or may_be_of_libraries(self._openings, process, trace)
        if not self._in_doubt and isinstance(site.interpreter, GlibcProcess):
            loaded = (it for it in self._openings if not it.first.failed)
            site.interpreter.take_as_bound(path for it in loaded for path in it.paths)
        self._played = list(self._play()) if self._openings else []
        self._steps: dict[str, list[_Step]] = {}

    def is_worth_replaying(self, system: System) -> bool:
        """Whether a replay could tell more than the loader's log. On Windows there is none."""
        return not self._played or (self._in_doubt and system.role != "unknown")

    def owner_of_culprit(self, systems: Sequence[System]) -> System | None:
        """Return the system that made the fatal load: one of these, or else a new one."""
        if not (self._culprit and self._played):
            return None
        if self._site.target.kind != "python":
            return next(iter(systems), None)
        frames = self._process.errors[-1].frames if self._process.errors else self._process.stack
        files = [self._culprit.name, self._culprit.first.asked_by or ""]
        graph = PackageGraph(self._site)
        for file in (*files, *(frame.file for frame in reversed(frames))):
            if system := next((it for it in systems if holds(it, file)), None):
                return system
            if name := graph.owner_of(file):
                return next((it for it in systems if it.package == name), self._new(name, file))
        title = os.path.basename(frames[-1].file if frames else self._culprit.name)
        return System(id=title, title=title, role="unknown", needs_gpu=False)

    def given_to(self, system: System, *, has_culprit: bool) -> System:
        """Return the system with its real loads, then those of its script that may yet matter."""
        own = [it for it in self._played if self._is_made_by(system, it.opening, has_culprit)]
        if not own:
            return system
        steps = [self._lender(it) for it in self._played if self._lends(it, own)]
        steps += (self._real_step(it, system) for it in own)
        # The script of an unknown package is only a guess at these.
        script = list(enumerate(system.loads)) if system.role != "unknown" else []
        kept = (_Step(load, scripted_at=at) for at, load in script if self._matters(load, system))
        steps = sorted(
            [*steps, *kept], key=lambda it: it.load.names != (self._site.target.executable,)
        )
        self._steps[system.id] = steps
        return replace(system, loads=tuple(step.load for step in steps))

    def probe_of(self, system: System, replayed: SystemProbe) -> SystemProbe:
        """Return the outcomes of the loads from `given_to`: the real ones, and the replayed."""
        if system.id not in self._steps:
            return replayed
        outcomes: list[LoadOutcome] = []
        for step in self._steps[system.id]:
            at, count = step.scripted_at, len(replayed.loads)
            outcome = replayed.loads[at] if at is not None and at < count else step.outcome
            if not outcome:  # the replay did not come so far, or the process crashed here
                death = replayed.death if at == count else None
                return replace(replayed, loads=tuple(outcomes), death=death)
            outcomes.append(outcome)
        return replace(
            replayed, loads=tuple(outcomes), death=replayed.death if replayed.calls else None
        )

    def _play(self) -> Iterable[_Played]:
        process = self._site.interpreter.fork()
        if not isinstance(process, GlibcProcess):
            return
        for opening in self._openings:
            asker = opening.first.asked_by or ""
            is_python = os.path.basename(asker).startswith("_ctypes.")  # no part of any chain
            caller = None if is_python or asker == self._process.executable else asker
            wish = Load(names=(opening.name,), caller=caller)
            if opening is self._culprit:
                yield _Played(opening, process.open(wish))
            elif not opening.first.failed:  # the log does not tell its scope, so it gets the widest
                yield _Played(opening, process.open(replace(wish, global_scope=True), binds=False))

    def _new(self, package: str, file: str) -> System:
        found = self._site.package(package)
        inside = os.path.relpath(file, found.location).split(os.sep)[0] if found else ""
        module = inside.partition(".")[0]
        return System(
            id=package,
            title=package,
            role="unknown",
            version=found.version if found else None,
            package=package,
            folder=self._site.folder_of(module),
            modules=(module,),
            needs_gpu=False,
        )

    def _is_made_by(self, system: System, opening: Opening, has_culprit: bool) -> bool:
        if opening is self._culprit:
            return has_culprit
        is_its_file = holds(system, opening.name) or holds(system, opening.first.asked_by)
        return is_its_file or any(_is_same(opening, it) for it in system.loads)

    def _lends(self, played: _Played, own: Sequence[_Played]) -> bool:
        """Whether another's load brought a file which then served one of the system's own."""
        if any(played is it for it in own):
            return False
        chosen = (found.chosen for it in own for found in it.load.resolutions)
        served = {it.path for it in chosen if it and it.route.kind == "loaded"}
        served.update(gap.provider or "" for it in own for gap in it.load.shortfalls)
        return any(found.path in served for found in played.load.resolutions)

    def _lender(self, played: _Played) -> _Step:
        return _Step(replace(played.load, need="attempt"), played.opening.outcome(self._process))

    def _real_step(self, played: _Played, system: System) -> _Step:
        opening, load = played
        if opening is self._culprit:
            has_crashed = self._process.crashed_in in opening.paths
            return _Step(load, None if has_crashed else opening.outcome(self._process))
        if scripted := next((it for it in system.loads if _is_same(opening, it)), None):
            load = replace(load, need=scripted.need, stage=scripted.stage, purpose=scripted.purpose)
        return _Step(load, opening.outcome(self._process))

    def _matters(self, load: Load, system: System) -> bool:
        """Whether a scripted load is still to come, or failed in a way that only it can judge."""
        if any(_is_same(it.opening, load) for it in self._played):
            return False
        is_imported = any(
            it.succeeded for it in self._process.imports if it.module in system.modules
        )
        was_tried = any(_is_same(opening, load) for opening in self._openings)
        return was_tried or load.stage == "use" or not is_imported


def holds(system: System, path: str | None) -> bool:
    """Whether a file is in a system's folder."""
    start = os.path.normcase(os.path.join(system.folder or "", ""))
    return bool(system.folder and path and os.path.normcase(path).startswith(start))


def _is_same(opening: Opening, load: Load) -> bool:
    return opening.name in map(os.path.normpath, load.names)
