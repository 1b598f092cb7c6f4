"""Candidates that give a command the library or the tool that it lacked.

Each finder reads unmet prerequisites from the failure, and offers options for meeting them.
A build, or a package that hides its errors, fails in the same words for each thing that it lacks.
The search would take that for no progress, so needs are followed here, from one to the next.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import suppress

from whycuda.experiment.bench import Outcome
from whycuda.experiment.bisection import Effect, fewest
from whycuda.experiment.candidates.prerequisites import (
    activation,
    data_files,
    other_caches,
    standard_modules,
)
from whycuda.experiment.candidates.prerequisites.libraries import missing, static_tls, wrong_copies
from whycuda.experiment.candidates.prerequisites.options import Option, Prerequisite, lead_of
from whycuda.experiment.candidates.prerequisites.scene import Scene
from whycuda.experiment.candidates.prerequisites.tools import (
    build_inputs,
    build_packages,
    compilers,
    programs,
    toolkits,
)
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Lead, Odds
from whycuda.model.repairs import InstallAside, PinVariables
from whycuda.repair.disk.changes import StepError

_FINDERS = (
    *(wrong_copies, missing, static_tls, standard_modules),
    *(toolkits, compilers, build_inputs, build_packages, programs),
    *(other_caches, data_files, activation),
)
_MOST_NEEDS = 12


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    needs = _needs_of(inquiry)
    for need in needs:
        if need.suspicion and need.odds <= Odds.LIKELY:
            inquiry.suspect(need.suspicion)
        here = _Pursuit(inquiry, need, needs, may_download=False)
        yield Hypothesis(need.about or f"other copies of {need.name}", need.odds, here.leads)
        if need.supplies and need.odds < Odds.REMOTE:
            about = f"installing {need.supplies[0].title}"
            anywhere = _Pursuit(inquiry, need, needs, may_download=True)
            yield Hypothesis(about, need.odds, anywhere.leads, downloads=True)


def _needs_of(inquiry: Inquiry) -> list[Prerequisite]:
    scene = Scene(inquiry)
    found = (need for finder in _FINDERS for need in finder.unmet(scene))
    return sorted(found, key=lambda need: need.odds)


@dataclasses.dataclass
class _Pursuit:
    """The search for what meets one need, and then each need that shows behind it."""

    inquiry: Inquiry
    need: Prerequisite
    known: Sequence[Prerequisite]
    """All the needs of the same failure."""
    may_download: bool
    is_refuted: bool = False
    """Whether the need has been met, and the command failed as before."""

    def leads(self) -> Iterator[Lead]:
        for option in self.need.options(self.may_download):
            chain = self._followed(option)
            if self.is_refuted:
                return
            if not chain:
                continue
            lead = lead_of(self.inquiry, chain)
            installs = any(isinstance(it, InstallAside) for it in lead.variation.repairs)
            if installs == self.may_download:  # the others belong to the need's other hypothesis
                yield lead

    def _followed(self, first: Option) -> list[Option] | None:
        """Return the option with those that must follow it, if together they help."""
        chain: list[Option] = []
        met, option = [self.need.name], self._tried([], self.need, first)
        while option and len(chain) < _MOST_NEEDS:
            chain.append(option)
            if self._attempt(chain).helps:
                return self._without_needless(chain, met)
            later = [it for it in self._needs_after(chain) if it.name not in met]
            if not later:
                self._refute()
                return None
            met.append(later[0].name)
            option = self._next_option(chain, later[0])
        return None

    def _next_option(self, chain: list[Option], need: Prerequisite) -> Option | None:
        with suppress(StepError):
            tried = (self._tried(chain, need, it) for it in need.options(self.may_download))
            if option := next(filter(None, tried), None):
                return option
        if need.suspicion:
            self.inquiry.suspect(need.suspicion)
        return None

    def _tried(self, chain: list[Option], need: Prerequisite, option: Option) -> Option | None:
        """Return the option with only the settings that it takes, if it meets the need."""

        def effect_of(settings: Sequence[PinVariables]) -> Effect:
            longer = [*chain, option._replace(settings=tuple(settings))]
            outcome = self._attempt(longer)
            if outcome.helps or not outcome.failure:
                return "helps" if outcome.helps else "none"
            left = [it.name for it in self._needs_after(longer)]
            is_met = need.name not in left and (left or outcome.verdict == "same")
            return "helps" if is_met else "none"

        if not option.settings:
            return option if effect_of(()) == "helps" else None
        needed = fewest(option.settings, effect_of)
        return option._replace(settings=tuple(needed)) if needed else None

    def _attempt(self, chain: Sequence[Option]) -> Outcome:
        return self.inquiry.attempt(lead_of(self.inquiry, chain).variation)

    def _needs_after(self, chain: Sequence[Option]) -> list[Prerequisite]:
        """Return what the command is still likely to lack, after a change that did not help."""
        if not (failure := self._attempt(chain).failure):
            return []
        kept = (*self.inquiry.kept, lead_of(self.inquiry, chain))
        later = _needs_of(dataclasses.replace(self.inquiry, failure=failure, kept=kept))
        return [it for it in later if it.odds <= max(self.need.odds, Odds.LIKELY)]

    def _without_needless(self, chain: list[Option], met: Sequence[str]) -> list[Option]:
        """Drop each option that the rest can do without. One that uncovered the next is needed."""
        known = {it.name for it in self.known}
        for option, following in list(zip(chain, met[1:], strict=False)):
            others = [it for it in chain if it is not option]
            if following in known and self._attempt(others).helps:
                chain = others
        return chain

    def _refute(self) -> None:
        self.is_refuted = True
        if self.need.suspicion in self.inquiry.suspicions:
            self.inquiry.suspicions.remove(self.need.suspicion)
