"""Installs the well-known package for a module whose name something else has taken."""

import os
from collections.abc import Iterator

from msgspec.structs import replace
from packaging.requirements import Requirement

from whycuda.experiment.candidates.common.owners import owners_of
from whycuda.experiment.candidates.installations.reinstalling import origin_of
from whycuda.experiment.candidates.installations.touched import Touched
from whycuda.experiment.candidates.packages.findings import lead_in_place_of
from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.moves import Mover
from whycuda.experiment.candidates.packages.releases.neighbours import replacing
from whycuda.experiment.inquiry import Hypothesis, Lead, Odds
from whycuda.knowledge.modules import well_known_modules
from whycuda.model.findings import Evidence
from whycuda.model.requirements import normalised, requirement_name


def hypotheses(touched: Touched, site: str, module: str) -> Iterator[Hypothesis]:
    """Yield the hypothesis on a package that was installed by the module's name, by mistake.

    A folder that an uninstallation has left takes the name as well.
    """
    if not (wanted := well_known_modules().get(module)):
        return
    name, folder, owners = (
        requirement_name(wanted),
        os.path.join(site, module),
        owners_of(module, site),
    )
    is_bare = os.path.isdir(folder) and not os.path.exists(os.path.join(folder, "__init__.py"))
    if any(it.name == name for it in owners) or not set(owners) <= set(touched.installed):
        return
    # One from a repository or from conda was chosen on purpose, and may bear any name.
    is_by_name = not any(origin_of(it) or it.installer == "conda" for it in owners)
    if is_by_name and [it.name for it in owners] == [normalised(module)]:
        summary = f"{owners[0]} is another project than {name}, whose module `{module}` is wanted"
    elif is_bare and not owners:
        summary = f"{name} is not installed, and the folder that it has left imports as empty"
    else:
        return
    evidence = (Evidence("imported", folder),)

    def leads() -> Iterator[Lead]:
        mover = Mover(Installed(touched.inquiry, touched.process))
        version = mover.published.newest(name, Requirement(wanted).specifier)
        if move := version and replacing(mover, name, version, [it.name for it in owners]):
            lead = lead_in_place_of(mover.installed, move, module, summary)
            finding = replace(lead.finding, cause="package-conflict", evidence=evidence)
            yield lead._replace(finding=finding)

    yield Hypothesis(f"{name} for `{module}`", Odds.EVIDENT, leads, downloads=True)
