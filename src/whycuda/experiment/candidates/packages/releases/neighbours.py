"""Takes back with an old release the packages that it trips over.

A release seldom states that it will not work with what comes after it. Without this, every old one
would seem too old.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from packaging.version import Version

from whycuda.experiment.bench import Outcome
from whycuda.experiment.candidates.packages.findings import variation_for
from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.moves import Move, Mover, Reach
from whycuda.experiment.candidates.packages.published import IN_STEP, version_of
from whycuda.experiment.candidates.packages.releases import steps
from whycuda.repair.disk.changes import StepError

_MOST_NEIGHBOURS, _MOST_TRIALS_EACH = 3, 3


class Tried(NamedTuple):
    asked: dict[str, Version]
    """The suspect comes first."""
    move: Move
    outcome: Outcome


def tried_with(
    mover: Mover, asked: dict[str, Version], reach: Reach, removed: Sequence[str] = ()
) -> Tried | None:
    """Try some releases with what they need, or return None if that is out of reach."""
    installed, move = mover.installed, mover.move(asked, reach, removed)
    return move and Tried(asked, move, installed.inquiry.attempt(variation_for(installed, move)))


def replacing(mover: Mover, name: str, version: Version, removed: Sequence[str]) -> Move | None:
    """Return the move that puts a package in place of others, with the neighbours that it needs."""
    tried = tried_with(mover, {name: version}, Reach.DEPENDENTS, removed)
    return tried and with_older_neighbours(mover, tried, Reach.DEPENDENTS).move


def with_older_neighbours(mover: Mover, tried: Tried, reach: Reach) -> Tried:
    """Return the trial after taking back each package that the failure of the last one blamed."""
    for _ in range(_MOST_NEIGHBOURS):
        failure = tried.outcome.failure
        if tried.outcome.verdict != "other" or not failure:
            break
        ways = islice(_ways_back(mover, tried), _MOST_TRIALS_EACH)
        wider, removed = max(reach, Reach.DEPENDENTS), tried.move.removed
        trials = (tried_with(mover, tried.asked | it, wider, removed) for it in ways)
        changed = next(
            (it for it in trials if it and not failure.is_like(it.outcome.failure)), None
        )
        if not changed:
            break
        tried = changed
    return tried


def without_needless(mover: Mover, tried: Tried, reach: Reach) -> Tried:
    """Return the trial without each release, even the suspect's, that a later one made needless."""
    verdict, wider = tried.outcome.verdict, max(reach, Reach.DEPENDENTS)
    for name in list(tried.asked)[:-1] if verdict in ("past", "passes") else ():
        rest = {other: it for other, it in tried.asked.items() if other != name}
        with suppress(StepError):
            fewer = tried_with(mover, rest, wider)
            tried = fewer if fewer and fewer.outcome.verdict in (verdict, "passes") else tried
    return tried


def _ways_back(mover: Mover, tried: Tried) -> Iterator[dict[str, Version]]:
    """Yield each blamed package at the last major of the suspect's time, and then as it was."""
    installed, published, failure = mover.installed, mover.published, tried.outcome.failure
    if not (failure and failure.process):
        return
    day = published.release_date(*next(iter(tried.asked.items())))
    blamed = Installed(replace(installed.inquiry, failure=failure), failure.process).involved
    for name in (it for it in blamed if it not in tried.move.versions and installed.may_move(it)):
        have = version_of(installed.packages[name])
        older = mover.allowed(name, Reach.DEPENDENTS) & f"<{have.major}.{have.minor}"
        if not day:
            found = [published.newest(name, older & steps.before_series(have))]
        elif (published.release_date(name) or day) > day + IN_STEP:
            then = published.as_of(name, older, day + IN_STEP)
            has_new_major = then and then.major < have.major
            last = then and has_new_major and published.newest(name, older & f"<{then.major + 1}")
            found = [last or None, then]
        else:
            continue
        yield from ({name: it} for it in dict.fromkeys(found) if it)
