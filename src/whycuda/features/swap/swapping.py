"""`swap cudnn`, from finding the target's copy to verifying the new one."""

import os
import sys
from collections.abc import Sequence

from msgspec.structs import replace

from whycuda.features.fix import verification
from whycuda.features.fix.fixing import Confirm
from whycuda.features.fix.verification import Observation
from whycuda.features.swap import archives, copies, exchange, matching
from whycuda.features.swap.copies import CudnnCopy, is_header
from whycuda.features.swap.loading import LoadErrors, load_errors
from whycuda.features.swap.slots import Slot, bundled_slots, slots_beside, slots_in_use
from whycuda.knowledge.libraries import parse_name
from whycuda.loaders.view import FileView
from whycuda.model.base import WhycudaError
from whycuda.model.request import Request
from whycuda.model.results.fix import RepairStep, SwapReport
from whycuda.model.snapshot import Snapshot
from whycuda.model.what_if import WhatIf
from whycuda.observe.installed.records import distributions_in
from whycuda.observe.loads.bundled_cuda import is_cudnn_library
from whycuda.observe.targets.opening import open_site
from whycuda.repair.disk import environment, files
from whycuda.repair.disk.changes import Change, Tell, describe_changes
from whycuda.repair.engine.holders import refuse_if_mapped
from whycuda.repair.engine.transaction import open_transaction
from whycuda.repair.history.scopes import scope_of
from whycuda.repair.history.undo import recover_all
from whycuda.repair.packages.wheels import exchange_packages
from whycuda.repair.places import root_of


def swap_cudnn(
    source: str, request: Request, what_if: WhatIf, confirm: Confirm | None, tell: Tell
) -> SwapReport:
    """Put the cuDNN in `source` in the place of the target's. With no `confirm`, only plan."""
    if not os.path.exists(source):
        raise WhycudaError(f"there is no archive or folder {source}")
    source = os.path.abspath(source)
    scope = scope_of(request)
    if confirm:
        recover_all(tell, scope)
    try:
        slots, root, before = _find_slots(request, what_if)
    except OSError as error:
        raise WhycudaError(files.describe_error(error)) from error
    slots = _changeable(slots)
    if not any(files.is_inside(slot.copy.folder, root) for slot in slots):
        root = slots[0].copy.folder
    with open_transaction(root, "swap", target=scope, recovering=bool(confirm)) as transaction:
        with transaction.scratch() as scratch:
            tree = _unpacked(source, scratch, slots, tell)
            slot, new, notes = matching.choose(source, tree, slots)
            changes = exchange.exchange(slot.copy, new, slot.asked_for)
            if not changes:
                return SwapReport()
            if as_wheel := _as_wheel(slot.copy, scratch, root, before):
                changes = as_wheel
            elif before:
                notes += _notes_on_owners(slot.copy, before.snapshot)
            step = RepairStep(
                summary=_summary(slot.copy, new),
                changes=tuple(describe_changes(changes)),
                notes=(*notes, *exchange.notes_on(slot.copy, new)),
            )
            refuse_if_mapped(list(map(_with_real_folder, slot.copy.libraries.values())))
            if not (confirm and confirm([step])):
                return SwapReport(steps=(step,))
            errors_before = LoadErrors() if before else load_errors(slot)
            if before:
                before.try_imports(before.known_systems())
            transaction.apply(step.summary, changes)
        tell("verifying")
        if before:
            step = _verified_in_target(step, before, Observation(request, what_if))
        else:
            step = _verified_alone(step, errors_before, load_errors(slot))
        if step.state == "rolled-back":
            transaction.take_back_to(0)
    return SwapReport(repair=transaction.id if transaction.steps else None, steps=(step,))


def _find_slots(request: Request, what_if: WhatIf) -> tuple[list[Slot], str, Observation | None]:
    """Return the slots, the folder to lock, and the target's state if it can be examined."""
    if request.applications:
        target = open_site(request, FileView())[0].target
        if bundled := bundled_slots(target):
            return bundled, root_of(target), None
    program = os.path.abspath(request.program or "")
    # Windows looks beside a program first. On Linux, nothing else is known of its search.
    is_beside = sys.platform != "win32" or copies.majors_in(os.path.dirname(program))
    if is_cudnn_library(program) or (program.lower().endswith((".exe", ".dll")) and is_beside):
        if not os.path.lexists(program):
            raise WhycudaError(f"there is no file {program}")
        return slots_beside(program), os.path.dirname(program), None
    before = Observation(request, what_if)
    return slots_in_use(before.snapshot), root_of(before.snapshot.target), before


def _changeable(slots: Sequence[Slot]) -> list[Slot]:
    """Return the slots that this user may change, or raise before a gigabyte is unpacked."""
    changeable, refusals = [], []
    for slot in slots:
        try:
            _refuse_if_not_ours(slot.copy)
            changeable.append(slot)
        except WhycudaError as refusal:
            refusals.append(refusal)
    if not changeable:
        raise refusals[0]
    return changeable


def _refuse_if_not_ours(copy: CudnnCopy) -> None:
    environment.refuse_system_folder(copy.folder)
    paths = (*copy.headers.values(), *copy.import_libraries.values())
    for folder in (copy.folder, *sorted(set(map(os.path.dirname, paths)))):
        if not environment.is_writable(folder):
            how = "from an elevated prompt" if sys.platform == "win32" else "as its owner or root"
            raise WhycudaError(f"{folder} is read-only for this user; run this command {how}")


def _unpacked(source: str, scratch: str, slots: Sequence[Slot], tell: Tell) -> str:
    if os.path.isdir(source):
        return source
    if is_cudnn_library(source):
        raise WhycudaError(f"{source} is one file of cuDNN; give --with its folder, or the archive")
    links_statically = any(slot.copy.import_libraries for slot in slots)

    def is_wanted(name: str) -> bool:
        is_linked = links_statically and copies.is_import_library(name)
        return source.endswith(".whl") or is_cudnn_library(name) or is_header(name) or is_linked

    tell(f"unpacking {source}")
    archives.unpack(source, scratch, is_wanted)
    return scratch


def _as_wheel(old: CudnnCopy, scratch: str, root: str, before: Observation | None) -> list[Change]:
    """Return the changes for a wheel that replaces a release of itself, metadata included."""
    site = before and before.snapshot.target.site_packages
    unpacked = distributions_in(FileView(), scratch)
    if not site or len(unpacked) != 1:
        return []
    owners = (each for each in distributions_in(FileView(), site) if each.name == unpacked[0].name)
    owned = {_with_real_folder(path) for owner in owners for path in owner.files}
    is_its_folder = os.path.realpath(old.folder) in map(os.path.dirname, owned)
    if not (is_its_folder and owned.issuperset(map(_with_real_folder, old.libraries.values()))):
        return []
    return exchange_packages(site, root, (), unpacked)


def _notes_on_owners(old: CudnnCopy, snapshot: Snapshot) -> tuple[str, ...]:
    described = filter(None, map(snapshot.libraries.get, old.libraries.values()))
    owners = {f"{owner.name} {owner.version}" for file in described for owner in file.owners}
    warning = "installing that again would revert the swap"
    return tuple(f"these files belong to {owner}; {warning}" for owner in sorted(owners))


def _with_real_folder(path: str) -> str:
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _summary(old: CudnnCopy, new: CudnnCopy) -> str:
    if not old.libraries:
        return f"add {new.title} to {old.folder}"
    return f"replace {old.title} with {new.title} in {old.folder}"


def _verified_in_target(step: RepairStep, before: Observation, after: Observation) -> RepairStep:
    after.try_imports(before.known_systems())
    if problem := verification.damage(before, after):
        return replace(step, state="rolled-back", detail=problem)
    verified, proof = after.proof(after.systems_that_load("cudnn"))
    for fault in after.faults():
        if parse_name(fault.subject).family == "cudnn":
            verified, proof = False, f"nothing else broke; {fault.summary} (see `whycuda check`)"
    return replace(step, state="applied", detail=proof, verified=verified)


def _verified_alone(step: RepairStep, before: LoadErrors, after: LoadErrors) -> RepairStep:
    """Return the step as applied, or as rolled back if a cuDNN that loaded no longer does."""
    if after.main and not before.main:
        return replace(step, state="rolled-back", detail=f"it does not load: {after.main}")
    if after.parts and not before.parts:
        return replace(step, state="rolled-back", detail=f"a part does not load: {after.parts}")
    error = after.main or after.parts
    proof = f"only the files were checked; {error}" if error else "it loads and answers a call"
    return replace(step, state="applied", detail=proof, verified=not error)
