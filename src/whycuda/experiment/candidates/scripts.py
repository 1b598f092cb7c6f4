"""Faults of the user's shell script, which only the user can mend."""

import os
import re
from collections.abc import Iterator

from whycuda.experiment.bench import Variation
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Lead, Odds
from whycuda.experiment.intended_environment import Activation, failed_activation
from whycuda.host.shell.variables import Variables
from whycuda.model.actions import AddToList, Run
from whycuda.model.findings import Certainty, Evidence, Finding, Remedy
from whycuda.model.repairs import PinVariables
from whycuda.observe.machine.assignments import LISTS
from whycuda.observe.trace.shell_scripts import shell_scripts_of, statements_in_scripts
from whycuda.rules.findings import machine_finding

_CAUSE = "config-invalid"
_SHOWS_A_RETURN = re.compile(r"\\r|\^M|\r[:'\u2019]")
_WHY_NOT_ACTIVATED = {
    r"source: not found": "start the script with `bash`, since `sh` does not know `source`",
    r"(?i)(conda|shell) init|(conda|mamba): (command )?not found|activate: No such file": (
        'put `eval "$(conda shell.bash hook)"` before that line, or the like for your tool'
    ),
}
_SHORTEST_TELLING = 4


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    command, failure = inquiry.command, inquiry.failure
    if os.name == "nt" or inquiry.kept:
        return
    for path, text in shell_scripts_of(command, failure.trace):
        if "\r\n" in text and _is_a_script(path, text):
            is_seen = _SHOWS_A_RETURN.search(failure.trace.output)
            (inquiry.settle if is_seen else inquiry.suspect)(_of_line_ends(path, bool(is_seen)))
    if activation := failed_activation(command, failure.trace):
        old = inquiry.environ.get("VIRTUAL_ENV")
        if old and not os.path.exists(old):
            inquiry.settle(_of_moved_environment(activation, old))
        else:
            lead = _activating(inquiry, activation)
            inquiry.suspect(lead.finding)
            yield Hypothesis("the script's own environment", Odds.EVIDENT, [lead].copy)
    if not (failure.process and failure.process.is_python):  # or else a pin can try it
        for finding in _of_settings(inquiry):
            inquiry.suspect(finding)


def _is_a_script(path: str, text: str) -> bool:
    """Whether a file is a script, and not some input that the command names."""
    return path.endswith(".sh") or bool(re.match(r"#!.*\b(ba|z|da|k)?sh\b", text))


def _of_line_ends(path: str, is_seen: bool) -> Finding:
    summary = f"{os.path.basename(path)} has Windows line ends (CRLF), which a shell cannot read"
    why = Evidence("why", "the last word of each line gets an unseen character")
    remedy = Remedy.of("convert its line ends", Run(("sed", "-i", r"s/\r$//", path)))
    certainty: Certainty = "proven" if is_seen else "possible"
    return machine_finding(_CAUSE, path, summary, [why], [remedy], certainty, stage="launch")


def _of_moved_environment(activation: Activation, old: str) -> Finding:
    place, prefix = activation
    summary = f"{prefix} was moved from {old}, so activating it has no effect"
    script = os.path.join(prefix, "bin", "activate")
    remedy = Remedy.of(f"make the environment anew, or put the new path into {script}")
    evidence = [Evidence("at", place)]
    return machine_finding(_CAUSE, "activation", summary, evidence, [remedy], stage="launch")


def _activating(inquiry: Inquiry, activation: Activation) -> Lead:
    place, prefix = activation
    folder, python = os.path.join(prefix, "bin"), inquiry.failure.process
    assert python
    summary = f"the script fails to activate {prefix}, and goes on with {python.executable}"
    remedies = [Remedy.of("put that environment first on PATH", AddToList("PATH", (folder,)))]
    output = inquiry.failure.trace.output
    remedies += (
        Remedy.of(it) for sign, it in _WHY_NOT_ACTIVATED.items() if re.search(sign, output)
    )
    evidence = [Evidence("at", place)]
    finding = machine_finding(_CAUSE, "activation", summary, evidence, remedies, stage="launch")
    repair = PinVariables(prepend={"PATH": (folder,)})
    return Lead(Variation(f"with {folder} first on PATH", (repair,)), finding)


def _of_settings(inquiry: Inquiry) -> Iterator[Finding]:
    """Yield the script's settings that bear on the error. No trial can get behind them."""
    failure, variables = inquiry.failure, Variables(inquiry.command.environ)
    words = set(re.findall(r"[\w./+-]*\w", failure.words))
    for place, statement in statements_in_scripts(inquiry.command, failure.trace):
        for name, word in statement.assignments.items():
            value, is_list = variables.expand(word), name in LISTS
            is_given = name in statement.exports or statement.words
            if name == "LD_LIBRARY_PATH" and name not in word and ".so" in failure.words:
                summary = f"the script overwrites {name}, so what your shell puts there is lost"
                advice = f"end that value with `:${name}`, or add the library's folder to it"
            elif is_given and not is_list and len(value) >= _SHORTEST_TELLING and value in words:
                summary, advice = f"the error quotes the script's {name}", "check that value"
            else:
                continue
            evidence, remedies = [Evidence("set in", place)], [Remedy.of(advice)]
            yield machine_finding(_CAUSE, name, summary, evidence, remedies, "possible")
        variables.follow(statement)
