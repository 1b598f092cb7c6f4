"""The packages that provide the modules which are missing.

Anyone can publish a package under a module's name. So one is taken only if an installed package or
the user's project asks for it, or if it is well known.
"""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from packaging.requirements import Requirement

from whycuda.experiment.candidates.common.clues import survived_errors
from whycuda.experiment.candidates.import_path.project import project_folder_with
from whycuda.experiment.candidates.packages.findings import CAUSE
from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.needs.need import YOUR_CODE, Need
from whycuda.experiment.candidates.packages.needs.stated import project_requirements
from whycuda.experiment.inquiry import Odds
from whycuda.knowledge.install_tables import table_for_module
from whycuda.knowledge.modules import repository_of, well_known_modules
from whycuda.model.findings import Finding, Remedy
from whycuda.model.requirements import normalised
from whycuda.model.trace import Frame
from whycuda.observe.installed.requirements import name_of
from whycuda.repair.packages.dependencies import is_met
from whycuda.rules.findings import machine_finding

_AFFIXES = re.compile(r"^(python-|py-?)|-(python|py|core)(-\w+)?$")
_WANTS_A_PART = re.compile(r"back.?end|plug-?in|engine|not available|unavailable", re.I)
_MOST_PASSED_OVER = 3
_LIKENESS = 0.8


def vouched_for(installed: Installed) -> dict[str, Requirement]:
    """Return by name the packages that may be installed, as those nearest the failure ask."""
    asked = [it for _, it in project_requirements(installed)]
    for name in dict.fromkeys((*installed.in_traceback, *installed.imported)):
        asked += installed.requirements(name)
        if name in installed.in_traceback:
            asked += (it for _, adds in installed.extras(name) for it in adds)
    asked += (it for name in installed.packages for it in installed.requirements(name))
    asked += map(Requirement, well_known_modules().values())
    return {name_of(it): it for it in reversed(asked) if not it.url}


def missing_needs(installed: Installed, vouched: Mapping[str, Requirement]) -> Iterator[Need]:
    for module, importer, odds in _missing_modules(installed, vouched):
        asker = installed.title(importer) if importer else YOUR_CODE
        requirements = list(_providing(installed, module, vouched))
        for requirement in requirements:
            if not is_met(requirement, installed.packages):
                yield Need(requirement, asker, odds, module=module)
        is_known = requirements or installed.providers_of(module) or table_for_module(module)
        if odds == Odds.EVIDENT and not is_known:
            installed.inquiry.suspect(_of_unknown_origin(installed, module, asker))


def _missing_modules(
    installed: Installed, vouched: Mapping[str, Requirement]
) -> Iterator[tuple[str, str | None, Odds]]:
    """Yield the modules that were not found, each with the package that imported it."""
    failure = installed.failure
    for error in failure.errors:
        if error.module and not error.name and error.type != "AttributeError":
            importer = next(iter(installed.owners_of(error.frames[-1:])), None)
            if importer or not project_folder_with(installed.inquiry, error.module):
                yield error.module, importer, Odds.EVIDENT
    for error in survived_errors(failure) if failure.looks_like_a_bug else ():
        if error.module and not error.name:
            line = dict(_done_without(installed)).get(error.module)
            yield error.module, installed.owner_of(line.file) if line else None, Odds.LIKELY
    # A package may do without a module at first, and trip only later over what it then lacks.
    raisers = [frame for error in failure.errors for frame in error.frames[-1:]]
    files, packages = {it.file for it in raisers}, installed.owners_of(raisers)
    words = set(re.findall(r"\w+", failure.text.lower()))
    wants_a_part = _WANTS_A_PART.search(failure.text)
    passed_over = []
    for module, asker in _done_without(installed):
        importer = installed.owner_of(asker.file)
        is_near = asker.file in files or (wants_a_part and importer in packages)
        if importer and module.lower() in words:
            yield module, importer, Odds.LIKELY
        elif importer and is_near and any(_providing(installed, module, vouched)):
            passed_over.append((module, importer, Odds.LIKELY if wants_a_part else Odds.POSSIBLE))
    yield from passed_over[:_MOST_PASSED_OVER]


def _done_without(installed: Installed) -> list[tuple[str, Frame]]:
    """Return the modules that were asked after or imported in vain, the last first."""
    process = installed.process
    failed = (it for it in process.imports if not (it.succeeded or it.file))
    importers = {it.module: it.importer for it in failed if it.importer}
    return list((process.modules_missed | importers).items())[::-1]


def _providing(
    installed: Installed, module: str, vouched: Mapping[str, Requirement]
) -> Iterator[Requirement]:
    """Yield the packages that may hold a module: by the table, or by the look of their names."""
    known = well_known_modules().get(module)
    usual = Requirement(known) if known else None
    spelt = {normalised(module), _AFFIXES.sub("", normalised(usual.name if usual else module))}
    alike = [it for name, it in vouched.items() if {name, _AFFIXES.sub("", name)} & spelt]
    for it in sorted(alike, key=lambda it: name_of(it) != normalised(module)):
        if usual and name_of(it) == name_of(usual):
            yield Requirement(f"{it.name}{it.specifier & usual.specifier}")
        elif name_of(it) not in installed.packages:
            yield it


def _of_unknown_origin(installed: Installed, module: str, asker: str) -> Finding:
    if repository := repository_of(module):
        summary = f"{asker} imports `{module}`, which has to be installed from its own repository"
        remedy = Remedy.of(f"install it as {repository} says, and not by its name from PyPI")
        return machine_finding(CAUSE, module, summary, (), [remedy], stage="start")
    alike = get_close_matches(module, installed.packages, 1, _LIKENESS)
    guess = f" (did you mean `{alike[0]}`?)" if alike else ""
    advice = (
        f"check the spelling{guess}, and whether it is a file of your project; "
        f"otherwise install the package that provides `{module}`"
    )
    summary = f"{asker} imports `{module}`, which is not installed and belongs to no known package"
    return machine_finding(
        CAUSE, module, summary, (), [Remedy.of(advice)], "possible", stage="start"
    )
