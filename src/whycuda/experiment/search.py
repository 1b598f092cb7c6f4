"""Tries the hypotheses, likeliest and cheapest first, and follows each change that helps."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from whycuda.experiment.bench import LONG_RUN_ON, Outcome, OutOfTime, Subject, Variation
from whycuda.experiment.candidates.kinds import all_hypotheses
from whycuda.experiment.failures import Failure
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Lead, Odds
from whycuda.experiment.paths import Path, Step
from whycuda.experiment.workarounds import why_a_workaround
from whycuda.model.actions import Action
from whycuda.model.findings import Unchecked
from whycuda.model.guard import guarded
from whycuda.repair.disk.changes import StepError

_MOST_CHANGES = 8
"""Of those that get past no line of the program. The budget bounds the others."""
_MOST_DETOURS = 2


class _Task(NamedTuple):
    path: Path
    inquiry: Inquiry
    hypothesis: Hypothesis
    leads: Iterator[Lead] | None = None
    """Where its leads were left off, to follow one that helped."""
    is_repeat: bool = False
    """Whether another path has come to the same failure before."""


@dataclass
class Search:
    first: Inquiry
    whole: Subject | None
    """The user's command, if it may be run, and fails in isolation as it did for real."""
    may_download: Callable[[], bool]
    unchecked: list[Unchecked]
    """It gets whycuda's own faults, each of which costs only one hypothesis or kind."""
    best: Path | None = None
    """What gets furthest past the first failing line."""
    by_hand: Path | None = None
    """What works but needs the shell. It becomes the best unless a repair works too."""
    hint: Path | None = None
    """What helps without getting past that line."""
    workarounds: list[tuple[Lead, str]] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)
    not_tried: dict[str, str] = field(default_factory=dict)
    """Hypotheses, each with the reason."""
    in_vain: list[tuple[Action, ...]] = field(default_factory=list)
    """The actions of the remedies with which the first failure stayed the same."""
    was_refused_a_download: bool = False
    is_complete: bool = False
    """Whether it came to its end, rather than to that of the budget or to an interruption."""
    ran_long: list[Variation] = field(default_factory=list)
    """The changes with which the command was still running well after a long trial."""
    _worked_around: set[str] = field(default_factory=set)
    """The hypotheses that gave a workaround, and so are not ruled out."""
    _detours: list[Step] = field(default_factory=list)
    _met: list[Failure] = field(default_factory=list)
    """The failures that have been looked into."""
    _queue: list[tuple[tuple[float, ...], _Task]] = field(default_factory=list)
    _order: Iterator[int] = field(default_factory=itertools.count)

    def run(self) -> None:
        """Search until the command works, nothing is left to try, or the budget is spent."""
        self._open(Path((), Odds.EVIDENT, 0, self.first), self.first)
        try:
            while self._queue and not (self.best and self.best.last is None):
                self._work_on(self._queue[0][1])
                is_little_left = all(it.hypothesis.turn > Odds.LIKELY for _, it in self._queue)
                if is_little_left and not (self.best or self.by_hand):
                    self._open_detours()
            self.is_complete = True
        except OutOfTime:
            self.not_tried |= dict.fromkeys(self._waiting(), "the time was up; --budget gives more")
        finally:
            left = {*self.not_tried, *self._waiting(), *self._worked_around}
            self.ruled_out = [it for it in self.ruled_out if it not in left]
        if self.by_hand and not (self.best and self.best.last is None):
            self.best = self.by_hand

    def _waiting(self) -> list[str]:
        return [task.hypothesis.about for _, task in sorted(self._queue)]

    def _open(self, path: Path, inquiry: Inquiry, least: Odds | None = None) -> None:
        failure = inquiry.failure
        is_bug = failure.looks_like_a_bug
        is_repeat = any(it.place == failure.place and it.says_the_same(failure) for it in self._met)
        self._met.append(failure)
        for hypothesis in all_hypotheses(inquiry, self.unchecked):
            is_too_dear = is_bug and hypothesis.turn + hypothesis.downloads > Odds.POSSIBLE
            is_too_dear &= not hypothesis.even_for_a_bug
            if not is_too_dear and (least is None or hypothesis.turn <= least):
                self._push(_Task(path, inquiry, hypothesis, is_repeat=is_repeat))

    def _push(self, task: _Task) -> None:
        path, hypothesis = task.path, task.hypothesis
        # Getting past a line is worth much. Getting further within one may be a blind alley.
        worth = path.lines_passed * 2 - (len(path.leads) - path.lines_passed) / 2
        rank = hypothesis.turn - worth + (task.leads is not None) + task.is_repeat
        heapq.heappush(self._queue, ((rank, hypothesis.downloads, next(self._order)), task))

    def _work_on(self, task: _Task) -> None:
        """Try the first task's leads until one helps. It stays in the queue if time runs out."""
        about, helpful = task.hypothesis.about, None
        leads = task.leads
        is_tried = False
        with guarded(about, self.unchecked):
            try:
                if task.hypothesis.downloads and not self.may_download():
                    self.was_refused_a_download = True
                    raise StepError("that needs a download, which was not allowed")
                leads = leads or iter(task.hypothesis.leads())
                helpful = next(filter(None, (self._follow(task, lead) for lead in leads)), None)
                is_tried = True
            except StepError as error:
                self.not_tried[about] = str(error)
        heapq.heappop(self._queue)
        if helpful:
            self._push(task._replace(leads=leads))
            self._take(helpful)
        elif is_tried and not (task.path.leads or task.leads):
            self.ruled_out += [about] * (about not in self.ruled_out)

    def _follow(self, task: _Task, lead: Lead) -> Path | None:
        """Try a lead, on the whole command too, and return the longer path if it helps."""
        inquiry, path = task.inquiry, task.path
        subject, outcome = inquiry.subject, inquiry.attempt(lead.variation)
        if outcome.helps and self.whole and not subject.is_whole:
            subject = self.whole._replace(failure=inquiry.failure)
            outcome = inquiry.bench.attempt(subject, inquiry.after_kept(lead.variation))
        if outcome.is_still_running and subject.is_whole and not lead.workaround:
            outcome = self._watched_longer(subject, inquiry, lead)
        left = outcome.failure
        is_a_circle = path.leads and left and self.first.failure.says_the_same(left)
        if not outcome.trace or (is_a_circle and not path.lines_passed):
            return None
        step = Step(path, inquiry, lead, task.hypothesis.odds, subject, outcome)
        why = lead.workaround or why_a_workaround(lead.variation, subject.failure, outcome.trace)
        if outcome.verdict == "same" and not path.leads:
            self.in_vain += (it.actions for it in lead.finding.remedies[:1])
        if not outcome.helps:
            self._detours += [step] * (not why and _may_uncover_a_second_fault(step))
            return None
        if why:
            self.workarounds.append((lead, why))
            self._worked_around.add(task.hypothesis.about)
            return None
        return step.taken()

    def _watched_longer(self, subject: Subject, inquiry: Inquiry, lead: Lead) -> Outcome:
        """Repeat a trial for longer, since the change may cause a failure further on."""
        change = inquiry.after_kept(lead.variation)
        longer = change._replace(words=f"{change.words}, for longer")
        outcome = inquiry.bench.repeat(subject, longer, run_on=LONG_RUN_ON)
        self.ran_long += [change] * outcome.is_still_running
        return outcome

    def _open_detours(self) -> None:
        for step in self._detours[:_MOST_DETOURS]:
            if (path := step.taken()).last:
                self._open(path, path.last, Odds.LIKELY)
        self._detours.clear()

    def _take(self, path: Path) -> None:
        if path.needs_the_shell:
            self.by_hand = self.by_hand or path
            self._keep_only_likely()
            return
        if not path.last or path.lines_passed > (self.best.lines_passed if self.best else 0):
            self.best = path
            if path.last:
                self._drop_other_ways(path, path.last.failure)
        self.hint = self.hint or path
        is_open = path.last and not path.last.failure.may_come_from_isolation
        if path.last and is_open and len(path.leads) - path.lines_passed < _MOST_CHANGES:
            self._open(path, path.last)

    def _drop_other_ways(self, path: Path, left: Failure) -> None:
        """Drop the other ways past a line, if they would meet the same failure behind it."""
        if left.looks_like_a_bug or left.may_come_from_isolation:
            if path.moves_packages and left.is_about_a_package:  # the move may have caused it
                self._keep_only_likely()
            else:
                self._queue.clear()

    def _keep_only_likely(self) -> None:
        self._queue = sorted(it for it in self._queue if it[1].hypothesis.turn <= Odds.LIKELY)


def _may_uncover_a_second_fault(step: Step) -> bool:
    """Whether a change turned the first failure into another, on the same line.

    The traces cannot tell if that comes later, so it is followed only when little else is left.
    """
    before, after = step.ran.failure, step.outcome.failure
    if step.path.leads or step.odds == Odds.REMOTE or step.outcome.verdict != "other":
        return False
    return bool(after and after.place == before.place)
