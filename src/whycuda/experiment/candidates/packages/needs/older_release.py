"""Takes an older release of a missing package, where the newest trips over one that is installed.

That leaves the user's own packages as they are, which upgrading them to suit it would not.
"""

from dataclasses import replace

from whycuda.experiment.candidates.packages.findings import variation_for
from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.moves import Move, Mover, Reach
from whycuda.experiment.candidates.packages.needs.need import Need
from whycuda.experiment.candidates.packages.published import IN_STEP
from whycuda.observe.installed.requirements import name_of


def in_step_with_installed(mover: Mover, need: Need, newest: Move) -> Move:
    """Return the move to a release of that package's time if it gets past the line, or `newest`."""
    installed, name = mover.installed, name_of(need.requirement)
    if name in installed.packages:
        return newest
    outcome = installed.inquiry.attempt(variation_for(installed, newest))
    failure = outcome.failure
    if not (outcome.verdict in ("further", "other") and failure and failure.process):
        return newest
    after = Installed(replace(installed.inquiry, failure=failure), failure.process)
    blamed = [] if after.only_lacks_a_package else after.involved
    day = mover.published.release_date(blamed[0]) if blamed else None
    versions = need.requirement.specifier & mover.allowed(name, Reach.ALONE)
    then = mover.published.newest(name, versions, day + IN_STEP) if day else None
    older = mover.move({name: then}, Reach.ALONE) if then else None
    verdict = older and installed.inquiry.attempt(variation_for(installed, older)).verdict
    return older if older and verdict in ("past", "passes") else newest
