"""Raises a soft limit, and names a hard one with its measured value."""

import math
import re
from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.experiment.bench import Variation
from whycuda.experiment.candidates.common.clues import last_words
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Lead, Odds
from whycuda.model.actions import Run
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.process_limits import KINDS, ProcessLimit, Resource
from whycuda.model.repairs import RaiseLimit
from whycuda.observe.trace.shell_scripts import statements_in_scripts
from whycuda.rules.findings import machine_finding
from whycuda.rules.hardware import gpu_states
from whycuda.rules.machine.process_limits import CAUSE, limit_finding

# What Linux gives a user unless someone lowers it. The other limits are then not set at all.
_USUAL: dict[Resource, int] = {
    "files": 1024,
    "processes": 1 << 15,
    "stack": 8 << 20,
    "locked-memory": 64 << 10,
}
# Other faults are told in these words too, so they count only under a limit that was lowered.
_FAINT_SIGNS: dict[Resource, str] = {
    "files": r"OS call failed|OPERATING_SYSTEM|unable to (?:open|mmap) shared",
    "processes": r"Resource temporarily unavailable",
    "file-size": r"(?i)writ\w* (?:\w+ )?(?:fail|error)|(?:fail\w*|error) (?:to )?writ|short write",
    "time": r"SIGKILL|\bKilled\b",
    "stack": r"SIGSEGV|Segmentation fault",
    "locked-memory": r"(?i)mlock|memlock|locked memory|pin(?:ned|_memory)|HostRegister",
}
_SHARE_THEIR_SIGNS = ("memory", "data", "processes", "time", "stack")
"""With other faults: a full GPU, a scheduler's kill, a wild pointer."""
_HUGE_STACK = 1 << 30


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    failure = inquiry.failure
    said = last_words(failure)
    for limit in (failure.process and failure.process.limits) or inquiry.stager.snapshot.limits:
        is_huge = limit.resource == "stack" and limit.soft >= _HUGE_STACK
        if is_huge and KINDS["processes"].signs.search(said):
            inquiry.suspect(_too_much_stack(inquiry, limit))
        elif (odds := _odds(inquiry, limit, said)) is not None:
            yield from _of_limit(inquiry, _with_place(inquiry, limit), odds)


def _odds(inquiry: Inquiry, limit: ProcessLimit, said: str) -> Odds | None:
    is_lowered, faint = _is_lowered(inquiry, limit), _FAINT_SIGNS.get(limit.resource)
    if limit.kind.signs.search(said) or (is_lowered and faint and re.search(faint, said)):
        if limit.is_tight or limit.resource not in _SHARE_THEIR_SIGNS or "SIGXCPU" in said:
            return Odds.EVIDENT
        return Odds.LIKELY if is_lowered else Odds.POSSIBLE
    if inquiry.failure.looks_like_a_bug:
        return None
    if limit.is_tight:
        return Odds.LIKELY
    may_overflow = limit.resource == "stack" and "SIGSEGV" in said
    is_common = limit.resource == "processes"  # distributions differ widely in it
    return Odds.POSSIBLE if may_overflow or (is_lowered and not is_common) else None


def _is_lowered(inquiry: Inquiry, limit: ProcessLimit) -> bool:
    if limit.resource == "memory":  # whatever is allocated on a GPU takes address space too
        on_gpus = sum(it.memory_total or 0 for it in gpu_states(inquiry.stager.snapshot))
        return limit.soft < limit.kind.tight + on_gpus
    return limit.soft < _USUAL.get(limit.resource, math.inf)


def _of_limit(inquiry: Inquiry, limit: ProcessLimit, odds: Odds) -> Iterator[Hypothesis]:
    repair, title = RaiseLimit(limit.resource), limit.kind.title
    seen = Evidence.seen(inquiry.failure.words)
    finding = limit_finding(limit, seen, "error")
    if limit.soft != limit.hard and repair not in inquiry.kept_repairs:
        if odds == Odds.EVIDENT:  # whatever the trial shows: the hard limit may be too low as well
            inquiry.suspect(finding)
        variation = Variation(f"with a higher limit on {title}", (repair,))
        lead = Lead(variation, finding, f"have this Python raise its limit on {title} as it starts")
        yield Hypothesis(f"the limit on {title}", odds, lambda: [lead])
    elif odds <= Odds.LIKELY:
        if odds == Odds.LIKELY:
            finding = limit_finding(limit, seen, "error", "possible")
        untried = Evidence("untried", "it is a hard limit, which no program can raise for itself")
        inquiry.suspect(replace(finding, evidence=(*finding.evidence, untried)))


def _with_place(inquiry: Inquiry, limit: ProcessLimit) -> ProcessLimit:
    """Return the limit with the line that sets it, in the command's scripts or a start-up file."""
    known = (it for it in inquiry.stager.snapshot.limits if it.resource == limit.resource)
    places = [it.set_in for it in known if it.soft == limit.soft]
    script = statements_in_scripts(inquiry.command, inquiry.failure.trace)
    places += (place for place, it in script if limit.is_set_by(it.words))
    return replace(limit, set_in=places[-1] if places else None)


def _too_much_stack(inquiry: Inquiry, limit: ProcessLimit) -> Finding:
    summary = f"the limit of {limit.amount} on the stack is too high: each thread reserves as much"
    evidence = [Evidence.seen(inquiry.failure.words)]
    if place := _with_place(inquiry, limit).set_in:
        evidence.append(Evidence("set in", place))
    lowering = Run.of("ulimit", "-S", "-s", str(_USUAL["stack"] // limit.kind.unit))
    remedy = Remedy.of("lower it in the shell that starts the program", lowering)
    return machine_finding(CAUSE, "ulimit -s", summary, evidence, [remedy], stage="launch")
