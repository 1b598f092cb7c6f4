"""What a kind of candidate is given, and what it gives back.

A kind of candidate is one function, `hypotheses(inquiry)`, listed in `candidates/kinds.py`. It
looks at the failure, runs nothing, and yields a `Hypothesis` for each thing that an expert would
try. The search takes those of all kinds in the order of their odds, and calls each one's `leads`.

`leads` is a generator. It may simply yield its changes, which the search then tries in turn, or
first narrow them down with `inquiry.attempt`; no trial is run twice. The search goes on with it
only if the lead did not make the whole command work. What cannot be tried, such as a hard limit
or a step for an administrator, goes to `inquiry.suspect`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from whycuda.experiment.bench import Bench, Outcome, Subject, Variation, combined
from whycuda.experiment.bisection import Effect
from whycuda.experiment.failures import Failure
from whycuda.experiment.staging.stager import Stager
from whycuda.model.command import Command
from whycuda.model.findings import Finding
from whycuda.model.repairs import Repair
from whycuda.model.snapshot import Snapshot


class Odds(IntEnum):
    EVIDENT = 0
    """The failure itself names it."""
    LIKELY = 1
    """The trace points at it."""
    POSSIBLE = 2
    """It can cause such a failure. For what looks like a bug, nothing is downloaded for it."""
    REMOTE = 3
    """The last resort, and never tried for what looks like a bug."""


class Lead(NamedTuple):
    """A change that may mend the failure, with what is then true."""

    variation: Variation
    finding: Finding
    """The cause, should the change help. Its first remedy is the change, as a person makes it."""
    step: str = ""
    """What whycuda's own repair does, if that is not the first remedy's sentence."""
    workaround: str = ""
    """Why the change is no repair, where only its maker can tell. It is then named, not made."""
    if_unproved: str = ""
    """What to say if the command still fails, where the finding's summary would be false."""


class Hypothesis(NamedTuple):
    about: str
    """For the list of what was ruled out: `the variables`, `other releases of numpy`."""
    odds: Odds
    leads: Callable[[], Iterable[Lead]]
    downloads: bool = False
    has_a_price: bool = False
    """Whether the user loses something by it, or it may only cover up another fault."""
    even_for_a_bug: bool = False
    """Whether it is tried for what looks like a bug whatever its odds, to tell if that is one."""

    @property
    def turn(self) -> int:
        """When it is tried. One with a price waits among those of the next lower odds."""
        return self.odds + self.has_a_price


@dataclass(eq=False)
class Inquiry:
    """One failure in question. After a change that helped, the next failure has its own."""

    bench: Bench
    command: Command
    """The user's own."""
    failure: Failure
    """That of the user's command, with the `kept` changes."""
    subject: Subject
    snapshot: Snapshot | None
    """The environment as it really is, without the `kept` changes."""
    findings: tuple[Finding, ...]
    """What the rules and signatures say of this failure."""
    kept: tuple[Lead, ...] = ()
    suspicions: list[Finding] = field(default_factory=list)
    is_settled: bool = False
    """Whether a suspicion explains the failure in full, so that only the evident is tried."""

    @property
    def stager(self) -> Stager:
        return self.bench.stager

    @property
    def kept_repairs(self) -> tuple[Repair, ...]:
        return self.after_kept().repairs

    @property
    def environ(self) -> dict[str, str]:
        """The variables that the failing process was given."""
        return self.failure.environ or self.command.environ

    @property
    def last_environ(self) -> dict[str, str]:
        """Its variables as it last had them, with those that it set itself."""
        settings = self.failure.process.settings if self.failure.process else ()
        merged = {**self.environ, **{it.name: it.value for it in settings}}
        return {name: value for name, value in merged.items() if value is not None}

    def after_kept(self, *variations: Variation) -> Variation:
        """Return the kept changes and then these, under the words of these alone."""
        whole = combined([*(lead.variation for lead in self.kept), *variations])
        if not (variations and self.kept):
            return whole
        return whole._replace(words=f"also {combined(variations).words}")

    def attempt(self, variation: Variation) -> Outcome:
        """Try a change on top of the kept ones. Raise `OutOfTime`."""
        return self.bench.attempt(self.subject, self.after_kept(variation))

    def effect_of(self, variation: Variation) -> Effect:
        """Try a change, and answer as `bisection.fewest` asks."""
        outcome = self.attempt(variation)
        return "helps" if outcome.helps else "none" if outcome.verdict == "same" else "harms"

    def suspect(self, finding: Finding) -> None:
        """Keep a finding that no trial can prove. It is reported unless another cause is proved."""
        if all(finding.key != other.key for other in self.suspicions):
            self.suspicions.append(finding)

    def settle(self, finding: Finding) -> None:
        """Keep a finding that is beyond doubt, and that only the user can act on."""
        self.suspect(finding)
        self.is_settled = True

    def acquit(self, finding: Finding) -> None:
        """Drop a suspicion that trials have refuted."""
        self.suspicions[:] = (it for it in self.suspicions if it.key != finding.key)
