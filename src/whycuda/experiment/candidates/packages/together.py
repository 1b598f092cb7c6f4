"""Makes many changes of version at once, and finds the few of them that matter."""

from collections.abc import Mapping

from whycuda.experiment.bisection import Effect, fewest
from whycuda.experiment.candidates.packages.findings import variation_for
from whycuda.experiment.candidates.packages.moves import Move, Mover, Reach

_Found = tuple[list[str], Move]
_MERITS = {"past": 1, "passes": 2}


def fewest_moves(mover: Mover, versions: Mapping[str, object], reach: Reach) -> _Found | None:
    """Return the packages that help at these versions, and their move. Put the likeliest first."""
    installed = mover.installed

    def effect_of(names: list[str]) -> Effect:
        move = _move_of(mover, versions, names, reach)
        return installed.inquiry.effect_of(variation_for(installed, move)) if move else "harms"

    return _with_move(mover, versions, fewest(list(versions), effect_of), reach)


def fewest_of_one_state(mover: Mover, versions: Mapping[str, object]) -> _Found | None:
    """Return the fewest packages that do as well as all do together, if that helps.

    These releases belong together, so a part that fails anew is no sign of a harmful one.
    """
    installed = mover.installed

    def merit_of(names: list[str]) -> int:
        move = _move_of(mover, versions, names, Reach.DEPENDENTS)
        verdict = move and installed.inquiry.attempt(variation_for(installed, move)).verdict
        return _MERITS.get(verdict or "", 0)

    # Old releases fail in so many ways that only getting past the line counts.
    if not (merit := merit_of(list(versions))):
        return None
    needed = fewest(list(versions), lambda names: "helps" if merit_of(names) >= merit else "none")
    return _with_move(mover, versions, needed, Reach.DEPENDENTS)


def _move_of(
    mover: Mover, versions: Mapping[str, object], names: list[str], reach: Reach
) -> Move | None:
    return mover.move({name: it for name, it in versions.items() if name in names}, reach)


def _with_move(
    mover: Mover, versions: Mapping[str, object], names: list[str] | None, reach: Reach
) -> _Found | None:
    move = names and _move_of(mover, versions, names, reach)
    return (names, move) if names and move else None
