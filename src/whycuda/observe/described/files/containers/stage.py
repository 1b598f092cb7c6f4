"""What a stage of a Dockerfile holds, as far as its instructions have been followed."""

import copy
import os
import posixpath
import re
from dataclasses import dataclass, field

from msgspec.structs import replace

from whycuda.knowledge.images import LinuxDistribution, known_image
from whycuda.model.description import (
    BaseImage,
    Description,
    NvccStep,
    Place,
    StatedLibrary,
    StatedPackage,
)
from whycuda.model.findings import Unchecked
from whycuda.model.setups import Choices, Indexes, Setup

_NAMES_A_GPU = re.compile(r"cuda|\bgpu\b|\bcu1\d\d\b|nvcr\.io")


@dataclass
class Stage:
    image: BaseImage
    choices: Choices
    distribution: LinuxDistribution | None = None
    libraries: tuple[StatedLibrary, ...] = ()
    knows_libraries: bool = False
    """Whether it has none of NVIDIA's libraries but those and its packages'."""
    knows_packages: bool = False
    """Whether all that has installed packages was read."""
    packages: dict[tuple[str, str], StatedPackage] = field(default_factory=dict)
    """By name and manager."""
    indexes: Indexes = field(default_factory=Indexes)
    variables: dict[str, str] = field(default_factory=dict)
    folder: str = "/"
    copies: dict[str, list[str]] = field(default_factory=dict)
    """For a path in the image, the files or folders here that were copied to it."""
    compilations: list[NvccStep] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)

    @classmethod
    def of_image(cls, name: str, place: Place, choices: Choices) -> "Stage":
        choices = replace(choices, os="linux", selected=())
        if not (known := known_image(name)):
            image = BaseImage(name=name, place=place, for_gpu=bool(_NAMES_A_GPU.search(name)))
            why = "whycuda does not know what it holds; `--root` examines an unpacked image"
            return cls(image, choices, unchecked=[Unchecked(f"the image {name}", why)])
        row, facts = known.row, known.facts
        image = BaseImage(
            name=name,
            place=place,
            cuda=facts.get("cuda"),
            for_gpu=row.for_gpu,
            checks_driver=row.checks_driver,
            has_nvcc=row.nvcc,
            with_nvcc=known.with_nvcc,
            uses_musl="musl" in facts,
        )
        stage = cls(image, replace(choices, python=facts.get("python", choices.python)))
        stage.distribution = known.distribution
        stage.knows_libraries, stage.knows_packages = row.libraries is not None, True
        if image.cuda and stage.knows_libraries:
            versions = (
                {"cuda": image.cuda, "nccl": "2"} if row.libraries else {"cudart": image.cuda}
            )
            versions |= {"cudnn": facts["cudnn"]} if "cudnn" in facts else {}
            stage.libraries = tuple(StatedLibrary(*it, place) for it in versions.items())
        if row.package:
            stage.packages[row.package, "pip"] = StatedPackage(
                name=row.package, version=facts.get("version"), cuda=image.cuda, place=place
            )
        return stage

    def continued(self) -> "Stage":
        """Return the stage that `FROM` this one begins."""
        return Stage(**{name: copy.copy(value) for name, value in vars(self).items()})

    def path_of(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, path))

    def file_here(self, path: str) -> str | None:
        """Return the file or folder on this machine that was copied to a path in the image."""
        path = self.path_of(path)
        for target, sources in reversed(self.copies.items()):
            if f"{path}/".startswith(f"{target.rstrip('/')}/"):
                below = path.removeprefix(target).lstrip("/")
                found = (os.path.normpath(os.path.join(it, below)) for it in reversed(sources))
                if here := next(filter(os.path.exists, found), None):
                    return here
        return None

    def may_have_gained(self, *, nvcc: bool) -> None:
        """Note a step that may have brought NVIDIA's libraries, and with `nvcc` its compiler."""
        self.knows_libraries, self.libraries = False, ()
        if nvcc:
            self.image = replace(self.image, has_nvcc=None)

    def pass_over(self, what: str, why: str) -> None:
        """Note a step that cannot be followed, and may have installed any package."""
        self.unchecked.append(Unchecked(what, why))
        self.knows_packages = False
        self.may_have_gained(nvcc=False)

    def use_python(self, python: str | None) -> None:
        self.choices = replace(self.choices, python=python)

    def as_setup(self, title: str) -> Setup:
        image, system = self.image, self.distribution
        if "NVIDIA_REQUIRE_CUDA" in self.variables or self.variables.get("NVIDIA_DISABLE_REQUIRE"):
            image = replace(image, checks_driver=False)
        has_own_path = re.search("-packages|conda", self.variables.get("LD_LIBRARY_PATH", ""))
        description = Description(
            title=title,
            installed=False,
            packages=tuple(self.packages.values()),
            python=self.choices.python,
            os="linux",
            platform=self.choices.platform,
            distribution=system.id if system else None,
            distribution_version=system.version if system else None,
            libc=system.libc if system else None,
            container=True,
            image=image,
            compilations=tuple(dict.fromkeys(self.compilations)),
            libraries=self.libraries,
            lists_every_library=self.knows_libraries and not has_own_path,
        )
        return Setup(
            description=description,
            unchecked=tuple(dict.fromkeys(self.unchecked)),
            indexes=self.indexes,
        )
