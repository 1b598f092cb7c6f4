"""Takes back finished repairs, recovers from interrupted ones, and drops backups."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from whycuda.model.base import WhycudaError
from whycuda.model.results.fix import PastRepair
from whycuda.repair.disk.changes import Tell
from whycuda.repair.disk.environment import is_writable
from whycuda.repair.engine import user_variables
from whycuda.repair.engine.holders import describe_failure, refuse_if_mapped
from whycuda.repair.engine.locks import BusyError, locked
from whycuda.repair.engine.storage import catalogue, journal, migration, steps
from whycuda.repair.engine.storage.catalogue import EVERYTHING, Scope
from whycuda.repair.engine.storage.journal import Journal
from whycuda.repair.engine.undoing import reversal
from whycuda.repair.engine.undoing.plan import UndoPlan, plan_undo
from whycuda.repair.history import listing


def recover_all(tell: Tell, scope: Scope = EVERYTHING) -> None:
    """Roll back the scope's interrupted repairs, say what became of each, and migrate old ones."""
    for found in reversed(catalogue.journals(scope)):
        is_old = migration.is_outdated(found)
        if found.phase not in journal.UNFINISHED and not is_old:
            continue
        try:
            with locked(found.root, patience=0):
                if catalogue.refreshed(found) != found:
                    continue  # its holder has moved it on
                if damage := steps.damage_in(found):
                    tell(listing.describe_damage(found, damage))
                elif is_old:
                    migration.bring_up_to_date(found)
                elif steps.is_in_reach(found) and (notes := reversal.recover(found)) is not None:
                    tell(f"rolled back the interrupted repair {found.id} of {found.root}")
                    for note in notes:
                        tell(f"  note: {note}")
        except BusyError:
            continue
        except WhycudaError as error:
            tell(str(error))


def undo(
    repair_id: str | None,
    tell: Tell,
    scope: Scope = EVERYTHING,
    *,
    dry_run: bool = False,
    partly: bool = False,
) -> PastRepair:
    """Take back the named repair, or else the scope's interrupted one, or else its last."""
    tell = functools.cache(tell)  # each line once: a damaged journal is met before and after
    chosen = find(repair_id, scope) if repair_id is not None else _last(scope, tell)
    own = Scope(chosen.root, chosen.header.target_name)
    with _held(chosen) as found:
        if found.phase == "undone":
            raise WhycudaError(f"repair {found.id} has already been undone")
        if found.phase == "pruning":
            raise WhycudaError(f"repair {found.id} cannot be undone, because it has been pruned")
        if damage := steps.damage_in(found):
            raise WhycudaError(listing.describe_damage(found, damage))
        if found.phase == "applied" and not dry_run:
            reversal.recover_readable(own)
        plan = _checked_plan(found, partly)
        if not dry_run:
            reversal.take_back(found, plan.omissions)
    if not dry_run:
        recover_all(tell, own)
    state = listing.describe(found if dry_run else found._replace(phase="undone"))
    return replace(state, changes=plan.changes, notes=plan.notes)


def _checked_plan(found: Journal, partly: bool) -> UndoPlan:
    """Return the plan, or raise for whatever would stop the undo halfway."""
    if not steps.is_in_reach(found):
        raise WhycudaError(
            f"repair {found.id} cannot be undone, because {found.root} is not there. If that was "
            f"moved, name its new place, as in `whycuda undo {found.id} --python NEW`; if it was "
            f"deleted, `whycuda history --prune {found.id}` forgets the repair"
        )
    _refuse_if_read_only(found, found.stores.values())
    effects = steps.read_all(found)
    if found.phase == "applied":
        _refuse_if_backups_are_gone(found, effects)
        _refuse_if_built_upon(found, effects)
    if effects.out_of_reach and not (effects.moves or effects.variables or partly):
        raise WhycudaError(
            f"repair {found.id} stays as it is, because it changed only what is outside "
            f"{found.root}, and this user's record or its backups there are gone: "
            + ", ".join(effects.out_of_reach)
        )
    plan = plan_undo(found, effects, partly=partly)
    folders = {os.path.dirname(path) for move in plan.moves for path in (move.path, move.slot)}
    _refuse_if_read_only(found, folders)
    if found.phase == "applied":
        refuse_if_mapped([move.path for move in plan.moves if move.new])
    return plan


def _refuse_if_read_only(found: Journal, folders: Iterable[str]) -> None:
    for folder in sorted(folders):
        if os.path.isdir(folder) and not is_writable(folder):
            why = f"{folder} is read-only for this user"
            raise WhycudaError(f"repair {found.id} stays as it is, because {why}")


def _refuse_if_backups_are_gone(found: Journal, effects: steps.StepEffects) -> None:
    is_whole = len(journal.step_numbers(found.store)) == len(found.header.summaries)
    missing = [] if is_whole else [found.store]
    for move in effects.moves:
        is_back = move.new is None and os.path.lexists(move.path)
        if move.keeps_old and not is_back and not os.path.lexists(move.old_slot):
            missing.append(move.old_slot)
    if missing:
        moved = f"if that folder was moved, use `whycuda undo {found.id} --python NEW`; otherwise "
        raise WhycudaError(
            f"repair {found.id} cannot be undone, because its backups are gone ({missing[0]}); "
            f"{'' if os.path.isdir(found.store) else moved}"
            f"`whycuda history --prune {found.id}` forgets it"
        )


def _refuse_if_built_upon(found: Journal, effects: steps.StepEffects) -> None:
    paths = {move.path for move in effects.moves}
    names = {change.name for change in effects.variables}
    for later in reversed(catalogue.journals(Scope(found.root, with_others=True))):
        if later.phase == "applied" and later.header.started > found.header.started:
            try:
                made = steps.read_all(later)
            except WhycudaError:
                continue  # the files themselves still show what it changed
            again = [move.path for move in made.moves if move.path in paths]
            again += [user_variables.title_of(it.name) for it in made.variables if it.name in names]
            if again:
                why = f"{again[0]} was changed again by repair {later.id}"
                raise WhycudaError(f"{why}; undo that one first")


def prune(
    repair_id: str | None, scope: Scope = EVERYTHING, tell: Tell = lambda _: None
) -> tuple[PastRepair, ...]:
    """Delete the backups and the record of one repair, or of the scope's finished repairs."""
    if repair_id is not None:
        return (_prune(find(repair_id, scope)),)
    pruned, refusals = [], []
    for found in catalogue.journals(scope):
        if found.damage:
            tell(listing.describe_damage(found, found.damage))
        elif found.phase not in ("applying", "undoing"):
            try:
                pruned.append(_prune(found))
            except WhycudaError as refusal:
                refusals.append(str(refusal))
    if refusals:
        done = [f"pruned {', '.join(each.id for each in pruned)}"] if pruned else []
        raise WhycudaError("; ".join(refusals + done))
    return tuple(pruned)


def _prune(chosen: Journal) -> PastRepair:
    described = listing.describe(chosen)
    with _held(chosen) as found:
        if found.is_newer:
            raise WhycudaError(found.damage)
        _refuse_if_read_only(found, found.stores.values())
        reversal.prune(found)
    return described


@contextlib.contextmanager
def _held(chosen: Journal) -> Iterator[Journal]:
    """Yield the repair as it is now. It cannot change while the block runs."""
    with locked(chosen.root):
        try:
            found = catalogue.refreshed(chosen)
            if found is None:
                raise WhycudaError(f"another whycuda has just removed repair {chosen.id}")
            yield found
        except OSError as error:
            raise WhycudaError(f"repair {chosen.id}: {describe_failure(error)}") from error


def find(repair_id: str, scope: Scope) -> Journal:
    """Return the repair. A copy of a target has the same ids, so the scope's own root decides."""
    alike = [found for found in catalogue.journals(scope) if found.id == repair_id]
    if not alike:
        where = "" if scope.with_others else f" of {scope.root}"
        raise WhycudaError(
            f"there is no repair {repair_id!r}{where}; `whycuda history --all` lists yours, "
            "and `whycuda history --python ENV` those in an environment"
        )
    return max(alike, key=lambda it: (it.root == scope.root, it.phase != "undone", it.vouched))


def _last(scope: Scope, tell: Tell) -> Journal:
    candidates = [it for it in catalogue.journals(scope) if it.phase not in ("undone", "pruning")]

    def urgency(found: Journal) -> int:
        if found.damage or (found.phase != "applied" and steps.damage_in(found)):
            return 0
        if found.phase != "applied":
            return 3 if steps.is_in_reach(found) else 1
        # Another user has undone it, or the environment was made anew.
        return 1 if os.path.isdir(found.root) and not os.path.isdir(found.store) else 2

    if not candidates:
        raise WhycudaError(_nothing_to_undo(scope))
    chosen = max(reversed(candidates), key=urgency)
    for found in candidates:
        if found is not chosen and urgency(found) == 0:
            tell(listing.describe_damage(found, steps.damage_in(found)))
    return chosen


def _nothing_to_undo(scope: Scope) -> str:
    if scope.with_others:
        return "there is no repair to undo; to look inside an environment, name it with --python"
    others = [found for found in catalogue.journals(EVERYTHING) if found.phase == "applied"]
    last = (f"; your last was of {it.root}: `whycuda undo {it.id}`" for it in others[-1:])
    return f"there is no repair to undo in {scope.root}{''.join(last)}"
