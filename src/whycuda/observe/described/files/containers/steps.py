"""One command of a Dockerfile, and what it does to its stage."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from whycuda.knowledge.catalogue import entries_of, system_of
from whycuda.knowledge.install_tables import table_of
from whycuda.knowledge.portability import has_gpu_builds
from whycuda.model.description import NvccStep, Place, StatedPackage
from whycuda.model.findings import Unchecked
from whycuda.model.specifiers import can_share
from whycuda.observe.described.files.containers.instructions import Instruction
from whycuda.observe.described.files.containers.stage import Stage
from whycuda.observe.described.files.entries import undecided

BUILDS_FOR_CUDA = re.compile(r"(?:[D_]|^)(?:CUDA|CUBLAS)(?::BOOL)?=(?:on|1|true)\b", re.I)
_HOLDS_NVCC = re.compile(r"nvcc|cuda-?toolkit-dev|^cuda(-toolkit|-compiler)?$")


class Step(NamedTuple):
    stage: Stage
    instruction: Instruction
    path: str
    variables: Mapping[str, str]
    is_conditional: bool = False
    written: Mapping[str, str] = {}
    """Each of its words, as the file has it."""

    def place(self, word: str = "") -> Place:
        return Place(self.path, self.instruction.line_of(self.written.get(word, word)))

    @property
    def asks_for_cuda(self) -> bool:
        """Whether a variable such as `FORCE_CUDA=1` tells a build to compile for CUDA."""
        settings = (f"{name}={it}" for name, it in self.variables.items() if "SKIP" not in name)
        return any(map(BUILDS_FOR_CUDA.search, settings))

    def compiles(self, subject: str, place: Place | None = None) -> None:
        self.stage.compilations.append(
            NvccStep(
                subject=subject,
                place=place or self.place(subject),
                image=self.stage.image,
                may_be_skipped=self.is_conditional or "||" in self.instruction.text,
            )
        )

    def builds_from_source(self, packages: Iterable[StatedPackage]) -> None:
        """Note each package that has no wheel, and whose installation would run nvcc."""
        is_skipped = any("SKIP_CUDA_BUILD" in name for name in self.variables)
        for package in (it for it in packages if it.manager == "pip" and not it.source):
            known = system_of(package.name)
            if not known or (package.name, "pip") in self.stage.packages or is_skipped:
                continue
            if known.built_from_source or (known.cuda_build_variables and self.asks_for_cuda):
                self.compiles(package.name, package.place)

    def installs(
        self, packages: Iterable[StatedPackage], *, replaces: bool, with_dependencies: bool = True
    ) -> None:
        """Put packages in the stage. Without `replaces`, one that is there stays if it will do."""
        stage, packages = self.stage, list(packages)
        self.builds_from_source(packages)
        named = {it.name for it in packages}
        for asked in packages:
            if _HOLDS_NVCC.search(asked.name):
                stage.image = replace(stage.image, has_nvcc=None)
            held = (stage.packages.get((asked.name, it)) for it in ("pip", "conda"))
            present = next(filter(None, held), None)
            if self.is_conditional:
                taken = self._left_open(asked, "it is installed only on a condition")
            elif replaces or asked.manager == "conda":
                taken = asked
            elif present:
                taken = _after_asking(present, asked)
            elif stage.knows_packages or asked.version or not has_gpu_builds(asked.name):
                taken = asked
            else:
                taken = self._left_open(asked, "the image may have a build of it already")
            if present:
                del stage.packages[present.name, present.manager]
            elif with_dependencies:
                self._may_move_framework(asked, named)
            stage.packages[taken.name, taken.manager] = taken

    def _may_move_framework(self, asked: StatedPackage, named: set[str]) -> None:
        """Leave a framework open, if a package that is added later may pin another release."""
        known = system_of(asked.name)
        table = table_of(known.extends) if known else None
        if not table or table.package in named:
            return
        present = self.stage.packages.get((table.package, "pip"))
        entries = [it for it in entries_of(asked.name) if it.built_against]
        pins = {it.built_against for it in entries if it.version == _release(asked)}
        if present and entries and pins != {_release(present)}:
            why = f"{asked.name} at {asked.place} may replace it with the release that it pins"
            self.stage.packages[present.name, "pip"] = self._left_open(present, why)

    def _left_open(self, package: StatedPackage, why: str) -> StatedPackage:
        if system_of(package.name):
            self.stage.unchecked.append(Unchecked(f"{package.name} at {package.place}", why))
        return undecided(package)


def _release(package: StatedPackage) -> str:
    return (package.version or "").partition("+")[0]


def _after_asking(present: StatedPackage, asked: StatedPackage) -> StatedPackage:
    """Return what is installed once pip has been asked for a package that is there."""
    have, wanted = _range(present), _range(asked)
    if (
        not can_share(have, wanted)
        or "+" in (asked.version or "")
        or ".whl" in (asked.source or "")
    ):
        return asked
    if present.version or not (asked.version or asked.specifier):
        return replace(present, extras=tuple(sorted({*present.extras, *asked.extras})))
    # Which release the first step took decides whether the second one changes it.
    if present.source != asked.source:
        return undecided(asked)
    return asked if asked.version else replace(asked, specifier=str(have & wanted))


def _range(package: StatedPackage) -> SpecifierSet:
    try:
        return SpecifierSet(f"=={_release(package)}" if package.version else package.specifier)
    except ValueError:
        return SpecifierSet()
