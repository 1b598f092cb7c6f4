"""Every kind of candidate. Among hypotheses of equal odds and cost, the earlier kind goes first."""

from collections.abc import Callable, Iterable

from whycuda.experiment.candidates import advice, guarded_imports, scripts
from whycuda.experiment.candidates.import_path import hiding, project
from whycuda.experiment.candidates.installations import hypotheses as installations
from whycuda.experiment.candidates.packages import hypotheses as packages
from whycuda.experiment.candidates.prerequisites import hypotheses as prerequisites
from whycuda.experiment.candidates.prerequisites import import_order
from whycuda.experiment.candidates.state import hypotheses as state
from whycuda.experiment.candidates.switches import asked, declared, guessed
from whycuda.experiment.candidates.variables import dropping
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Odds
from whycuda.model.findings import Unchecked
from whycuda.model.guard import Guard

_KINDS: tuple[Callable[[Inquiry], Iterable[Hypothesis]], ...] = (
    scripts.hypotheses,
    advice.hypotheses,
    hiding.hypotheses,
    project.hypotheses,
    installations.hypotheses,
    state.hypotheses,
    dropping.hypotheses,
    prerequisites.hypotheses,
    import_order.hypotheses,
    declared.hypotheses,
    asked.hypotheses,
    guessed.hypotheses,
    packages.hypotheses,
)


def all_hypotheses(inquiry: Inquiry, unchecked: list[Unchecked]) -> list[Hypothesis]:
    """Return those of every kind. A kind that itself fails is added to `unchecked`."""
    guard = Guard("some kinds of change", unchecked)

    def of_each_kind(about: Inquiry) -> list[Hypothesis]:
        return [hypothesis for kind in _KINDS for hypothesis in guard(kind, about)]

    found = [*guard(guarded_imports.hypotheses, inquiry, of_each_kind), *of_each_kind(inquiry)]
    return [it for it in found if it.turn == Odds.EVIDENT or not inquiry.is_settled]
