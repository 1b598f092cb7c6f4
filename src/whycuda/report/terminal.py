"""The report as people read it."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from whycuda.model.differences import LastGood
from whycuda.model.findings import Evidence, Finding, GpuVerdict, Remedy, Report, SystemSummary
from whycuda.model.lists import grouped
from whycuda.report import text
from whycuda.report.differences import difference_lines
from whycuda.report.trees import tree_lines

_MOST_CHANGES = 6
_COMMAND_INDENT = 9


def render_report(
    report: Report, *, width: int = 100, home: str = "", verbose: bool = False
) -> str:
    """Return a report as text. Paths and commands are never wrapped, so that they can be copied."""
    parts = (text.home_as_tilde(part, home) for part in (report.target, *report.machine))
    blocks: list[Iterable[str]] = [text.heading_lines(parts, width)]
    blocks.append(_gpu_table(report.gpus, width))
    blocks += [_finding(finding, width, home) for finding in report.findings]
    if report.last_good:
        blocks.append(_last_good(report.last_good, width, None if verbose else _MOST_CHANGES))
    if verbose:
        blocks += [tree_lines(tree, home) for tree in report.trees]
    blocks.append(line for system in report.systems for line in _system(system, width, home))
    pins = map(text.pin_words, report.pins)
    blocks.append([line for pin in pins for line in _wrapped(pin, width, home, "· ")])
    by_reason = grouped((it.why, it.what) for it in report.unchecked)
    left = (f"not checked: {', '.join(whats)}: {why}" for why, whats in by_reason.items())
    blocks.append([line for it in left for line in _wrapped(it, width, home, "? ")])
    return text.paragraphs(blocks)


def _wrapped(words: str, width: int, home: str, lead: str) -> list[str]:
    return text.wrapped(text.home_as_tilde(words, home), width, lead)


def _gpu_table(gpus: Sequence[GpuVerdict], width: int) -> Iterator[str]:
    column = max((len(gpu.title) for gpu in gpus), default=0)
    for gpu in gpus:
        mark, colour = text.MARKS[gpu.status]
        first, *rest = text.wrapped(gpu.words, width, f"{mark} {gpu.title:<{column}}   ")
        yield from (text.styled(mark, colour) + first.removeprefix(mark), *rest)


def _finding(finding: Finding, width: int, home: str) -> Iterator[str]:
    mark, colour = text.MARKS[finding.severity]
    for line in _wrapped(finding.summary, width, home, f"{mark} "):
        yield text.styled(line, colour, bold=finding.severity != "note")
    for line in text.wrapped(verdict_words(finding), width, "    "):
        yield text.styled(line, dim=True)
    yield from _evidence(without_repeats(finding), width, home)
    for index, remedy in enumerate(finding.remedies):
        first = "  Fix, tested: " if finding.evidence_as("trial") else "  Fix: "
        lead = "   or: " if index else first
        yield from _wrapped(remedy_words(remedy), width, home, lead)
        yield from text.file_lines(remedy.file_lines, _COMMAND_INDENT, home, bool(remedy.commands))
        by_shell = {} if remedy.shell else remedy.by_shell
        yield from text.command_lines(remedy.commands, by_shell, _COMMAND_INDENT)


def _evidence(items: Sequence[Evidence], width: int, home: str) -> Iterator[str]:
    label_width = max((len(evidence.label) for evidence in items), default=0)
    for evidence in items:
        lead = text.printable(f"    {evidence.label:<{label_width}}  ")
        yield from text.wrapped_unless_path(text.home_as_tilde(evidence.text, home), width, lead)


def without_repeats(finding: Finding) -> list[Evidence]:
    """Return the evidence, less what a probe saw that the headline or a quoted line says too."""
    said = (finding.summary, *(it.text for it in finding.evidence_as("quote") if it.text))
    return [it for it in finding.evidence if not (it.role == "seen" and it.text.endswith(said))]


def verdict_words(finding: Finding) -> str:
    how = " by experiment" if finding.evidence_as("trial") else ""
    return f"{finding.severity}: {finding.cause}, {finding.certainty}{how}"


def remedy_words(remedy: Remedy) -> str:
    return remedy.summary + " (needs administrator rights)" * remedy.needs_root


def _last_good(good: LastGood, width: int, limit: int | None) -> Iterator[str]:
    when = f"it last worked, on {text.local_date(good.date)}"
    if not good.differences:
        yield from text.wrapped(f"Nothing that whycuda looks at has changed since {when}.", width)
        return
    for line in text.wrapped(f"Changed since {when}:", width):
        yield text.styled(line, bold=True)
    unheaded = [replace(difference, explains=None) for difference in good.differences]
    yield from difference_lines(unheaded, width=width, limit=limit)
    if limit and len(unheaded) > limit:
        yield "    -v lists them all."


def _system(system: SystemSummary, width: int, home: str) -> Iterator[str]:
    mark, colour = text.MARKS[system.status]
    name = f"{system.title} {system.version or ''}".strip()
    first, *rest = text.beside_or_below(f"{mark} {name}   ", system.words, width, "    ")
    yield from (text.styled(mark, colour) + first.removeprefix(mark), *rest)
    yield from _evidence(system.evidence, width, home)
