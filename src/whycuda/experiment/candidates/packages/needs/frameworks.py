"""Installs a framework that is not there, in the build that suits the machine and the packages."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from packaging.requirements import Requirement

from whycuda.experiment.candidates.common.clues import lacking_modules
from whycuda.experiment.candidates.packages.findings import CAUSE, lead_for
from whycuda.experiment.candidates.packages.moves import Move, Mover
from whycuda.experiment.inquiry import Hypothesis, Lead, Odds
from whycuda.knowledge.builds import fitting_builds
from whycuda.knowledge.install_tables import InstallTable, table_for_module
from whycuda.model.actions import RunWhycuda
from whycuda.model.findings import Remedy
from whycuda.model.versions import major
from whycuda.rules.findings import machine_finding
from whycuda.rules.remedies.builds import needs_of

_MOST_BUILDS = 12


def absent_frameworks(mover: Mover) -> Iterator[Hypothesis]:
    """Yield them as only likely, so that a release which is asked for by name comes first."""
    installed = mover.installed
    for module in sorted(lacking_modules(installed.failure)):
        is_imported = any(it.module == module and it.file for it in installed.process.imports)
        table = table_for_module(module)
        if table and not (is_imported or installed.providers_of(module)):
            summary = f"the program imports `{module}`, and this Python does not have {table.title}"
            remedies = [
                Remedy.of("if another environment has it, run the program with that one's Python"),
                Remedy.of("see which builds suit this GPU", RunWhycuda(("plan", table.package))),
            ]
            finding = machine_finding(CAUSE, table.package, summary, (), remedies, stage="start")
            installed.inquiry.suspect(finding)
            leads = partial(_leads, mover, table, summary)
            yield Hypothesis(f"installing {table.title}", Odds.LIKELY, leads, downloads=True)


def _leads(mover: Mover, table: InstallTable, summary: str) -> Iterator[Lead]:
    """Yield the best build that changes no installed package, then the best that breaks none."""
    installed = mover.installed
    builds = fitting_builds(table.package, needs_of(installed.inquiry.stager.snapshot))
    # NVIDIA's wheels for another CUDA would overwrite those that are here.
    endings = {name.rpartition("-")[2] for name in installed.packages}
    builds = [it for it in builds if f"cu{major(it.cuda)}" in endings] or builds

    def moves() -> Iterator[Move]:
        for build in builds[:_MOST_BUILDS]:
            if move := mover.adding(list(map(Requirement, build.requirements)), build.index_url):
                yield move

    only_adding = (it for it in moves() if installed.packages.keys().isdisjoint(it.versions))
    for move in chain(islice(only_adding, 1), islice(moves(), 1)):
        yield lead_for(installed, move, list(move.versions)[:1], summary)
