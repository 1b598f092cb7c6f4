"""Judges kept outputs. It runs no tool, so the rules can change after the run."""

import json
import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lab.gpu.cases import CASES, Case
from lab.gpu.comparison.arena import TIMES, WHYCUDA, kept_output
from lab.gpu.comparison.clues import clue
from lab.rivals.tables import count, squeezed, table
from lab.rivals.tools import CRASH, RIVALS, Rival

TOOLS = (WHYCUDA, *(rival.name for rival in RIVALS))

_TWIN = "healthy"
"""The case that a broken one is held against."""


@dataclass(frozen=True)
class Verdict:
    """The lines that earned the tool each mark, or None."""

    named: str | None
    error: str | None


def judge_whycuda(case: Case, output: str) -> Verdict:
    """A stricter rule than the others': only its first finding can name the cause."""
    try:
        findings = json.JSONDecoder().raw_decode(output)[0]["findings"]
    except ValueError:
        return Verdict(None, "no report")
    lines = {
        severity: [
            f"{it['cause']}: {it['summary']}" for it in findings if it["severity"] == severity
        ]
        for severity in ("error", "warning")
    }
    first = (lines["error"] + lines["warning"])[:1] if case.cause else []
    return Verdict(_first(first, f"^({case.cause}):"), next(iter(lines["error"]), None))


def judge_rival(rival: Rival, case: Case, output: str, twin_output: str) -> Verdict:
    lines = output.splitlines()
    usual = set(map(squeezed, twin_output.splitlines()))
    news = [line for line in lines if squeezed(line) not in usual]
    named = _first(news, clue(case.cause)) if case.cause else None
    return Verdict(named, _first(lines, f"{rival.error}|{CRASH}"))


def summarise(outputs: Path, names: Iterable[str]) -> str:
    """Return the line behind each mark, and the tables, for the named cases that are kept."""
    chosen = {name for name in names if kept_output(outputs, name, TOOLS[-1]).exists()}
    if _TWIN not in chosen:
        return f"nothing to compare: that needs the case `{_TWIN}`"
    judged = [(case, _judge(case, outputs)) for case in CASES if case.name in chosen]
    parts = [*(_evidence(*each) for each in judged), _score_table(judged)]
    if (outputs / TIMES).exists():
        parts.append(_time_table(json.loads((outputs / TIMES).read_text())))
    return "\n\n".join(parts)


def _judge(case: Case, outputs: Path) -> dict[str, Verdict]:
    def read(name: str, tool: str) -> str:
        return kept_output(outputs, name, tool).read_text(encoding="utf-8")

    verdicts = {WHYCUDA: judge_whycuda(case, read(case.name, WHYCUDA))}
    for rival in RIVALS:
        usual = read(_TWIN, rival.name) if case.cause else ""
        verdicts[rival.name] = judge_rival(rival, case, read(case.name, rival.name), usual)
    return verdicts


def _first(lines: Iterable[str], pattern: str | re.Pattern[str]) -> str | None:
    return next((squeezed(line) for line in lines if re.search(pattern, line)), None)


def _evidence(case: Case, verdicts: dict[str, Verdict]) -> str:
    lines = [f"{case.name}: {case.cause or 'healthy'}"]
    for tool, verdict in verdicts.items():
        lines += [f"  {tool:18} {mark}  {line}" for mark, line in vars(verdict).items() if line]
    return "\n".join(lines)


def _score_table(judged: list[tuple[Case, dict[str, Verdict]]]) -> str:
    broken = [verdicts for case, verdicts in judged if case.cause]
    healthy = [verdicts for case, verdicts in judged if not case.cause]
    rows = [
        (
            tool,
            count([each[tool].named for each in broken]),
            count([each[tool].error for each in broken]),
            count([each[tool].error for each in healthy]),
        )
        for tool in TOOLS
    ]
    return table(("Tool", "Cause named", "Any error", "False errors"), rows)


def _time_table(seconds: dict[str, list[float]]) -> str:
    medians = {tool: statistics.median(each) for tool, each in seconds.items()}
    rows = [
        (
            tool,
            f"{medians[tool]:.2f} s",
            f"{min(each):.2f} to {max(each):.2f} s",
            f"{medians[tool] / medians[WHYCUDA]:.1f}",
        )
        for tool, each in seconds.items()
    ]
    return table(("Time", "Median", "Range", "Times whycuda's"), rows)
