"""Follows a Dockerfile's stages to the image that it would build."""

import glob
import os
import posixpath
import re
from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from whycuda.host.shell.variables import UNKNOWN, Variables
from whycuda.model.description import Place
from whycuda.model.setups import Choices, Setup
from whycuda.observe.described.files.conditions import check_selected
from whycuda.observe.described.files.containers.commands import NVIDIAS, follow_run
from whycuda.observe.described.files.containers.instructions import Instruction, instructions_in
from whycuda.observe.described.files.containers.stage import Stage
from whycuda.observe.projects.texts import MOST_INCLUDED, Malformed, Unselectable

_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"?|'[^']*'?|\\.|\S)+""")
_HOLDS_PACKAGES = re.compile(r"env\b|-packages|conda|mamba|\.local|\.pixi|^/(install|usr/local)?$")
_HOLDS_LIBRARIES = re.compile(r"\.so\b|^/(usr(/local)?)?(/lib(64|/\w+-linux-gnu)?)?$")
_PLATFORMS = {"linux/amd64": "x86-64", "linux/arm64": "aarch64"}


def read_dockerfile(path: str, text: str, choices: Choices, context: str | None = None) -> Setup:
    """Return the setup of the last stage, or of the selected one."""
    build = _Build(path, choices, [context] if context else _likely_contexts(path))
    for instruction in instructions_in(text):
        build.follow(instruction)
    if not build.stage:
        raise Malformed("it has no FROM")
    check_selected(choices, [name for name in build.stages if not name.isdigit()])
    if len(choices.selected) > 1:
        raise Unselectable("select one of its stages at a time")
    stage = build.stages.get("".join(choices.selected).lower(), build.stage)
    return stage.as_setup(os.path.normpath(path))


def _likely_contexts(path: str) -> list[str]:
    """Return the folders that it may be built from, with the likeliest last."""
    own = os.path.dirname(path) or os.curdir
    is_apart = re.search("docker|container", os.path.basename(os.path.abspath(own)), re.I)
    is_below = not os.path.isabs(own) and not os.path.normpath(own).startswith(os.pardir)
    return [*[os.path.join(own, os.pardir)] * bool(is_apart), *[os.curdir] * is_below, own]


class _Build:
    def __init__(self, path: str, choices: Choices, contexts: Sequence[str]) -> None:
        self._path, self._choices, self._contexts = path, choices, contexts
        processor = "arm64" if choices.platform == "aarch64" else "amd64"
        self._globals = {"TARGETARCH": processor, "TARGETPLATFORM": f"linux/{processor}"}
        self._variables = Variables(self._globals, unset=UNKNOWN)
        self.stages: dict[str, Stage] = {}
        """By number and by name."""
        self.stage: Stage | None = None

    def follow(self, instruction: Instruction) -> None:
        stage, expand = self.stage, self._variables.expand
        written = _WORD.findall(instruction.text) if instruction.keyword != "RUN" else []
        match instruction.keyword:
            case "ARG":
                self._declare(written)
            case "FROM":
                self._begin(instruction, written)
            case _ if not stage:
                raise Malformed(f"line {instruction.line} comes before any FROM")
            case "ENV" if stage and written:
                pairs = [it.partition("=")[::2] for it in written]
                if "=" not in written[0]:
                    pairs = [(written[0], " ".join(written[1:]))]
                values = {name: expand(word) for name, word in pairs}
                stage.variables |= values
                self._variables.values |= values
            case "WORKDIR" if stage:
                stage.folder = stage.path_of(expand(instruction.text))
            case "COPY" | "ADD" if stage:
                *sources, target = map(expand, instruction.listed_words or written or [""])
                self._bring(stage, instruction.flag("from"), sources, target)
            case "RUN" if stage:
                self._run(stage, instruction)

    def _declare(self, written: list[str]) -> None:
        for name, has_default, word in (it.partition("=") for it in written):
            default = self._variables.expand(word) if has_default else self._globals.get(name, "")
            if not (self.stage and name in self.stage.variables):
                self._variables.values[name] = self._choices.build_args.get(name, default)
        if not self.stage:
            self._globals = dict(self._variables.values)

    def _begin(self, instruction: Instruction, written: list[str]) -> None:
        if not written:
            raise Malformed(f"line {instruction.line} names no image")
        expand = Variables(self._globals, unset=UNKNOWN).expand
        name, place = expand(written[0]), Place(self._path, instruction.line)
        platform = _PLATFORMS.get(expand(instruction.flag("platform") or ""))
        if earlier := self.stages.get(name.lower()):
            stage = earlier.continued()
        else:
            choices = replace(self._choices, platform=platform or self._choices.platform)
            stage = Stage.of_image(written[0] if UNKNOWN in name else name, place, choices)
            if UNKNOWN in name:
                why = "its name has a variable with no value; give `--build-arg NAME=VALUE`"
                stage.unchecked = [replace(it, why=why) for it in stage.unchecked]
        self.stages[str(sum(map(str.isdigit, self.stages)))] = self.stage = stage
        if len(written) == 3:
            self.stages[written[2].lower()] = stage
        self._variables = Variables(stage.variables, unset=UNKNOWN)

    def _run(self, stage: Stage, instruction: Instruction) -> None:
        """Follow a command, with the files that are mounted for it alone."""
        copies = dict(stage.copies)
        for value in (value for flag, value in instruction.flags if flag == "mount"):
            mount = dict(it.partition("=")[::2] for it in self._variables.expand(value).split(","))
            target = mount.get("target") or mount.get("dst") or mount.get("destination")
            if target and mount.get("type", "bind") == "bind":
                source = mount.get("source") or mount.get("src") or "."
                self._bring(stage, mount.get("from"), [source], target)
        follow_run(stage, instruction, self._path, self._variables.values)
        stage.copies = copies

    def _bring(self, stage: Stage, origin: str | None, sources: list[str], target: str) -> None:
        """Follow a copy from the context, or from the stage or the image `origin`."""
        if any(NVIDIAS.search(it) or (origin and _HOLDS_LIBRARIES.search(it)) for it in sources):
            stage.may_have_gained(nvcc=True)
        if origin:
            if other := self.stages.get(self._variables.expand(origin).lower()):
                _take_from(other, stage, sources)
            return
        path = stage.path_of(target)
        is_folder = target.endswith(("/", ".")) or path == stage.folder or len(sources) > 1
        for here in (it for source in sources for it in self._in_context(source)):
            keeps_name = is_folder and not os.path.isdir(here)
            there = posixpath.join(path, os.path.basename(here)) if keeps_name else path
            stage.copies[there] = [*stage.copies.pop(there, ()), here]

    def _in_context(self, source: str) -> list[str]:
        """Return the files that a source matches. As in Docker, none lies outside the context."""
        inside = posixpath.normpath(f"/{source}").lstrip("/")
        if UNKNOWN in inside or inside.count("*") > 2:
            return []
        patterns = (os.path.join(glob.escape(it), inside) for it in self._contexts)
        return [it for pattern in patterns for it in islice(glob.iglob(pattern), MOST_INCLUDED)]


def _take_from(other: Stage, stage: Stage, sources: list[str]) -> None:
    """Note that another stage is built too, and take its packages if the sources hold them."""
    stage.compilations = list(dict.fromkeys((*stage.compilations, *other.compilations)))
    paths = [posixpath.normpath(f"/{it.lstrip('/')}") for it in sources]
    own_environment = other.variables.get("VIRTUAL_ENV", UNKNOWN)
    if any(_HOLDS_PACKAGES.search(it) or own_environment.startswith(it) for it in paths):
        stage.packages |= other.packages
        stage.indexes = other.indexes
        stage.unchecked = list(dict.fromkeys((*stage.unchecked, *other.unchecked)))
        stage.use_python(other.choices.python)
        if not other.knows_packages:
            stage.knows_packages = False
            stage.may_have_gained(nvcc=False)
