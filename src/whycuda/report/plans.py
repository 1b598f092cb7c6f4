"""A plan as people read it: the commands, the reasons, then the risks."""

from collections.abc import Iterable, Iterator

from whycuda.model.findings import Report
from whycuda.model.results.plan import Plan, PlannedPackage
from whycuda.report.terminal import render_report
from whycuda.report.text import (
    command_lines,
    file_lines,
    home_as_tilde,
    paragraphs,
    printable,
    styled,
    wrapped,
)


def render_plan(plan: Plan, *, width: int = 100, home: str = "") -> str:
    heading = Report(target=plan.target, machine=plan.machine, gpus=plan.gpus)
    blocks: list[Iterable[str]] = [[render_report(heading, width=width, home=home)]]
    if plan.commands:
        commands = command_lines(plan.commands, {} if plan.shell else plan.by_shell, 2)
        blocks.append([*file_lines(plan.file_lines, 2, home, True), *commands])
    elif plan.packages:
        blocks.append(["There is nothing to install."])
    blocks.append(line for choice in plan.packages for line in _choice(choice, width))
    notes = (home_as_tilde(note, home) for note in plan.notes)
    blocks.append(line for note in notes for line in wrapped(note, width, "· "))
    risks = Report(findings=plan.findings, unchecked=plan.unchecked)
    return paragraphs([*blocks, [render_report(risks, width=width, home=home)]])


def _choice(choice: PlannedPackage, width: int) -> Iterator[str]:
    change = {"install": "", "keep": ", kept", "replace": f", in place of {choice.installed}"}
    yield styled(choice.title, bold=True) + printable(change[choice.action])
    for reason in choice.reasons:
        yield from wrapped(reason, width, "  - ")
