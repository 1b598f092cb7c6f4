"""Plans, outcomes and past repairs as people read them."""

from collections.abc import Iterator, Sequence

from whycuda.actions.own_name import as_started
from whycuda.model.results.fix import PastRepair, RepairStep
from whycuda.report import text

_CHANGE_COLOURS = {"+": "green", "-": "red", "~": "yellow"}
_CHANGES_SHOWN = 30
_STATES = {
    "applied": ("ok", "verified"),
    "rolled-back": ("error", "rolled back"),
    "refused": ("error", "not done"),
}


def render_steps(steps: Sequence[RepairStep], *, width: int = 100, home: str = "") -> str:
    return text.paragraphs(_step(as_started(step), width, home) for step in steps)


def _step(step: RepairStep, width: int, home: str) -> Iterator[str]:
    def lines(lead: str, words: str) -> list[str]:
        return text.wrapped_unless_path(text.home_as_tilde(words, home), width, lead)

    if step.state == "planned":
        yield from (text.styled(line, bold=True) for line in lines("Plan: ", step.summary))
        if step.fault:
            yield from lines("  because ", step.fault)
        for change in step.changes:
            yield text.styled(f"  {text.home_as_tilde(change, home)}", _CHANGE_COLOURS[change[0]])
    else:
        status, label = _STATES[step.state]
        if step.state == "applied" and not step.verified:
            status, label = "unchecked", "not verified"
        mark, colour = text.MARKS[status]
        yield from (text.styled(it, colour, bold=True) for it in lines(f"{mark} ", step.summary))
        yield from lines(f"  {label}: ", step.detail)
    for note in step.notes:
        yield from lines("  note: ", note)


def undo_hint(repair_id: str) -> str:
    """Return the hint on undoing. With its id, it means this repair whatever happens later."""
    return as_started(f"`whycuda undo {repair_id}` takes this back.")


def render_history(
    repairs: Sequence[PastRepair], home: str = "", *, target: str = "", others: int = 0
) -> str:
    """Return a list of repairs. `others` counts this user's that are not of the `target`."""
    blocks = ["\n".join(_past_repair(as_started(repair), home)) for repair in repairs]
    if not repairs:
        where = f" to {text.printable(text.home_as_tilde(target, home))}" if target else ""
        blocks.append(f"No repairs have been made{where}.")
    if held := sum(repair.backup_bytes for repair in repairs):
        prune = as_started("`whycuda history --prune [ID]` deletes them.")
        blocks.append(f"Backups hold {size(held)}. {prune}")
    if others:
        blocks.append(as_started(f"`whycuda history --all` also lists {others} made elsewhere."))
    return "\n\n".join(blocks)


def _past_repair(repair: PastRepair, home: str) -> Iterator[str]:
    started = text.local_date(repair.started)
    held = f"  {size(repair.backup_bytes)}" if repair.backup_bytes else ""
    columns = (repair.id, started, repair.command, f"{repair.state}{held}", repair.target)
    heading = text.printable(text.home_as_tilde("  ".join(filter(None, columns)), home))
    yield text.styled(heading, bold=repair.state != "undone")
    lines = (*repair.steps, *(f"note: {note}" for note in repair.notes))
    yield from (text.printable(f"    {text.home_as_tilde(line, home)}") for line in lines)


def render_undone(repair: PastRepair, home: str = "") -> str:
    """Return what `undo` did, or in a dry run what it would do."""
    repair, is_done = as_started(repair), repair.state == "undone"
    heading = f"{'Took' if is_done else 'Would take'} back repair {repair.id} of {repair.target}"
    heading += ", which was to:" * bool(repair.steps)
    changes = [] if is_done else list(repair.changes[:_CHANGES_SHOWN])
    if changes and (more := len(repair.changes) - _CHANGES_SHOWN) > 0:
        changes.append(f"and {more} more, which --json lists")
    lines = [heading, *(f"    {it}" for it in repair.steps)]
    lines += ["Undoing it would change:"] * bool(changes)
    lines += (f"    {it}" for it in (*changes, *(f"note: {note}" for note in repair.notes)))
    shown = "\n".join(text.printable(text.home_as_tilde(line, home)) for line in lines)
    return shown if is_done else f"{shown}\n\nNothing was changed."


def render_pruned(repairs: Sequence[PastRepair]) -> str:
    if not repairs:
        return "There was nothing to prune."
    freed = size(sum(repair.backup_bytes for repair in repairs))
    ids = ", ".join(repair.id for repair in repairs)
    return text.printable(f"Deleted {freed} of backups. These can no longer be undone: {ids}")


def size(count: int) -> str:
    for unit, factor in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= factor:
            return f"{count / factor:.1f} {unit}"
    return f"{count} B"
