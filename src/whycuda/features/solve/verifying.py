"""Runs the command once more, after the repair has been made in the real environment."""

from dataclasses import dataclass

from whycuda.experiment.bench import LONG_RUN_ON, RUN_ON, Outcome, Subject, Variation, combined
from whycuda.experiment.failures import Failure
from whycuda.experiment.investigation import Investigation
from whycuda.features.solve.applying import Verification
from whycuda.repair.disk.changes import StepError


@dataclass
class Verifier:
    found: Investigation
    remaining: Failure | None = None
    """How the command still fails."""
    ran_command: bool = False
    was_stopped: bool = False
    """Whether it was still running well, long after the place of the failure."""

    def verify(self) -> Verification:
        found = self.found
        assert found.search
        subject = found.search.whole or found.search.first.subject
        is_hindered = found.remaining and found.remaining.may_come_from_isolation
        if (is_hindered or not subject.is_whole) and found.consent.may_rerun():
            while found.bench.lower_isolation():
                pass
            subject = found.whole
        found.bench.isolation.refresh()
        change = combined([lead.variation for lead in found.proven])
        run_on = RUN_ON if change in found.search.ran_long and not is_hindered else LONG_RUN_ON
        ignored = change.ignored_settings
        try:
            outcome = found.bench.run(subject, Variation("", (), ignored), run_on=run_on)
        except StepError as error:
            return Verification(False, f"the command could not be tried: {error}", subject.is_whole)
        self.was_stopped = bool(outcome.trace and outcome.trace.stopped)
        # After several faults in a row, a trial may have run for longer than this one did.
        is_unmet = self.was_stopped and not is_hindered
        self.remaining = outcome.failure or (found.remaining if is_unmet else None)
        self.ran_command = subject.is_whole
        passed = outcome.verdict in ("passes", "past")
        processes = outcome.trace.processes if outcome.trace else ()
        imported = frozenset(it.module for each in processes for it in each.imports if it.succeeded)
        return Verification(passed, _words(subject, outcome), subject.is_whole, imported)


def _words(subject: Subject, outcome: Outcome) -> str:
    what = "your command" if subject.is_whole else "the import that failed"
    if outcome.failure:
        state = "gets past that failure, and fails later" if outcome.verdict == "past" else "fails"
        return f"{what} {state}: {outcome.failure.words}"
    if not outcome.trace or outcome.verdict == "undecided":
        return f"{what} was stopped before it came to the place of the failure"
    if outcome.verdict == "same":
        return f"{what} prints the same error, and only goes on after it"
    if outcome.trace.stopped:
        return f"{what} got past the failure, and was stopped after {outcome.trace.seconds:.0f} s"
    return f"{what} ran to its end" if subject.is_whole else f"only {what} was run, and it passes"
