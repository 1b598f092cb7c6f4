"""Judges kept outputs. It runs no tool, so the rules can change after the run."""

import json
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import cases
from lab.gpu import cases as gpu_cases
from lab.rivals.arena import TIMES, WHYCUDA, kept_output
from lab.rivals.clues import clue
from lab.rivals.tools import RIVALS, Rival

TOOLS = (WHYCUDA, *(rival.name for rival in RIVALS))

_CRASH = r"^Traceback \(most recent|^killed by SIG"
_ABORT_WITHOUT_DRIVER = re.compile(r".*libcuda\.so\.1: cannot open.*\s+killed by SIGABRT")


@dataclass(frozen=True)
class Trial:
    name: str
    group: str
    """Each has a table of its own."""
    cause: str | None
    twin: str
    """The healthy case that a broken one is held against."""
    has_gpu: bool


@dataclass(frozen=True)
class Verdict:
    """The lines that earned the tool each mark, or None."""

    named: str | None
    error: str | None


def all_trials() -> Iterator[Trial]:
    for case in gpu_cases.CASES:
        if case.comparable:
            yield Trial(case.name, "On a GPU", case.cause, "healthy", has_gpu=True)
    for case in cases.CASES:
        if case.comparable:
            has_torch = any("torch" in each for each in (*case.base.wheels, *case.base.conda))
            group = f"Without a GPU, {'with' if has_torch else 'without'} PyTorch"
            yield Trial(case.name, group, case.cause, cases.healthy_twin(case).name, has_gpu=False)


def judge_whycuda(trial: Trial, output: str) -> Verdict:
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
    first = (lines["error"] + lines["warning"])[:1] if trial.cause else []
    return Verdict(_first(first, f"^({trial.cause}):"), next(iter(lines["error"]), None))


def judge_rival(rival: Rival, trial: Trial, output: str, twin_output: str) -> Verdict:
    lines = (output if trial.has_gpu else _ABORT_WITHOUT_DRIVER.sub("", output)).splitlines()
    complaints = [line for line in lines if trial.has_gpu or not re.search(rival.no_gpu, line)]
    usual = set(map(_squeezed, twin_output.splitlines()))
    news = [line for line in lines if _squeezed(line) not in usual]
    named = _first(news, clue(trial.cause)) if trial.cause else None
    return Verdict(named, _first(complaints, f"{rival.error}|{_CRASH}"))


def summarise(outputs: Path, names: Iterable[str], evidence: bool = False) -> str:
    """Tables in Markdown, of those named cases that are kept with their healthy twins."""
    chosen = set(names)
    groups: dict[str, dict[Trial, dict[str, Verdict]]] = {}
    for trial in all_trials():
        needed = (trial.name, trial.twin) if trial.cause else (trial.name,)
        files = (kept_output(outputs, name, tool) for name in needed for tool in TOOLS)
        if trial.name in chosen and all(file.exists() for file in files):
            groups.setdefault(trial.group, {})[trial] = _judge(trial, outputs)
    parts = [_evidence(*each) for group in groups.values() for each in group.items() if evidence]
    parts += [_score_table(title, group) for title, group in groups.items()]
    if (outputs / TIMES).exists():
        parts.append(_time_table(json.loads((outputs / TIMES).read_text())))
    return "\n\n".join(parts) or "nothing to compare: a broken case needs its healthy twin"


def _judge(trial: Trial, outputs: Path) -> dict[str, Verdict]:
    def read(name: str, tool: str) -> str:
        return kept_output(outputs, name, tool).read_text(encoding="utf-8")

    verdicts = {WHYCUDA: judge_whycuda(trial, read(trial.name, WHYCUDA))}
    for rival in RIVALS:
        usual = read(trial.twin, rival.name) if trial.cause else ""
        verdicts[rival.name] = judge_rival(rival, trial, read(trial.name, rival.name), usual)
    return verdicts


def _first(lines: Iterable[str], pattern: str | re.Pattern[str]) -> str | None:
    return next((_squeezed(line) for line in lines if re.search(pattern, line)), None)


def _squeezed(line: str) -> str:
    """Columns are as wide as their longest cell, which differs from case to case."""
    return " ".join(line.split())


def _evidence(trial: Trial, verdicts: dict[str, Verdict]) -> str:
    lines = [f"{trial.name}: {trial.cause or 'healthy'}"]
    for tool, verdict in verdicts.items():
        lines += [f"  {tool:18} {mark}  {line}" for mark, line in vars(verdict).items() if line]
    return "\n".join(lines)


def _score_table(title: str, group: dict[Trial, dict[str, Verdict]]) -> str:
    broken = [verdicts for trial, verdicts in group.items() if trial.cause]
    healthy = [verdicts for trial, verdicts in group.items() if not trial.cause]

    def count(lines: Sequence[str | None]) -> str:
        return f"{sum(map(bool, lines))} of {len(lines)}"

    rows = [
        (
            tool,
            count([each[tool].named for each in broken]),
            count([each[tool].error for each in broken]),
            count([each[tool].error for each in healthy]),
        )
        for tool in TOOLS
    ]
    return _table((title, "Cause named", "Any error", "False errors"), rows)


def _time_table(seconds: dict[str, list[float]]) -> str:
    medians = {tool: statistics.median(each) for tool, each in seconds.items()}
    rows = [
        (
            tool,
            f"{medians[tool]:.1f} s",
            f"{min(each):.1f} to {max(each):.1f} s",
            f"{medians[tool] / medians[WHYCUDA]:.1f}",
        )
        for tool, each in seconds.items()
    ]
    return _table(("Time", "Median", "Range", "Times whycuda's"), rows)


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (heading, ["---"] * len(heading), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
