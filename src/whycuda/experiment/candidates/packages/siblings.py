"""Tries in place of a suspect the other packages that are known to hold the same module."""

from collections.abc import Iterator, Sequence
from functools import partial

from packaging.requirements import Requirement

from whycuda.experiment.candidates.packages.findings import lead_in_place_of
from whycuda.experiment.candidates.packages.moves import Mover
from whycuda.experiment.candidates.packages.needs.need import YOUR_CODE
from whycuda.experiment.candidates.packages.published import version_of
from whycuda.experiment.candidates.packages.releases.neighbours import replacing
from whycuda.experiment.candidates.packages.suspects.suspect import Suspect
from whycuda.experiment.inquiry import Hypothesis, Lead, Odds
from whycuda.knowledge.modules import siblings_of
from whycuda.observe.installed.requirements import name_of
from whycuda.repair.packages.dependencies import is_met


def hypotheses(mover: Mover, suspects: Sequence[Suspect]) -> Iterator[Hypothesis]:
    for suspect in (it for it in suspects if it.provides or not it.lack):
        for sibling in map(Requirement, siblings_of(suspect.name)):
            drops_the_gpu = "cpu" in sibling.name and "cpu" not in suspect.name
            if not (drops_the_gpu or is_met(sibling, mover.installed.packages)):
                about, leads = (
                    f"{sibling} for {suspect.name}",
                    partial(_leads, mover, suspect, sibling),
                )
                odds = suspect.odds if suspect.lack else max(suspect.odds, Odds.POSSIBLE)
                yield Hypothesis(about, odds, leads, downloads=True)


def _leads(mover: Mover, suspect: Suspect, sibling: Requirement) -> Iterator[Lead]:
    installed, name, lack = mover.installed, name_of(sibling), suspect.lack
    same = f"=={version_of(installed.packages[suspect.name]).public}"
    newest = partial(mover.published.newest, name)
    versions = filter(None, map(newest, (sibling.specifier & same, sibling.specifier)))
    fitting = (it for it in versions if not (lack and lack.shows_in(mover.fetch({name: it})[name])))
    version = next(fitting, None)
    family = (name_of(Requirement(it)) for it in siblings_of(name))
    rivals = [it for it in family if it in installed.packages and it != name]
    if move := version and replacing(mover, name, version, rivals):
        own = installed.title(suspect.name)
        user = installed.title(suspect.partner) if suspect.partner else YOUR_CODE
        summary = lack.describe(user, own) if lack else f"{own} does not work here"
        yield lead_in_place_of(installed, move, suspect.name, f"{summary}, unlike {name} {version}")
