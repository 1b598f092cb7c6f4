"""Drops the changes that are not needed, and makes sure that chance did not do the rest."""

from whycuda.experiment.bench import LONG_RUN_ON, UNCHANGED, Bench, Subject, combined
from whycuda.experiment.failures import Failure
from whycuda.experiment.inquiry import Lead, Odds
from whycuda.experiment.paths import Path

_ROUNDS = {Odds.EVIDENT: 0, Odds.LIKELY: 1, Odds.POSSIBLE: 4, Odds.REMOTE: 4}
"""Further pairs of trials. Each leaves a command that fails by chance a quarter of its luck."""
_CHEAP_SECONDS = 3
_FEW_TRIALS = 5


def minimised(bench: Bench, subject: Subject, path: Path) -> tuple[Lead, ...]:
    """Return the path's leads without those that later ones have made needless."""
    leads, remaining = list(path.leads), path.last and path.last.failure
    for lead in reversed(path.leads[:-1]):
        others = [it for it in leads if it is not lead]
        outcome = bench.repeat(
            subject, combined([it.variation for it in others]), run_on=LONG_RUN_ON
        )
        if remaining.is_like(outcome.failure) if remaining else outcome.verdict == "passes":
            leads = others
    return tuple(leads)


def is_confirmed(bench: Bench, subject: Subject, leads: tuple[Lead, ...], odds: Odds) -> bool:
    """Whether it fails again without the changes, and goes on passing with them."""
    failure, change = subject.failure, combined([lead.variation for lead in leads])
    rounds = _ROUNDS[odds]
    if _is_steady(failure):
        rounds = 0
    elif failure.trace.seconds > _CHEAP_SECONDS:
        rounds = min(rounds, 1 + (odds > Odds.LIKELY))
    # Not by turns, since some commands do fail every other time.
    fails = (bench.repeat(subject, UNCHANGED).verdict == "same" for _ in range(rounds + 1))
    return all(fails) and all(bench.repeat(subject, change).helps for _ in range(rounds))


def fails_every_time(bench: Bench, subject: Subject) -> bool:
    """Whether a command that nothing has mended goes on failing, as far as that is in doubt."""
    has_passed = any(trial.verdict == "passes" for trial in bench.trials)
    is_cheap = subject.failure.trace.seconds < _CHEAP_SECONDS
    repeats = _FEW_TRIALS if has_passed else (_FEW_TRIALS - len(bench.trials)) * is_cheap
    for _ in range(0 if _is_steady(subject.failure) else repeats):
        if bench.seconds_left > 0 and bench.repeat(subject, UNCHANGED).verdict == "passes":
            return False
    return True


def _is_steady(failure: Failure) -> bool:
    """Whether it is of a kind that does not come by chance."""
    return failure.is_in_import and bool(failure.errors)
