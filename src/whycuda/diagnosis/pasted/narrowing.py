"""Rewrites a log's findings with the pasted facts: their causes, remedies and questions."""

from msgspec.structs import replace

from whycuda.diagnosis.pasted.exclusions import pointed_to, ruled_out
from whycuda.diagnosis.pasted.findings import STATED
from whycuda.knowledge.causes import causes
from whycuda.knowledge.steps import ActionEntry, action_of
from whycuda.logs import wording
from whycuda.logs.advice import deciding_step, remedies
from whycuda.logs.messages.facts import about_capability
from whycuda.logs.messages.python_facts import old_python
from whycuda.logs.scanner import Suspicion
from whycuda.logs.templates import Facts, os_of
from whycuda.model.actions import Action, Run, RunWhycuda
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.paste import FactName, Paste, Statement
from whycuda.model.snapshot import Snapshot
from whycuda.rules.hardware import capabilities, driver_cuda, gpus

_CHECK = ("whycuda check",)
_INSTEAD = {
    "gpu-absent": "gpu-not-exposed",
    "driver-missing": "gpu-not-exposed",
    "driver-too-old": "driver-mismatch",
}
"""What makes a program say so where it is not so: it cannot reach the driver, or loads another."""
_ELSEWHERE = "so the program ran in another environment, job or container than the one described"
_OF_MEMORY = ("gpu-busy", "gpu-out-of-memory")
_ANSWERS: dict[tuple[str, ...], tuple[FactName, ...]] = {
    ("nvidia-smi",): ("driver", "driver_answers"),
    ("nvidia-smi", "-L"): ("gpu",),
    ("nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv"): ("gpu", "capability"),
    ("nvcc", "--version"): ("toolkit",),
}


def narrowed_by_paste(suspicion: Suspicion, paste: Paste, snapshot: Snapshot) -> Suspicion:
    """Return the suspicion with only the causes that the facts allow, worded for that machine."""
    if suspicion.finding.severity == "note" or not suspicion.causes:
        return suspicion
    facts = _with_stated_facts(suspicion.facts, paste, snapshot)
    left, why = _causes_left(suspicion, paste, snapshot)
    lead, meaning = suspicion.finding, suspicion.meaning
    if left[0] == "library-wrong-major" and why:
        facts = {**facts, "settled": "yes"}
    if left[0] == lead.cause:
        fix, entries = (meaning.fix, meaning.deciding_entries) if meaning else ((), ())
        told = [it for it in lead.evidence if it.role != "decision"]
        lead = replace(lead, evidence=(*told, *why), remedies=remedies(lead.cause, facts, fix))
    else:
        entries, lead = (), wording.recast(lead, left[0], facts, why, is_guess=suspicion.is_guess)
        told = [it for it in lead.evidence if it.role != "decision"]
        summary = lead.summary if suspicion.is_guess else f"probably: {lead.summary}"
        lead = replace(lead, certainty="possible", summary=summary, evidence=tuple(told))
    if lead.certainty == "possible":
        step = _open_question(lead.cause, facts, entries, paste)
        lead = replace(lead, evidence=(*lead.evidence, step))
    found = [
        _without_answered(it, paste) for it in (lead, *wording.alternatives(lead, left[1:], facts))
    ]
    return suspicion._replace(
        finding=found[0], alternatives=tuple(found[1:]), causes=tuple(left), facts=facts
    )


def with_direct_remedy(fault: Finding, paste: Paste, snapshot: Snapshot) -> Finding:
    """Return a fault with a log's remedies first, where its own first only leads to whycuda."""
    actions = fault.remedies[0].actions if fault.remedies else ()
    if not any(isinstance(it, RunWhycuda) for it in actions):
        return fault
    own = {"system": fault.system, "os": "linux"}
    if (system := snapshot.system(fault.system)) and paste.first("build", system.package):
        own["manager"] = "conda"
    direct = remedies(fault.cause, _with_stated_facts(own, paste, snapshot))
    return replace(fault, remedies=(*direct[:1], *fault.remedies))


def _causes_left(
    suspicion: Suspicion, paste: Paste, snapshot: Snapshot
) -> tuple[list[str], list[Evidence]]:
    """Return the causes in their new order, and the facts that changed it."""
    against = ruled_out(suspicion, paste, snapshot)
    left = [cause for cause in suspicion.causes if cause not in against]
    if (pointed := pointed_to(suspicion, paste)) and pointed[0] not in against:
        cause, statement = pointed
        return [cause, *(it for it in left if it != cause)], [Evidence(STATED, statement.citation)]
    why = "; ".join(dict.fromkeys(against[it] for it in suspicion.causes if it in against))
    instead = _INSTEAD.get(suspicion.causes[0])
    if not left and instead and instead not in against:
        left = [instead]
    if not left:
        return list(suspicion.causes), [Evidence(STATED, f"{why}, {_ELSEWHERE}")]
    return left, [Evidence(STATED, why)] * bool(why)


def _with_stated_facts(own: Facts, paste: Paste, snapshot: Snapshot) -> Facts:
    """Return a message's facts, with those of the machine that it does not give itself."""
    stated = {"driver_cuda": driver_cuda(snapshot), "setting": paste.value("setting")}
    stated["toolkit"] = paste.description.toolkit
    stated["python"] = paste.description.python
    stated["old_python"] = old_python(paste.description.python)
    if len(found := capabilities(snapshot)) == 1:
        stated.update(gpu=gpus(snapshot)[0].name.removeprefix("a "), gpu_capability=found[0])
        stated.update({} if "capability" in own else about_capability(found[0]))
    facts = {name: value for name, value in stated.items() if value} | dict(own)
    if snapshot.host.os == "windows" and ".so" not in own.get("library", ""):
        facts["os"] = "windows"  # a message that shows no system is taken to be from Linux
    return facts


def _open_question(
    cause: str, facts: Facts, entries: tuple[ActionEntry, ...], paste: Paste
) -> Evidence:
    """Return the deciding step, or a whole check where the text has already answered that."""
    asked = tuple(map(action_of, entries)) or causes()[cause].confirm.actions_on(os_of(facts))
    is_answered = any(_answer(action, cause, paste) for action in asked)
    return deciding_step(cause, facts, _CHECK if is_answered else entries)


def _answer(action: Action, cause: str, paste: Paste) -> Statement | None:
    """Return the statement that makes a command needless, if it is one that only asks."""
    asked = _ANSWERS.get(action.words, ()) if isinstance(action, Run) else ()
    if asked and cause in _OF_MEMORY:
        asked = ("used_memory",)
    return next(filter(None, map(paste.first, asked)), None)


def _without_answered(finding: Finding, paste: Paste) -> Finding:
    def told(remedy: Remedy) -> Remedy:
        answers = [_answer(action, finding.cause, paste) for action in remedy.actions]
        if not (answers and answers[0] and all(answers)):
            return remedy
        return Remedy(f"{remedy.stated or remedy.summary}: the text has {answers[0].citation}")

    return replace(finding, remedies=tuple(map(told, finding.remedies)))
