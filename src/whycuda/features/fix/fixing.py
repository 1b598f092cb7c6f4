"""`fix`: repairs one finding after another, and keeps only what passes verification."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import asdict, replace

from whycuda.features.fix import verification
from whycuda.features.fix.planning import PlannedRepair, Planner
from whycuda.features.fix.verification import Fault, Observation, fault_of
from whycuda.host.processes.running import read_process
from whycuda.loaders.view import FileView
from whycuda.model.base import WhycudaError
from whycuda.model.findings import Finding
from whycuda.model.observed.target import Target
from whycuda.model.repairs import AddToUserPath, Repair, ReplacePackages
from whycuda.model.request import Request
from whycuda.model.results.fix import FixReport, RepairStep
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.observe.machine.windows_variables import saved_path
from whycuda.observe.probes.applications import rebuild_caches
from whycuda.observe.targets.opening import naming_target, open_site
from whycuda.repair.disk.changes import StepError, Tell
from whycuda.repair.engine.storage.catalogue import Scope, journals
from whycuda.repair.engine.transaction import Transaction, open_transaction
from whycuda.repair.history.scopes import scope_of
from whycuda.repair.history.undo import recover_all
from whycuda.repair.packages.downloads import Downloads
from whycuda.repair.packages.exchange import work_out_exchange
from whycuda.repair.places import root_of
from whycuda.repair.preparing import Download, as_step_error, prepare
from whycuda.repair.projects.applying import changing_project
from whycuda.repair.projects.ways import IsProject, Ways
from whycuda.repair.settings import user_path

Confirm = Callable[[Sequence[RepairStep]], bool]
"""Shows steps that have not been shown before, and says whether to make them."""


class FixResult(NamedTuple):
    snapshot: Snapshot
    """The target as it is at the end."""
    report: FixReport


def preview(request: Request, what_if: WhatIf, ignored: Collection[str] = ()) -> FixResult:
    """Return the plan for the faults that are in sight. Mending one may uncover another."""
    now = _observe(request, what_if)
    return _result(now, [candidate.step for candidate in Planner(ignored).plan(now)])


def carry_out(
    request: Request,
    what_if: WhatIf,
    confirm: Confirm,
    tell: Tell,
    ignored: Collection[str] = (),
    is_project: IsProject | None = None,
) -> FixResult:
    """Repair each finding whose cause is not `ignored`, as one transaction."""
    scope = scope_of(request)
    recover_all(tell, scope)
    earlier = journals(scope)
    now, planner = _observe(request, what_if), Planner(ignored, Ways(is_project))
    planned = [candidate.step for candidate in planner.plan(now)]
    if all(step.state == "refused" for step in planned):
        return _result(now, planned)
    with open_repair(now.snapshot.target, "fix", scope) as transaction:
        if journals(scope) != earlier:  # another repair came between the look and the lock
            now = Observation(now.request, what_if)
        return _Fixer(now, planner, transaction, confirm, tell).run()


def open_repair(target: Target, command: str, scope: Scope) -> AbstractContextManager[Transaction]:
    """Return the transaction in which a command changes a target."""
    own_folders = filter(None, [target.site_packages])
    return open_transaction(root_of(target), command, own_folders, target=scope)


def _observe(request: Request, what_if: WhatIf) -> Observation:
    """Examine the target. For a running process, examine how it would start next time."""
    if request.root is not None:
        raise WhycudaError("an image under --root is never repaired; run `whycuda fix` in it")
    request = replace(request, compiles=True)
    if (pid := request.pid) is not None:
        target = open_site(replace(request, depth="static"), FileView())[0].target
        folder = target.working_folder if os.path.isdir(target.working_folder) else None
        request = naming_target(request, target)
        request = replace(request, environ=read_process(pid).environ, working_folder=folder)
    return Observation(request, what_if)


def _result(
    now: Observation, made: list[RepairStep], mended: Iterable[Fault] = (), id: str | None = None
) -> FixResult:
    report = verification.with_failed_imports(now, {system for _, system, _ in mended})
    return FixResult(now.snapshot, FixReport(**asdict(report), repair=id, steps=tuple(made)))


class _Made(NamedTuple):
    notes: tuple[str, ...]
    request: Request
    """For the target's next start."""
    synced: str = ""


@dataclass
class _Fixer:
    now: Observation
    planner: Planner
    transaction: Transaction
    confirm: Confirm
    tell: Tell
    made: list[RepairStep] = field(default_factory=list)
    agreed: set[frozenset[str]] = field(default_factory=set)
    mended: frozenset[Fault] = frozenset()
    declined: bool = False

    def run(self) -> FixResult:
        while candidate := self._next(self.planner.plan(self.now)):
            self._attempt(candidate)
        repair_id = self.transaction.id if self.transaction.steps else None
        return _result(self.now, self.made, self.mended, repair_id)

    def _next(self, plan: list[PlannedRepair]) -> PlannedRepair | None:
        """Return the next repair that the user agrees to, and record those that are refused."""
        if self.declined:
            return None
        for refused in (candidate for candidate in plan if candidate.step.state == "refused"):
            self.planner.tried.add(refused.repair)
            self.made.append(refused.step)
        plan = [candidate for candidate in plan if candidate.step.state == "planned"]
        if plan and plan[0].effect not in self.agreed:
            unseen = [candidate.step for candidate in plan if candidate.effect not in self.agreed]
            if not self.confirm(unseen):
                self.declined = True
                self.made += unseen
                return None
            self.agreed.update(candidate.effect for candidate in plan)
        return plan[0] if plan else None

    def _attempt(self, candidate: PlannedRepair) -> None:
        """Apply one repair and verify it. If that fails, roll it back with all that followed it."""
        finding, repair, step, _ = candidate
        before, mended, kept, place = self.now, self.mended, self.transaction.steps, len(self.made)
        self.planner.tried.add(repair)
        self.tell(f"applying: {step.summary}")
        watched = {finding.system}
        if isinstance(repair, ReplacePackages):
            watched |= finding.systems | before.known_systems()
        before.try_imports(watched)
        try:
            with self._downloads_for(repair) as downloads:
                candidate = self._with_all_that_comes_along(candidate, downloads)
                notes, request, synced = self._apply(candidate, downloads)
        except StepError as error:
            notes = self._give_up(candidate, kept, error)
            self.made.append(
                replace(candidate.step, state="refused", detail=str(error), notes=notes)
            )
            return
        step = candidate.step
        self.made.append(replace(step, state="applied", notes=(*step.notes, *notes)))
        self.tell("verifying")
        if before.snapshot.probes.jobs.get(finding.system):  # sound files would not be tried again
            request = replace(request, imports=(*request.imports, finding.system, finding.subject))
        problem = self._verify(candidate, request, watched)
        if problem is None:
            self.mended |= {fault_of(finding)}
            verified, proof = self.now.proof(watched)
            verified &= not self.now.import_error(finding.system)
            self.made[place] = replace(
                self.made[place], detail="; ".join(filter(None, (proof, synced))), verified=verified
            )
            return
        self.tell(f"rolling back: {problem}")
        notes = self._give_up(candidate, kept, problem)
        self.now, self.mended = before, mended
        for index, made in enumerate(self.made[place:], place):
            if made.state == "applied":
                self.made[index] = replace(made, state="rolled-back", detail=problem, notes=())
        self.made[place] = replace(self.made[place], notes=notes)

    def _give_up(self, failed: PlannedRepair, kept: int, why: StepError | str) -> tuple[str, ...]:
        """Take a step back, and return notes on that. Another way to it may then be planned."""
        if self.planner.ways.give_up(failed.way, [failed.repair], why):
            self.planner.tried.discard(failed.repair)
        return self.transaction.take_back_to(kept)

    @contextmanager
    def _downloads_for(self, repair: Repair) -> Iterator[Downloads | None]:
        if not isinstance(repair, Download):
            yield None
            return
        with self.transaction.scratch() as scratch:
            yield Downloads(self.now.snapshot, self.now.what_if, scratch, self.tell)

    def _with_all_that_comes_along(
        self, candidate: PlannedRepair, downloads: Downloads | None
    ) -> PlannedRepair:
        """Plan again once the new dependencies are known, whose entries may have to move too."""
        repair = candidate.repair
        brings_more = isinstance(repair, ReplacePackages) and repair.with_dependencies
        if not (downloads and candidate.way.edit and brings_more):
            return candidate
        assert isinstance(repair, ReplacePackages)
        with as_step_error():
            wheels = [] if repair.conda else [repair]
            fetched = work_out_exchange(self.now.snapshot, wheels, downloads).fetched
        whole = self.planner.made_to_last(self.now, candidate, fetched)
        if whole.effect not in self.agreed and not self.confirm([whole.step]):
            self.declined = True
            raise StepError("you did not agree to the wider change")
        return whole

    def _apply(self, candidate: PlannedRepair, downloads: Downloads | None) -> _Made:
        (finding, repair, step, way), now = candidate, self.now
        if isinstance(repair, AddToUserPath):  # go on as a new terminal would start the target
            saved = saved_path(now.environ)
            change = user_path.change_for(now.snapshot, repair.folders)
            self.transaction.apply(step.summary, [change])
            request = replace(now.request, environ=user_path.in_a_new_shell(now.environ, saved))
            return _Made(user_path.notes_on(change, repair.folders), request)
        repairs = way.of([repair])
        findings = {} if downloads else dict.fromkeys(repairs, finding)
        changes, notes, _ = prepare(now.snapshot, repairs, findings, downloads)
        if downloads and not changes:
            raise StepError("what is installed is already the same as a new download")
        with changing_project(way.edit, self.transaction, now.snapshot, downloads) as sync:
            self.transaction.apply(step.summary, changes)
        return _Made(notes, now.request, sync.words)

    def _verify(self, candidate: PlannedRepair, request: Request, watched: set[str]) -> str | None:
        """Mend the faults that follow from a step, and return what is still wrong, or None."""
        finding, before, mended = candidate.finding, self.now, self.mended
        try:
            self.now = Observation(request, before.what_if)
        except WhycudaError as error:
            return f"what was repaired can no longer be examined: {error}"
        if verification.is_still_in(self.now.report, finding):
            return "the fault is still there"

        def follow_up_faults() -> list[Finding]:
            broken = verification.new_faults(before, self.now, mended)
            return verification.same_fault_in_other_form(finding, self.now) + broken

        # A library may now need a pin, or a framework new companions. They stand or fall together.
        while sequel := self._next(self.planner.plan_for(self.now, follow_up_faults())):
            self._attempt(sequel)
        if not self.now.failing() & watched and rebuild_caches(self.now.snapshot, self.now.environ):
            self.now = Observation(self.now.request, before.what_if)  # new caches are the verdict
        self.now.try_imports(watched)
        return (
            verification.why_unmended(finding, before, self.now)
            or verification.why_pin_is_idle(candidate.way.of([candidate.repair])[0], self.now)
            or verification.damage(before, self.now, mended)
        )
