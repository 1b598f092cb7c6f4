"""What to say of a variable that a trial has proved wrong, and where it was set."""

import os
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whycuda.experiment.candidates.variables.parts import Part, remaining_value, without
from whycuda.experiment.candidates.variables.places import place_of
from whycuda.experiment.inquiry import Inquiry, Lead
from whycuda.experiment.shared_gpus import VISIBLE
from whycuda.model.actions import Action, DropFromList
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.repairs import SetVariable
from whycuda.observe.machine.assignments import LISTS
from whycuda.rules.describing import listed
from whycuda.rules.findings import machine_finding
from whycuda.snapshots.credentials import without_secrets

_LONGEST_VALUE = 100
_CAUSES = {
    VISIBLE: "gpu-hidden",
    "LD_LIBRARY_PATH": "library-shadowed",
    "LD_PRELOAD": "library-shadowed",
    "PYTHONPATH": "package-conflict",
    "PYTHONUSERBASE": "package-conflict",
}
_EFFECTS = {"status": "fail", "hang": "hang", "no-gpu": "run without the GPU"}


def lead_for(inquiry: Inquiry, parts: Sequence[Part]) -> Lead:
    """Return the lead that takes these parts away."""
    what = listed([_described(inquiry, part) for part in parts])
    verb = "makes" if len(parts) == 1 else "each make"
    places = {part: part.set_at or place_of(inquiry, part) for part in parts}
    evidence = [
        Evidence("set in", str(place), names=(part.name,))
        for part, place in places.items()
        if place
    ]
    lines = listed(list(dict.fromkeys(str(place) for place in places.values() if place)))
    actions = tuple(_shell_actions(inquiry, parts))
    if not actions:
        advice = f"remove or correct {'that setting' if lines else what} in {lines or 'the script'}"
    else:
        them = listed([f"{it.entry} from " * bool(it.entry) + it.name for it in parts])
        advice = without_secrets(f"remove {them} in this shell")
        advice += f", and in {lines}" * bool(lines)
    finding = machine_finding(
        _cause(inquiry, parts[0]),
        parts[0].name,
        f"{what} {verb} the command {_EFFECTS[inquiry.failure.kind]}",
        evidence,
        [Remedy.of(advice, *actions)],
        stage="launch",
    )
    is_python = inquiry.snapshot and inquiry.snapshot.target.kind == "python"
    step = "have this Python ignore " if is_python else "run the command without "
    step += listed([str(it) for it in parts if not it.set_at])
    unproved = f"{what} may play a part, but is not the only reason why the trials fail"
    return Lead(without(parts, inquiry.environ), finding, step, if_unproved=unproved)


def suspicion_of(inquiry: Inquiry, part: Part) -> Finding:
    """Return the finding on a variable that the error names, and that no trial has proved wrong."""
    finding = lead_for(inquiry, [part]).finding
    return replace(
        finding,
        certainty="possible",
        summary=f"the error points at {_described(inquiry, part)}",
        evidence=(Evidence.seen(inquiry.failure.words), *finding.evidence),
        remedies=(Remedy.of(f"check the value of {part.name}"),),
    )


def _cause(inquiry: Inquiry, part: Part) -> str:
    if part.name == "PATH" and os.name == "nt" and inquiry.failure.is_in_import:
        return "library-shadowed"
    return _CAUSES.get(part.name, "config-invalid")


def _described(inquiry: Inquiry, part: Part) -> str:
    if part.entry:
        return str(part)
    value = (inquiry.last_environ if part.set_at else inquiry.environ).get(part.name) or '""'
    shown = value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}…"
    return "the program's own " * bool(part.set_at) + without_secrets(f"{part.name}={shown}")


def _shell_actions(inquiry: Inquiry, parts: Sequence[Part]) -> Iterator[Action]:
    """Yield the actions for the parts that come from the user's shell."""
    shell, given = inquiry.command.environ, inquiry.environ
    own = [it for it in parts if not it.set_at and it.name in shell]
    for part in own:
        if part.name in LISTS and part.entry and part.entry in shell[part.name]:
            yield DropFromList(part.name, part.entry)
    for name in dict.fromkeys(it.name for it in own if it.name not in LISTS):
        words = [it.entry for it in own if it.name == name and it.entry]
        if shell[name] == given[name]:
            yield SetVariable(name, remaining_value(shell[name], words) if words else None)
