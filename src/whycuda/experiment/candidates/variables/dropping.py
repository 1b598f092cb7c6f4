"""Bisects the variables, then the words of a string of flags."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from whycuda.experiment.bisection import Effect, fewest
from whycuda.experiment.candidates.variables.findings import lead_for, suspicion_of
from whycuda.experiment.candidates.variables.needed import dispensable
from whycuda.experiment.candidates.variables.parts import (
    Part,
    is_from_a_launcher,
    parts_of,
    steady,
    without,
    words_of,
)
from whycuda.experiment.candidates.variables.ranking import by_odds, is_quoted, named_by_failure
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Lead, Odds

_ABOUT = "environment variables"
_MOST_FLAG_STRINGS = 4


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    parts = list(parts_of(inquiry))
    named = named_by_failure(inquiry, parts)
    launched = [it for it in parts if is_from_a_launcher(inquiry, it)]
    # It reads every loaded library.
    ranked = cache(partial(by_odds, inquiry, [it for it in parts if it not in launched]))

    def leads_up_to(odds: Odds) -> Iterator[Lead]:
        others = [it for it, own in ranked().items() if own <= odds and it not in named]
        return _leads_among(inquiry, named + others, odds)

    if named:
        quoted = [it for it in named if is_quoted(inquiry, it)]
        if len(quoted) == 1 and not inquiry.failure.looks_like_a_bug:
            yield _of_quoted(inquiry, quoted[0])
        yield Hypothesis(_ABOUT, Odds.EVIDENT, partial(_leads_among, inquiry, named, Odds.EVIDENT))
    for odds in (Odds.LIKELY, Odds.POSSIBLE):
        yield Hypothesis(_ABOUT, odds, partial(leads_up_to, odds))
    if launched:
        leads = partial(_leads_among, inquiry, launched, Odds.REMOTE)
        yield Hypothesis("the launcher's variables", Odds.REMOTE, leads)


def _of_quoted(inquiry: Inquiry, part: Part) -> Hypothesis:
    """Return the hypothesis on a variable that stays suspect if the program cannot do without."""
    finding = suspicion_of(inquiry, part)
    inquiry.suspect(finding)

    def leads() -> Iterator[Lead]:
        if inquiry.effect_of(without([part], inquiry.environ)) == "none":
            inquiry.acquit(finding)
        else:
            yield from _leads_among(inquiry, [part], Odds.EVIDENT)
            yield lead_for(inquiry, [part])  # another fault may lie behind it

    return Hypothesis(_ABOUT, Odds.EVIDENT, leads)


def _leads_among(inquiry: Inquiry, parts: Sequence[Part], odds: Odds) -> Iterator[Lead]:
    """Yield the fewest parts to take away, and after a lead that came to nothing the next."""
    environ = inquiry.environ

    def effect_of(dropped: list[Part]) -> Effect:
        return inquiry.effect_of(without(dropped, environ))

    def narrowed(found: list[Part]) -> list[Part]:
        for part in list(found):
            others = [it for it in found if it != part]
            words = fewest(words_of(part, environ), lambda it: effect_of(others + it))  # noqa: B023
            if words and len(words) < len(words_of(part, environ)):
                found = others + words
        return found

    rest = steady(inquiry, parts)
    while found := fewest(dispensable(inquiry, rest), effect_of):
        yield lead_for(inquiry, narrowed(found))
        rest = [part for part in rest if part not in found]
    if odds < Odds.POSSIBLE and rest and effect_of(rest) == "harms":
        # A string of flags may be needed as a whole, and hold one wrong word.
        strings = list(filter(None, (words_of(part, environ) for part in rest)))
        for words in strings[:_MOST_FLAG_STRINGS]:
            yield from (lead_for(inquiry, [word]) for word in words)
