"""Reads a journal's steps for the place where its target is now, and only what they may touch."""

import os
import re
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.host.files import sha256
from whycuda.model.base import WhycudaError
from whycuda.repair.disk import files
from whycuda.repair.disk.changes import SaveVariable
from whycuda.repair.engine import user_variables
from whycuda.repair.engine.storage import journal
from whycuda.repair.engine.storage.journal import Journal, Move
from whycuda.repair.places import STORE_NAME

_SLOT_NAME = re.compile(r"\d+/(private-\d+/)?\d+")


class StepEffects(NamedTuple):
    """What one step did, or all of a repair's steps."""

    moves: list[Move]
    variables: list[SaveVariable]
    out_of_reach: dict[str, str]
    """What else it changed, each with the recorded place of its backup, or an empty string."""


def store_of(move: Move) -> str:
    """Return the store that holds the move's slot."""
    above, name, below = move.slot.rpartition(STORE_NAME)
    return above + name + os.sep.join(below.split(os.sep)[:2])


def read(found: Journal, number: int) -> StepEffects:
    """Return what a step did, in today's places. Raise for a step that no whycuda wrote."""
    step, path = journal.read_step(found.store, number), journal.step_path(found.store, number)
    present = {old: new for old, new in found.stores.items() if os.path.isdir(new)}
    effects = StepEffects([], list(step.variables) if found.vouched else [], {})
    for move in step.moves:
        store = store_of(move)
        if not _is_well_formed(move, store, number):
            raise WhycudaError(f"the journal {path} cannot be read: it strays to {move.path}")
        if store in present:
            effects.moves.append(_moved(move, store, present[store]))
        else:
            effects.out_of_reach.setdefault(move.path, move.old_slot if move.keeps_old else "")
    for variable in () if found.vouched else step.variables:
        effects.out_of_reach[user_variables.title_of(variable.name)] = ""
    digests = found.header.digests if reaches_outside(effects, found.root) else None
    if digests is not None and sha256(path) not in digests:
        raise WhycudaError(f"the journal {path} cannot be read: it was altered after the repair")
    return effects


def read_all(found: Journal) -> StepEffects:
    if found.damage:
        raise WhycudaError(found.damage)
    every = StepEffects([], [], {})
    for number in journal.step_numbers(found.store):
        effects = read(found, number)
        every.moves.extend(effects.moves)
        every.variables.extend(effects.variables)
        for path, backup in effects.out_of_reach.items():
            every.out_of_reach.setdefault(path, backup)
    return every


def reaches_outside(effects: StepEffects | journal.StoredStep, root: str) -> bool:
    """Whether a step changes a variable, or a path outside the root."""
    paths = (path for move in effects.moves for path in (move.path, move.slot))
    return bool(effects.variables) or not all(files.is_inside(path, root) for path in paths)


def _is_well_formed(move: Move, store: str, number: int) -> bool:
    base, name = journal.base_of(store), journal.slot_name(move)
    path = os.path.normcase(move.path)
    return (
        os.path.isabs(base)
        and bool(_SLOT_NAME.fullmatch(name))
        and name.startswith(f"{number}/")
        and path == os.path.normpath(path)
        and path != os.path.normcase(base)
        and files.is_inside(path, base)
        and not files.is_inside(path, os.path.join(base, STORE_NAME))
    )


def _moved(move: Move, store: str, present: str) -> Move:
    if store == present:
        return move
    below = move.path[len(os.path.join(journal.base_of(store), "")) :]
    path = os.path.join(journal.base_of(present), below)
    return replace(move, path=path, slot=present + move.slot[len(store) :])


def damage_in(found: Journal) -> str:
    """Return why the journal cannot be read, or an empty string."""
    try:
        if found.damage or found.phase not in ("undone", "pruning"):
            read_all(found)
    except WhycudaError as error:
        return str(error)
    return ""


def is_in_reach(found: Journal) -> bool:
    """Whether the repair's root is there, or the repair changed only the registry."""
    if os.path.isdir(found.root):
        return True
    written = [journal.read_step(found.store, each) for each in journal.step_numbers(found.store)]
    return bool(written) and not any(step.moves for step in written)
