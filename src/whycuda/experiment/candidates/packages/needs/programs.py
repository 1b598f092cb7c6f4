"""The packages that bring a missing program, or a plug-in for the program that failed."""

import os
import re
from collections.abc import Iterator, Mapping

from packaging.requirements import Requirement

from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.candidates.packages.needs.need import THE_COMMAND, Need
from whycuda.experiment.candidates.prerequisites.scene import Scene
from whycuda.experiment.candidates.prerequisites.tools.sought import missing_programs
from whycuda.experiment.inquiry import Odds
from whycuda.experiment.intended_environment import borrowed_script
from whycuda.host.shell.python_words import main_of
from whycuda.knowledge.modules import requirement_for_program
from whycuda.model.requirements import normalised
from whycuda.repair.packages.dependencies import is_met


def lacking_programs(installed: Installed) -> list[str]:
    """Return the programs that the failure plainly shows the environment to lack."""
    sought = missing_programs(Scene(installed.inquiry))
    names = [name for name, odds in sought.items() if odds == Odds.EVIDENT]
    return [*names, *map(os.path.basename, filter(None, [borrowed_script(installed.process)]))]


def program_needs(installed: Installed, vouched: Mapping[str, Requirement]) -> Iterator[Need]:
    """Yield a well-known or required package for each program that the environment lacks."""
    for name in lacking_programs(installed):
        known = requirement_for_program(name)
        requirement = Requirement(known) if known else vouched.get(normalised(name))
        if requirement and not is_met(requirement, installed.packages):
            yield Need(requirement, THE_COMMAND, Odds.EVIDENT, program=name)


def plug_in_needs(installed: Installed, vouched: Mapping[str, Requirement]) -> Iterator[Need]:
    """Yield each absent `TOOL-WORD`, where a tool has failed and its output holds that word."""
    main = main_of(installed.process.arguments[1:])
    tool = f"{normalised(os.path.basename(main.value))}-"
    words = set(re.findall("[a-z]+", installed.failure.text.lower()))
    for name, requirement in vouched.items():
        is_named = name.startswith(tool) and name.removeprefix(tool) in words
        if is_named and name not in installed.packages:
            yield Need(requirement, tool.rstrip("-"), Odds.LIKELY)
