"""From a failure to a conclusion: the control, the search and the confirmation."""

import linecache
from dataclasses import dataclass, field
from typing import Protocol

from whycuda.experiment.bench import Bench, OutOfTime, Subject, combined
from whycuda.experiment.candidates.kinds import all_hypotheses
from whycuda.experiment.confirmation import fails_every_time, is_confirmed, minimised
from whycuda.experiment.failures import Failure
from whycuda.experiment.inquiry import Inquiry, Lead
from whycuda.experiment.installing import may_need_index
from whycuda.experiment.isolation.base import Isolation
from whycuda.experiment.search import Search
from whycuda.experiment.subjects import Control, control
from whycuda.model.findings import Finding, Unchecked
from whycuda.model.snapshot import Snapshot

_SECOND_LOOKS = 3


class Consent(Protocol):
    """What the user agrees to. Each is asked at most once, when it is first needed."""

    reruns: bool | None
    """The answer of `may_rerun`, or None if the user has yet to be asked."""

    def may_download(self) -> bool: ...

    def may_rerun(self) -> bool:
        """Whether the user's own code may run again where nothing keeps it from doing harm."""


@dataclass
class Investigation:
    """Its fields hold what has been learnt, so that they can be reported after an interruption."""

    bench: Bench
    whole: Subject
    snapshot: Snapshot | None
    findings: tuple[Finding, ...]
    consent: Consent
    search: Search | None = None
    suspicions: list[Finding] = field(default_factory=list)
    """What the candidates saw in the first failure, and no trial has refuted."""
    proven: tuple[Lead, ...] = ()
    remaining: Failure | None = None
    """How the command fails later on, with the proven changes."""
    is_flaky: bool = False
    never_failed_again: bool = False
    ran_out_of_time: bool = False
    unchecked: list[Unchecked] = field(default_factory=list)

    def run(self) -> None:
        try:
            found = self._control()
        except OutOfTime:
            self.unchecked.append(Unchecked("any change", "the time was up; --budget gives more"))
            found, self.ran_out_of_time = Control(None), True
        whole = self.whole
        subject = found.subject or whole
        first = Inquiry(
            self.bench, whole.command, whole.failure, subject, self.snapshot, self.findings
        )
        self.suspicions = first.suspicions
        if not found.subject:
            if not self.is_flaky:  # none can be tried, but they leave their suspicions
                all_hypotheses(first, self.unchecked)
            return
        runnable = whole if found.counts_for_command else None
        self.search = Search(first, runnable, self.consent.may_download, self.unchecked)
        self.search.run()
        self.ran_out_of_time = not self.search.is_complete
        if best := self.search.best:
            leads = minimised(self.bench, runnable or found.subject, best)
            self.is_flaky = not is_confirmed(self.bench, found.subject, leads, best.odds)
            if not self.is_flaky:
                self.proven, self.remaining = leads, best.last.failure if best.last else None
        elif not self.search.workarounds:
            self.is_flaky = not fails_every_time(self.bench, found.subject)

    @property
    def lacks_downloads(self) -> bool:
        """Whether a failure remains for which some trials were not allowed to download."""
        is_open = self.remaining or not (self.proven or self.is_flaky)
        return bool(is_open and self.search and self.search.was_refused_a_download)

    @property
    def needs_the_shell(self) -> bool:
        """Whether only the user's shell can make the proven changes."""
        return bool(self.search and self.search.best and self.search.best.needs_the_shell)

    def reconsider(self) -> None:
        """Try the proven changes again, after the real repair has failed where they passed."""
        assert self.search
        subject = self.search.whole or self.search.first.subject
        change = combined([lead.variation for lead in self.proven])
        if not all(self.bench.repeat(subject, change).helps for _ in range(_SECOND_LOOKS)):
            self.proven, self.remaining, self.is_flaky = (), None, True

    def _control(self) -> Control:
        """Leave the bench in the best isolation in which the command fails as it did for real."""
        bench = self.bench
        needs_index = may_need_index(self.whole.failure.trace)
        while True:
            if needs_index and bench.isolation.is_safe:
                bench.isolation.serves_installers = self.consent.may_download()
            may_run = bench.isolation.is_safe or bool(self.consent.reruns)
            found = control(bench, self.whole, may_run_command=may_run)
            if not (may_run or found.subject) and self.consent.may_rerun():
                found = control(bench, self.whole, may_run_command=True)
            self.is_flaky = found.is_flaky
            if found.reference:
                self.whole = found.reference
            if found.counts_for_command:
                self.unchecked.clear()
            elif not (found.is_flaky or (found.subject and not found.of_command)):
                self._note_refusal(bench.isolation, found)
            is_next_worth_it = found.of_command and not found.counts_for_command
            if found.is_flaky or (found.subject and not is_next_worth_it):
                return found
            # The imports alone are better than running the user's code unguarded.
            if not bench.lower_isolation(only_safe=bool(found.subject)):
                return found

    def _note_refusal(self, isolation: Isolation, found: Control) -> None:
        what = "your command " + ("in isolation" if isolation.is_safe else "without isolation")
        if not found.of_command:
            why = "it could then change your files or use the network, which --rerun allows"
        elif failure := found.of_command.failure:
            lacks = "has no network, and may not change your files"
            if may_need_index(failure.trace) and not isolation.serves_installers:
                lacks = "may download packages only if you agree, as with --yes"
            elif not failure.may_come_from_isolation:
                lacks = "gets no input from the keyboard or a pipe" * _may_have_read_input(failure)
            why = f"a trial {lacks}, and " * bool(lacks and isolation.is_safe)
            why += f"it fails there in another way: {failure.words}"
        elif found.of_command.verdict == "passes":
            why = "with nothing changed it does not fail there"
            self.never_failed_again = True
        else:
            why = self.bench.trials[-1].detail or "it was stopped before it came to the failure"
        self.unchecked[:] = (
            *(it for it in self.unchecked if it.what != what),
            Unchecked(what, why),
        )


def _may_have_read_input(failure: Failure) -> bool:
    is_at_its_end = any(it.type == "EOFError" for it in failure.errors)
    line = linecache.getline(failure.place.file, failure.place.line) if failure.place else ""
    return is_at_its_end or "stdin" in line
