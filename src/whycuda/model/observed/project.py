"""The files that an environment is made from, and what in them asks for a package."""

from typing import Literal

from whycuda.model.base import Record

ProjectTool = Literal["uv", "pixi", "poetry", "pip", "pip-tools", "conda"]
RequirementRole = Literal["requirement", "constraint", "override"]

STAND_IN_LABEL = "+empty"
"""Ends the version of a wheel with no files, which keeps the real package out of a project."""


class Declaration(Record, frozen=True, kw_only=True):
    """An entry of a project's file that names a package."""

    name: str
    """Normalised. Empty for a path or an address that does not tell it."""
    text: str
    file: str
    line: int
    keys: tuple[str, ...] = ()
    """In TOML or YAML, the way to the list or table that holds it."""
    role: RequirementRole = "requirement"
    versions: str = ""
    extras: tuple[str, ...] = ()
    marker: str = ""
    conda: bool = False
    in_table: bool = False
    """Whether it is a key with a value, as Poetry and pixi write it, and not one string."""


class Origin(Record, frozen=True, kw_only=True):
    """Why a package is in a project. With no field filled, nothing there asks for it."""

    declared: tuple[Declaration, ...] = ()
    root: Declaration | None = None
    """The entry from which `chain` starts."""
    chain: tuple[str, ...] = ()
    """The shortest run of requirements by which another package brings it."""
    holders: dict[str, str] = {}
    """What each package of the project requires of it, by that package's name."""

    @property
    def is_required(self) -> bool:
        return any(it.role == "requirement" for it in self.declared)

    @property
    def is_in_project(self) -> bool:
        return self.is_required or bool(self.holders)


class Project(Record, frozen=True, kw_only=True):
    tool: ProjectTool
    file: str
    """The file that people edit."""
    lock: str | None = None
    """The file that the tool writes from it."""
    environment: str = "default"
    """Which of a pixi workspace's environments the target is."""
    is_guess: bool = False
    """Whether the file merely fits the environment. Then it is changed only if the user agrees."""
    origins: dict[str, Origin] = {}
    """Only for the packages that a report is about."""
