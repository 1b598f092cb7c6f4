"""Follows what pip, uv, Poetry, pixi and conda are told in a Dockerfile."""

import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.host.shell.variables import UNKNOWN
from whycuda.model.observed.project import Declaration
from whycuda.model.requirements import normalised
from whycuda.model.setups import EVERY_PART, Choices, Indexes, Setup
from whycuda.observe.described.files.conditions import Conditions
from whycuda.observe.described.files.containers.steps import Step
from whycuda.observe.described.files.entries import undecided
from whycuda.observe.described.files.formats import ENVIRONMENT, format_named
from whycuda.observe.described.files.lists.declarations import Reading, setup_from
from whycuda.observe.described.files.lists.indexes import Strategy
from whycuda.observe.described.files.lists.plain import with_condas_python
from whycuda.observe.projects.environment_files import conda_declaration
from whycuda.observe.projects.listing import ProjectListing, declaration_of
from whycuda.observe.projects.requirements_files import add_entry, add_requirements
from whycuda.observe.projects.texts import Includes, Malformed

_TAKES_A_VALUE = re.compile(
    r"-[CEcefinprtw]|--(?:requirements?|constraints?|editable|file|name|channel|python\S*|prefix"
    r"|target|root|src|\S*index-url|(?:default-)?index|index-strategy|find-links|cache-dir|timeout"
    r"|default-timeout|retries|trusted-host|\S+-binary|config-settings?|\S+-option|progress-bar"
    r"|upgrade-strategy|use-\w+|link-mode|platform|proxy|cert|extras?|group|with|without|only"
    r"|environment|\w+-backend|root-user-action|exclude-newer|prerelease|wheel-dir)"
)
_INDEX_OPTIONS = {
    **dict.fromkeys(("-i", "--index-url", "--default-index"), "--index-url"),
    **dict.fromkeys(("--extra-index-url", "--index"), "--extra-index-url"),
    **dict.fromkeys(("-f", "--find-links"), "--find-links"),
}
_REPLACING = {"-U", "--upgrade", "-I", "--ignore-installed", "--force-reinstall", "--reinstall"}
_SELECTING = ("--extra", "--extras", "-E", "--group", "--with", "--environment", "-e")
_FILES_OF = {
    "uv": ("uv.lock", "pyproject.toml"),
    "poetry": ("poetry.lock", "pyproject.toml"),
    "pixi": ("pixi.lock", "pixi.toml", "pyproject.toml"),
}
_NOT_COPIED = "its file is not among those that are copied from here"


def follow_pip(step: Step, arguments: list[str], strategy: Strategy) -> None:
    """Change the stage as pip, or `uv pip`, would with these arguments."""
    pairs = list(_options_in(arguments))
    verb, *names = [value for option, value in pairs if not option] or [""]
    if verb == "uninstall":
        for name in names:
            step.stage.packages.pop((normalised(name), "pip"), None)
    elif verb == "config" and len(names) == 3:  # `set global.index-url URL`
        step.stage.variables[_variable("PIP", names[1].partition(".")[2])] = names[2]
    elif verb in ("install", "sync", "wheel"):
        pairs.remove(("", verb))
        pairs = [("-r" if verb == "sync" and not it else it, value) for it, value in pairs]
        if setup := _setup_for_pip(step, pairs, strategy):
            options, packages = {option for option, _ in pairs}, setup.description.packages
            if verb == "wheel":
                step.builds_from_source(packages)
            else:
                replaces = not options.isdisjoint(_REPLACING)
                step.installs(
                    packages, replaces=replaces, with_dependencies="--no-deps" not in options
                )


def follow_sync(step: Step, tool: str, arguments: list[str]) -> None:
    """Follow a command that installs the project in the working folder."""
    pairs = list(_options_in(arguments))
    selected = [
        part for option, it in pairs if option in _SELECTING for part in re.split("[ ,]", it)
    ]
    selected += [EVERY_PART] * ("--all-extras" in arguments)
    file = next(filter(None, map(step.stage.file_here, _FILES_OF[tool])), None)
    if setup := _read(step, tool, file, replace(step.stage.choices, selected=tuple(selected))):
        step.stage.packages, step.stage.knows_packages = {}, True
        step.stage.variables.setdefault("VIRTUAL_ENV", step.stage.path_of(".venv"))
        step.installs(setup.description.packages, replaces=True)


def follow_conda(step: Step, arguments: list[str]) -> None:
    """Change the stage as conda would with these arguments."""
    stage, pairs = step.stage, list(_options_in(arguments))
    verb, *specs = [value for option, value in pairs if not option and value != "env"] or [""]
    if verb not in ("install", "create", "update"):
        return
    if verb == "create":
        stage.packages, stage.knows_packages = {}, True
    stage.may_have_gained(nvcc=False)
    if files := [it for option, it in pairs if option in ("-f", "--file")]:
        setup = _read(step, "conda", stage.file_here(files[0]), stage.choices)
    else:
        declared = (conda_declaration(it, step.path, step.place(it).line or 0) for it in specs)
        listing = ProjectListing([it for it in declared if UNKNOWN not in it.text and it.name])
        choices = with_condas_python(stage.choices, listing)
        setup = setup_from(Reading(step.path, choices, Conditions(choices), listing, Includes({})))
    if setup:
        stage.use_python(setup.description.python)
        step.installs(setup.description.packages, replaces=False)


def _options_in(arguments: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each option with its value, and each other word with an empty option."""
    words = iter(arguments)
    for word in words:
        option, equals, value = word.partition("=")
        if not word.startswith("-"):
            yield "", word
        elif not equals and _TAKES_A_VALUE.fullmatch(option):
            yield option, next(words, "")
        else:
            yield option, value


def _variable(tool: str, option: str) -> str:
    return f"{tool}_{option.lstrip('-').replace('-', '_').upper()}"


def _setup_for_pip(step: Step, pairs: list[tuple[str, str]], strategy: Strategy) -> Setup | None:
    stage, listing, includes = step.stage, ProjectListing(), Includes({})
    settings, tool = {**stage.variables, **step.variables}, "UV" if strategy == "first" else "PIP"
    preset = [
        (it, url) for it in _INDEX_OPTIONS for url in settings.get(_variable(tool, it), "").split()
    ]
    # uv's choice of a backend goes by the machine that builds the image.
    is_open = any(it.endswith("-backend") for it, _ in pairs)
    is_open |= any(re.fullmatch(rf"{tool}_\w+_BACKEND", it) for it in settings)
    for option, value in (*preset, *pairs):
        place = step.place(value)
        if UNKNOWN in value and option in ("", "-e", "-r", "-c", *_INDEX_OPTIONS):
            stage.pass_over(f"a word at {place}", "only running tells it; see `--build-arg`")
            is_open |= bool(option)
            if name := re.match(r"([\w.-]+)(?:\[.*\])?[<>=~]", value):
                listing.declarations.append(
                    declaration_of(f"{name[1]} @", step.path, place.line or 0)
                )
        elif option in _INDEX_OPTIONS and "://" in value:
            add_entry(listing, includes, f"{_INDEX_OPTIONS[option]} {value}", step.path, 0)
        elif option in _INDEX_OPTIONS or option == "--no-index":
            is_open = True
        elif option.startswith(("-r", "-c", "--requirement", "--constraint")):
            if file := stage.file_here(value):
                is_constraint = option.lstrip("-").startswith("c")
                add_requirements(
                    listing, includes, file, "constraint" if is_constraint else "requirement"
                )
            else:
                stage.pass_over(f"the requirements at {place}", _NOT_COPIED)
        elif option in ("", "-e", "--editable"):
            listing.declarations += _requirement(step, value)
    if any("best" in it for option, it in pairs if option == "--index-strategy"):
        strategy = "newest"
    choices = stage.choices
    try:
        setup = setup_from(
            Reading(step.path, choices, Conditions(choices), listing, includes, strategy)
        )
    except Malformed as error:
        stage.pass_over(f"the installation at {step.place()}", str(error))
        return None
    if is_open:
        packages = tuple(map(undecided, setup.description.packages))
        setup = replace(setup, description=replace(setup.description, packages=packages))
    for unread in setup.unchecked:
        stage.pass_over(unread.what, unread.why)
    _keep_indexes(step, setup.indexes)
    return setup


def _requirement(step: Step, word: str) -> Iterator[Declaration]:
    """Yield the entry for a word, in which a folder of the image has become one that is here."""
    place = step.place(word)
    declared = declaration_of(word, step.path, place.line or 0)
    folder, bracket, extras = word.partition("[")
    is_source = word.startswith("git+") or not (declared.name or word.endswith(".whl"))
    if is_source and step.asks_for_cuda:
        step.compiles(declared.name or "a package", place)
    if declared.name:
        yield declared
    elif here := step.stage.file_here(folder):
        yield replace(declared, versions=f"@ {os.path.abspath(here)}{bracket}{extras}")
    else:
        step.stage.pass_over(f"the package at {place}", "only building it would tell what it needs")


def _read(step: Step, tool: str, file: str | None, choices: Choices) -> Setup | None:
    try:
        if not file:
            raise Malformed(_NOT_COPIED)
        form = ENVIRONMENT if tool == "conda" else format_named(file)
        assert form
        setup = form.read_all(file, choices)[0]
    except Malformed as error:
        step.stage.pass_over(f"what {tool} installs at {step.place(tool)}", str(error))
        return None
    step.stage.unchecked += setup.unchecked
    _keep_indexes(step, setup.indexes)
    return setup


def _keep_indexes(step: Step, new: Indexes) -> None:
    """Note a step's indexes for `--download`, which installs all steps' packages at once."""
    old = step.stage.indexes
    others = (*old.others, *filter(None, [new.default]), *new.others)
    step.stage.indexes = Indexes(
        None, tuple(dict.fromkeys(others)), old.find_links + new.find_links
    )
