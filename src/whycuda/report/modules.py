"""The `module load` line, alone so that it can be copied or piped, and then the reasons."""

from collections.abc import Iterable, Iterator, Sequence

from whycuda.model.findings import Report
from whycuda.model.observed.modules import Solution, Supply
from whycuda.report.terminal import render_report
from whycuda.report.text import MARKS, home_as_tilde, paragraphs, printable, styled, wrapped

_MARKS = {True: MARKS["ok"], False: MARKS["error"], None: MARKS["unchecked"]}
_MOST_NAMES = 6


def render_solution(solution: Solution, *, width: int = 100, home: str = "") -> str:
    heading = Report(target=solution.target, machine=(*solution.machine, solution.module_system))
    left = Report(findings=solution.findings, unchecked=solution.unchecked)
    is_left = (solution.command or solution.closest) and left.errors
    blocks: list[Iterable[str]] = [
        _verdict(solution, width),
        [render_report(heading, width=width, home=home)],
        [f"The closest is `{printable(solution.closest)}`:"] if solution.closest else [],
        _supplies(solution.supplies, home),
        _others(solution, width, home),
        wrapped("After that line, this is left to fix:", width) if is_left else [],
        [render_report(left, width=width, home=home)],
    ]
    return paragraphs(blocks)


def _verdict(solution: Solution, width: int) -> list[str]:
    if solution.command:
        return [styled(solution.command, "cyan")]
    if solution.status == "unsolved":
        lines = wrapped("No choice of modules was found that makes this work.", width)
        return [styled(line, "red", bold=True) for line in lines]
    if solution.loaded:
        return wrapped(f"The loaded modules need no change: {' '.join(solution.loaded)}", width)
    return ["No module is needed."]


def _supplies(supplies: Sequence[Supply], home: str) -> Iterator[str]:
    column = max((len(supply.module) for supply in supplies), default=0)
    for index, supply in enumerate(supplies):
        is_repeated = index and supplies[index - 1].module == supply.module
        name = "" if is_repeated else supply.module
        words = filter(None, (supply.version, supply.path, supply.note))
        yield printable(f"  {name:<{column}}  {home_as_tilde('  '.join(words), home)}".rstrip())


def _others(solution: Solution, width: int, home: str) -> Iterator[str]:
    alike: dict[tuple[bool | None, str], list[str]] = {}
    for other in solution.others:
        alike.setdefault((other.works, other.why), []).append(other.module)
    if alike:
        yield "Other modules:"
    for (works, why), names in alike.items():
        mark, colour = _MARKS[works]
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        text = f"{', '.join(names[:_MOST_NAMES])}{more}: {home_as_tilde(why, home)}"
        yield from (styled(line, colour) for line in wrapped(text, width, f"  {mark} "))
