"""Runs trials: stages a change, isolates the run, judges it, and keeps the record and the time."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from whycuda.experiment.failures import Failure, failure_in
from whycuda.experiment.isolation.base import Isolation
from whycuda.experiment.shared_gpus import sparing_full_gpus
from whycuda.experiment.sources import deciding_line
from whycuda.experiment.staging.stager import Stager
from whycuda.experiment.verdicts import judge
from whycuda.model.command import Command
from whycuda.model.observed.probes import GpuState
from whycuda.model.repairs import Repair
from whycuda.model.results.solve import TrialSummary, TrialVerdict
from whycuda.model.trace import Frame, Trace, Watch
from whycuda.repair.disk.changes import PlaceFile, StepError

_LEAST_PATIENCE = 120.0
"""Seconds. A line that no longer fails may well compile for a minute or two."""
RUN_ON = 5.0
"""Seconds for which a trial goes on, beyond the time of the failure, to show the next one."""
LONG_RUN_ON = 30.0
"""The same for the run that a repair rests on, since a later failure would make success a lie."""


class OutOfTime(BaseException):
    """The budget is spent. Like Ctrl-C, it passes the guards that catch a candidate's faults."""


class Variation(NamedTuple):
    """What a trial changes."""

    words: str
    """For the line of progress: `without CUDA_FORCE_PTX_JIT`, `with protobuf 5.29.5`."""
    repairs: tuple[Repair, ...] = ()
    ignored_settings: tuple[str, ...] = ()
    """The variables that the program is kept from setting. Only its author can mend those."""
    as_pins: bool = False
    """Whether variables are changed as the repair would change them, and not in the command."""

    @property
    def is_control(self) -> bool:
        return not (self.repairs or self.ignored_settings)


UNCHANGED = Variation("nothing changed")


def combined(variations: Sequence[Variation]) -> Variation:
    """Return the variation that makes all of these changes, in order."""
    return Variation(
        ", ".join(it.words for it in variations if it != UNCHANGED) or UNCHANGED.words,
        tuple(repair for it in variations for repair in it.repairs),
        tuple(name for it in variations for name in it.ignored_settings),
        any(it.as_pins for it in variations),
    )


class Subject(NamedTuple):
    """What trials run, and how it fails."""

    command: Command
    failure: Failure
    is_whole: bool
    """Whether it is the user's own command, and not the imports that it was reduced to."""
    given: dict[str, str] | None = None
    """The variables that reach the failing process with nothing changed, if not the command's."""


class Outcome(NamedTuple):
    verdict: TrialVerdict
    trace: Trace | None = None
    """None if the trial could not be set up."""
    failure: Failure | None = None

    @property
    def helps(self) -> bool:
        return self.verdict in ("passes", "past", "further")

    @property
    def is_still_running(self) -> bool:
        """Whether it was stopped while all was well."""
        return self.helps and not self.failure and bool(self.trace and self.trace.stopped)


@dataclass
class Bench:
    isolations: Iterator[Isolation]
    """Those that the machine allows and that are yet to be used, best first."""
    stager: Stager
    seconds: float
    """The budget."""
    silence: float | None
    expects_gpu: bool
    gpus: Sequence[GpuState]
    show: Callable[[TrialSummary], None]
    trials: list[TrialSummary] = field(default_factory=list)
    _started: float = field(default_factory=time.monotonic)
    _remembered: dict[str, Outcome] = field(default_factory=dict)
    _run_at_first: set[Frame] = field(default_factory=set)
    """The failing lines that were seen to finish, and to fail only when they ran again."""

    def __post_init__(self) -> None:
        self.isolation = next(self.isolations)

    def lower_isolation(self, *, only_safe: bool = False) -> bool:
        """Go on to the next isolation, and return whether there was one."""
        lower = next(self.isolations, None)
        if lower and only_safe and not lower.is_safe:
            self.isolations, lower = itertools.chain([lower], self.isolations), None
        self.isolation = lower or self.isolation
        return lower is not None

    @property
    def seconds_left(self) -> float:
        return self._started + self.seconds - time.monotonic()

    def leave_out(self, seconds: float) -> None:
        """Take time that was spent waiting for the user off the clock."""
        self._started += seconds

    def attempt(self, subject: Subject, variation: Variation) -> Outcome:
        """Return the outcome of a trial, which is run once at most. Raise `OutOfTime`."""
        key = repr((self.isolation.name, subject.command, variation[1:]))
        if key not in self._remembered:
            if self.seconds_left <= 0:
                raise OutOfTime
            self._remembered[key] = self.repeat(subject, variation, self.seconds_left)
        known = self._remembered[key]
        if known.trace is None:
            return known
        verdict = self._judged(subject.failure, variation, known.trace, known.failure)
        return known._replace(verdict=verdict)

    def repeat(
        self,
        subject: Subject,
        variation: Variation,
        most: float | None = None,
        run_on: float = RUN_ON,
    ) -> Outcome:
        """Run a trial afresh, whatever is left of the budget, and record it."""
        started, detail = time.monotonic(), ""
        try:
            outcome = self.run(subject, variation, most=most, run_on=run_on)
        except StepError as error:
            outcome, detail = Outcome("undecided"), str(error)
        if outcome.failure and outcome.verdict != "same":
            detail = outcome.failure.words
        trial = TrialSummary(
            number=len(self.trials) + 1,
            change=variation.words,
            is_control=variation.is_control,
            ran="command" if subject.is_whole else "imports",
            isolation=self.isolation.name,
            verdict=outcome.verdict,
            detail=detail,
            seconds=round(time.monotonic() - started, 2),
        )
        self.trials.append(trial)
        self.show(trial)
        return outcome

    def run(
        self,
        subject: Subject,
        variation: Variation,
        *,
        most: float | None = None,
        run_on: float = RUN_ON,
    ) -> Outcome:
        """Run the subject with the change, and keep no record. Raise `StepError`."""
        before = subject.failure
        place, process = before.place, before.process
        given = subject.given or subject.command.environ
        repairs, as_pins = variation.repairs, variation.as_pins
        staged = self.stager.stage(
            subject.command, repairs, given, as_pins=as_pins, syncs=before.is_in_install
        )
        enough = before.trace.seconds * 1.5 + run_on
        patience = max(enough * 3, _LEAST_PATIENCE) if before.is_watched else enough * 2
        watch = Watch(
            seconds=min(patience, max(most or patience, RUN_ON)),
            silence=self.silence,
            place=deciding_line(place, process) if place and process else None,
            enough=enough,
            ignored_settings=variation.ignored_settings,
        )
        command = sparing_full_gpus(staged.command, self.gpus)
        trace = self.isolation.run(command, staged.files, watch)
        if trace.stopped and trace.seconds < enough:  # the budget ended it
            return Outcome("undecided")
        after = failure_in(trace, expects_gpu=self.expects_gpu and subject.is_whole)
        placed = {it.path: it.source for it in staged.files if isinstance(it, PlaceFile)}
        after = after and replace(after, placed=placed)
        if place and after and watch.place == place == after.place and trace.finished_place:
            self._run_at_first.add(place)
        return Outcome(self._judged(before, variation, trace, after), trace, after)

    def _judged(
        self, before: Failure, variation: Variation, trace: Trace, after: Failure | None
    ) -> TrialVerdict:
        """Return the verdict. With nothing changed, other details in one error are mere chance."""
        is_alike = after and (before.is_like(after) or before.differs_only_in_names(after))
        if variation.is_control and after and is_alike and before.place == after.place:
            return "same"
        return judge(before, trace, after, runs_at_first=before.place in self._run_at_first)
