"""Reads pip's requirements files and conda's environment.yml."""

import re

from msgspec.structs import replace

from whycuda.model.setups import Choices, Setup
from whycuda.observe.described.files.conditions import Conditions, check_selected
from whycuda.observe.described.files.lists.declarations import Reading, setup_from
from whycuda.observe.described.files.lists.indexes import Strategy
from whycuda.observe.projects.environment_files import add_environment
from whycuda.observe.projects.listing import ProjectListing
from whycuda.observe.projects.requirements_files import add_requirements, compile_command
from whycuda.observe.projects.texts import Includes, Malformed
from whycuda.observe.projects.yaml_values import list_at, load_mapping

_ONE_PYTHON = re.compile(r"[= ]*(3\.\d+)(?![^=]*[,|<>])")


def read_requirements(path: str, text: str, choices: Choices) -> Setup:
    check_selected(choices, ())
    if not text.strip():
        raise Malformed("it is empty")
    listing, includes = ProjectListing(), Includes({path: text})
    add_requirements(listing, includes, path)
    strategy: Strategy = "first" if compile_command(text)[:1] == ["uv"] else "newest"
    return setup_from(Reading(path, choices, Conditions(choices), listing, includes, strategy))


def read_environment(path: str, text: str, choices: Choices) -> Setup:
    check_selected(choices, ())
    if not list_at(load_mapping(text), "dependencies"):
        raise Malformed("it has no list of `dependencies`")
    listing, includes = ProjectListing(), Includes({path: text})
    add_environment(listing, includes, path)
    choices = with_condas_python(choices, listing)
    return setup_from(Reading(path, choices, Conditions(choices), listing, includes))


def with_condas_python(choices: Choices, listing: ProjectListing) -> Choices:
    """Return the choices with the release of Python that conda is asked for, if that is one."""
    asked = (_ONE_PYTHON.match(it.versions) for it in listing.named("python") if it.conda)
    return replace(choices, python=next((it[1] for it in asked if it), choices.python))
