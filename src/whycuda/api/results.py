"""The results that the API returns, which print as the commands' do."""

from collections.abc import Sequence
from typing import Any, TypeVar

import click
from msgspec.structs import asdict, replace

from whycuda.features.check.presenting import without_names
from whycuda.model.findings import Report
from whycuda.model.results.fix import FixReport, RepairStep
from whycuda.model.results.plan import Plan
from whycuda.model.results.solve import SolveReport
from whycuda.report.terminal import render_report

_Shown = TypeVar("_Shown", bound="_Printable")


class _Printable(Report, frozen=True, kw_only=True):
    """A notebook is saved and passed on with what its cells show, so that form is redacted."""

    @classmethod
    def of(cls: type[_Shown], report: Report, **more: object) -> _Shown:
        return cls(**{**asdict(report), **more})

    def __str__(self) -> str:
        return click.unstyle("\n\n".join(filter(str.strip, self._paragraphs())))

    def _paragraphs(self) -> Sequence[str]:
        return [render_report(self)]

    def _to_paste(self) -> object:
        return [it.remedies for it in self.findings]

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self._in_a_cell()))

    def _in_a_cell(self) -> Report:
        shown = self.of(without_names(self))
        if shown._to_paste() == self._to_paste():
            return shown
        return replace(shown, target=f"{shown.target} (names hidden: print() shows your paths)")


class ShownReport(_Printable, frozen=True, kw_only=True):
    def _repr_html_(self) -> str:
        from whycuda.report.sharing.documents import report_document
        from whycuda.report.sharing.html import render_fragment

        return render_fragment(report_document(self._in_a_cell()))


class ShownPlan(Plan, _Printable, frozen=True, kw_only=True):
    def _paragraphs(self) -> Sequence[str]:
        from whycuda.report.plans import render_plan

        return [render_plan(self)]

    def _to_paste(self) -> object:
        return self.commands, super()._to_paste()


class ShownFix(FixReport, _Printable, frozen=True, kw_only=True):
    def _paragraphs(self) -> Sequence[str]:
        return [render_report(self), *_on_repair(self.steps, self.repair)]


class SolveResult(SolveReport, _Printable, frozen=True, kw_only=True):
    """What `whycuda solve --json` writes, and what the command printed."""

    output: str = ""
    """The last megabyte of its real run, with standard output and standard error together."""

    def _paragraphs(self) -> Sequence[str]:
        from whycuda.report.trials import ruled_out_words

        verdict = render_report(self), ruled_out_words(self), self.summary
        return [*verdict, *_on_repair(self.steps, self.repair)]


def _on_repair(steps: Sequence[RepairStep], repair: str | None) -> Sequence[str]:
    from whycuda.report.repairs import render_steps

    if repair:
        return render_steps(steps), f"`whycuda.undo({repair!r})` takes this back."
    is_planned = any(step.state == "planned" for step in steps)
    return render_steps(steps), "`apply=True` carries out this plan." * is_planned
