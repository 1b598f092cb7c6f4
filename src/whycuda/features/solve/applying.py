"""Makes the repairs that experiments have proven, and keeps them only if the command then works."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.experiment.staging.stager import Stager
from whycuda.features.fix.fixing import Confirm, open_repair
from whycuda.features.fix.planning import plan_step
from whycuda.features.solve.side_effects import SideEffects
from whycuda.loaders.view import FileView
from whycuda.model import repairs as kinds
from whycuda.model.base import WhycudaError
from whycuda.model.findings import Finding
from whycuda.model.repairs import Repair
from whycuda.model.request import Request
from whycuda.model.results.fix import RepairStep
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.observe.snapshot import take_snapshot
from whycuda.observe.targets.opening import naming_target, surroundings
from whycuda.repair.disk.changes import StepError, Tell
from whycuda.repair.engine.transaction import Transaction
from whycuda.repair.history.scopes import scope_of_target
from whycuda.repair.history.undo import recover_all
from whycuda.repair.packages.dependencies import Packages
from whycuda.repair.packages.downloads import Downloads, NotDownloaded
from whycuda.repair.packages.exchange import work_out_exchange
from whycuda.repair.packages.replacing import linked_into
from whycuda.repair.preparing import of_kind, prepare, without_skipped_folders
from whycuda.repair.projects.applying import changing_project
from whycuda.repair.projects.editing import ProjectEdit
from whycuda.repair.projects.planning import Way
from whycuda.repair.projects.ways import IsProject, Ways
from whycuda.repair.steps import for_this_start, refuse_if_unchangeable, with_variables

_PACKAGES = kinds.ReplacePackages | kinds.InstallAside
_PINS_AT_IMPORT = kinds.PinLibraries | kinds.InstallPrivately | kinds.ImportFirst


class ProvenRepair(NamedTuple):
    finding: Finding
    summary: str
    repairs: tuple[Repair, ...]


class Verification(NamedTuple):
    """The outcome of running the user's command on the repaired target."""

    passed: bool
    words: str
    """What was run, or how it failed."""
    is_whole: bool
    """False where only the reduced imports could be run."""
    imported: frozenset[str] = frozenset()
    """The modules that it imported, which need not be tried again."""


class Applied(NamedTuple):
    id: str | None
    """For `whycuda undo`, if anything was changed."""
    steps: tuple[RepairStep, ...]


def apply_repairs(
    request: Request,
    what_if: WhatIf,
    stager: Stager,
    steps: Sequence[ProvenRepair],
    verify: Callable[[], Verification],
    confirm: Confirm | None,
    tell: Tell,
    is_project: IsProject | None = None,
) -> Applied:
    """Make all the steps as one repair, or none. With no `confirm`, only plan them.

    `request` has the variables and limits of the process that failed.
    """
    given, target = surroundings(request)[0], stager.snapshot.target
    snapshot = with_variables(stager.snapshot, given)
    steps = [
        step._replace(repairs=tuple(for_this_start(snapshot, it, given) for it in step.repairs))
        for step in steps
    ]
    if (plan := _plan(snapshot, steps)) and plan[0].state == "refused":
        return Applied(None, plan)
    request = request if target.is_application else naming_target(request, target)
    request, ways = replace(request, depth="static"), Ways(is_project if confirm else None)
    repairs = [repair for step in steps for repair in step.repairs]
    systems = filter(None, (snapshot.system(step.finding.system) for step in steps))
    modules, fetched = next((it.modules for it in systems), ()), _new_wheels(stager, repairs)
    failed: tuple[RepairStep, ...] = ()
    while True:  # where a project refuses one way to make the change last, the next is offered
        way = ways.best(snapshot, given, repairs, modules, fetched)
        due = [step._replace(repairs=way.of(step.repairs)) for step in steps]
        plan = _with_way(_plan(snapshot, [it for it in due if it.repairs]), way)
        if not (plan and plan[0].state == "planned" and confirm and confirm(plan)):
            return Applied(None, (*failed, *plan))
        recover_all(tell, scope := scope_of_target(target))
        with open_repair(target, "solve", scope) as transaction:
            maker = _Maker(transaction, request, snapshot, due, stager.downloads, way.edit)
            made, problem = _make_and_verify(maker, what_if, plan, verify, tell)
        if problem is None:
            return Applied(transaction.id, (*failed, *made))
        failed += made
        if not ways.give_up(way, repairs, problem):
            return Applied(None, failed)
        tell(f"not done: {problem}")


def _make_and_verify(
    maker: "_Maker",
    what_if: WhatIf,
    plan: Sequence[RepairStep],
    verify: Callable[[], Verification],
    tell: Tell,
) -> tuple[tuple[RepairStep, ...], StepError | str | None]:
    """Return the steps as they went, and why they were taken back if they were."""
    made_for = [(step.finding, step.repairs) for step in maker.steps]
    side_effects = SideEffects(maker.request, what_if, maker.snapshot, made_for)
    try:
        tell("applying")
        notes, at_risk, synced = maker.make()
        tell("verifying")
        verdict = verify()
        problem: str | None = verdict.words
        if verdict.passed:
            problem = side_effects.damage(verdict.imported, at_risk, maker.unmake)
        if problem is None and not maker.transaction.steps:  # taken back, to compare with before
            maker.make()
    except StepError as error:
        return _all_with(plan, maker.unmake(), state="refused", detail=str(error)), error
    if problem is not None:
        tell(f"rolling back: {problem}")
        return _all_with(plan, maker.unmake(), state="rolled-back", detail=problem), problem
    detail, notes = "; ".join(filter(None, (verdict.words, synced))), (*plan[-1].notes, *notes)
    return _all_with(plan, notes, state="applied", detail=detail, verified=verdict.is_whole), None


def _new_wheels(stager: Stager, repairs: Sequence[Repair]) -> Packages:
    """Return the wheels that the repairs bring, which the trials have fetched."""
    of_wheels = [it for it in of_kind(kinds.ReplacePackages, repairs) if not it.conda]
    if not (of_wheels and stager.snapshot.target.made_from):
        return {}
    with suppress(StepError, NotDownloaded), stager.downloads.only_kept():
        return work_out_exchange(
            stager.snapshot, of_wheels, stager.downloads, by_experiment=True
        ).fetched
    return {}


def _with_way(plan: tuple[RepairStep, ...], way: Way) -> tuple[RepairStep, ...]:
    return (*plan[:-1], *map(way.shown_in, plan[-1:]))


def _all_with(
    plan: Sequence[RepairStep], notes: tuple[str, ...], **fields: object
) -> tuple[RepairStep, ...]:
    """Return the steps with these fields. The notes take the place of the last one's."""
    *others, last = (replace(step, **fields) for step in plan)
    return *others, replace(last, notes=notes)


def _plan(snapshot: Snapshot, steps: Sequence[ProvenRepair]) -> tuple[RepairStep, ...]:
    """Return the steps, all planned or all refused: only together can they be verified."""
    plan = [
        plan_step(snapshot, it.finding, it.summary, it.repairs, partial(_rehearse, snapshot, it))
        for it in steps
    ]
    if all(step.state == "planned" for step in plan):
        return tuple(plan)
    why = "it was tested only together with a step that whycuda cannot make"
    return tuple(replace(step, state="refused", detail=step.detail or why) for step in plan)


def _rehearse(snapshot: Snapshot, step: ProvenRepair) -> None:
    if not step.repairs:
        raise StepError("only you can make this change")
    for repair in step.repairs:
        if isinstance(repair, kinds.AddToUserPath):
            raise StepError("only a new terminal gets your new PATH; `whycuda fix` changes it")
        refuse_if_unchangeable(snapshot, repair)
    prepare(snapshot, step.repairs)


@dataclass
class _Maker:
    transaction: Transaction
    request: Request
    snapshot: Snapshot
    steps: Sequence[ProvenRepair]
    downloads: Downloads
    edit: ProjectEdit | None

    def make(self) -> tuple[tuple[str, ...], tuple[str, ...], str]:
        """Return the notes, the modules whose requirements are broken, and how a sync went."""
        findings = {repair: step.finding for step in self.steps for repair in step.repairs}
        snapshot = without_skipped_folders(self.snapshot, list(findings))
        unnamed = [step.summary for step in self.steps]
        notes: tuple[str, ...] = ()
        modules_at_risk: tuple[str, ...] = ()
        synced = ""
        for repairs in _in_stages(list(findings)):
            if self.transaction.steps and isinstance(repairs[0], _PINS_AT_IMPORT):
                snapshot = self._snapshot_now()
            prepared = prepare(snapshot, repairs, findings, self.downloads, by_experiment=True)
            own = {step.summary for step in self.steps if set(step.repairs) & set(repairs)}
            summary = "; ".join(it for it in unnamed if it in own) or "pin what goes with that"
            unnamed = [it for it in unnamed if it not in own]
            edit = self.edit if isinstance(repairs[0], _PACKAGES) else None
            with (
                changing_project(edit, self.transaction, snapshot, self.downloads) as sync,
                self.transaction.scratch() as scratch,
            ):
                self.transaction.apply(summary, linked_into(scratch, prepared.changes))
            synced += sync.words
            notes += prepared.notes
            modules_at_risk += prepared.modules_at_risk
        return notes, modules_at_risk, synced

    def unmake(self) -> tuple[str, ...]:
        return self.transaction.take_back_to(0)

    def _snapshot_now(self) -> Snapshot:
        try:
            return take_snapshot(self.request, FileView())
        except WhycudaError as error:
            raise StepError(f"what was repaired can no longer be examined: {error}") from None


def _in_stages(repairs: Sequence[Repair]) -> Iterator[list[Repair]]:
    """Yield the repairs in groups, so that each pin records what the earlier groups have made."""
    first = [repair for repair in repairs if isinstance(repair, _PACKAGES)]
    last = [repair for repair in repairs if isinstance(repair, _PINS_AT_IMPORT)]
    between = [repair for repair in repairs if not isinstance(repair, _PACKAGES | _PINS_AT_IMPORT)]
    yield from filter(None, (list[Repair](first), between, list[Repair](last)))
