"""The trials of `solve` as people read them."""

from whycuda.model.results.solve import SolveReport, TrialSummary, TrialVerdict
from whycuda.report import text

_CHANGE_WIDTH, _SHORTEST_ERROR = 46, 38
_VERDICTS: dict[TrialVerdict, tuple[str, str | None]] = {
    "passes": ("gets past it", "green"),
    "past": ("gets past it, and fails later", "yellow"),
    "further": ("gets further", "yellow"),
    "same": ("fails the same way", None),
    "other": ("fails in another way", None),
    "undecided": ("gives no answer", None),
}


def ruled_out_words(report: SolveReport) -> str:
    """Return the sentence on what was tried in vain, or nothing."""
    return f"Ruled out: {'; '.join(report.ruled_out)}." if report.ruled_out else ""


def trial_line(trial: TrialSummary, *, width: int = 100, home: str = "") -> str:
    """Return a trial's line of progress. Its error is cut to fit."""
    words, colour = _VERDICTS[trial.verdict]
    change = text.home_as_tilde(trial.change, home)
    lead = text.printable(f"  trial {trial.number:<2} {change:<{_CHANGE_WIDTH}}  ")
    room = max(width - len(lead) - len(words) - 2, _SHORTEST_ERROR)
    detail = text.home_as_tilde(trial.detail, home)
    detail = detail if len(detail) <= room else f"{detail[: room - 1]}…"
    return lead + text.styled(words, colour) + (text.styled(f": {detail}", dim=True) * bool(detail))
