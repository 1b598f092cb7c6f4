"""What a `system.toml` may say. A test holds docs/extending.md to listing every field."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from whycuda.model.base import Record
from whycuda.model.observed.libraries import CudnnWork, Need
from whycuda.model.observed.machine import OperatingSystem
from whycuda.model.systems import Role
from whycuda.registry.switches import Switch

Id = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9-]*\Z")]
Identifier = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*\Z")]
VariablePattern = Annotated[str, Meta(pattern=r"^[A-Z][A-Z0-9_*]+\Z")]
FileName = Annotated[str, Meta(pattern=r"^[\w+.-]+\Z")]
# A probe really loads what is declared, so a path reaches no further than beside the package.
OwnPath = Annotated[str, Meta(pattern=r"^(\.\./)?(?!/|.*\.\.)[\w*+./-]+\Z")]
Term = Literal[
    "changing-module", "framework", "package", "linux-only", "compiled-module", "gpu-word",
    "library", "nvidia-library", "symbol", "cache-path", "cache-code", "cache-word",
    "variable", "arch-variable", "cache-variable", "part", "user-folder",
]  # fmt: skip
VariableRole = Literal["nvcc", "skips-version-check", "options", "per-release"]


class _Table(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class DeclaredLoad(_Table, frozen=True, kw_only=True):
    """One thing that a package loads. It has one of `extension`, `file` and `library`."""

    extension: OwnPath | None = None
    """Compiled modules that its import loads. The ending `so` stands for `pyd` on Windows."""
    file: OwnPath | None = None
    """Its own libraries, which its import opens with `ctypes`."""
    library: FileName | None = None
    """A library that it asks the loader for, at its first use of the GPU."""
    os: OperatingSystem | None = None
    need: Need = "required"
    purpose: str = ""
    """What is lost without an optional load."""
    winmode: Annotated[int, Meta(ge=0, le=0xFFFF)] | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.extension, self.file, self.library))) != 1:
            raise ValueError("a load has one of `extension`, `file` and `library`")
        if self.need == "optional" and not self.purpose:
            raise ValueError("an optional load has a `purpose`")


class StatedVersion(_Table, frozen=True, kw_only=True):
    """The assignment in which a package states its version."""

    file: OwnPath
    name: Identifier = "__version__"


class EssentialFile(_Table, frozen=True, kw_only=True):
    """A file that every build has, from the folder that holds the package."""

    file: OwnPath
    packages: tuple[str, ...] = ()
    """Those that install it, where they are not the system's own `packages`."""


class FileOption(_Table, frozen=True, kw_only=True):
    """An option of `check` and `fix` that names a file, or the folder in which `file` is."""

    file: FileName
    help: str


class Application(_Table, frozen=True, kw_only=True):
    """What makes a system a kind of target. The kind, and its option, are named by the id."""

    program: str
    """A regular expression for the name of its executable, without `.exe`."""
    script: str | None = None
    """The ending of its scripts."""
    project_here: str | None = None
    """The value of its option that names the project in the working folder."""
    library_path: tuple[OwnPath, ...] = ()
    """The folders, from its prefix, that its launcher puts first on `LD_LIBRARY_PATH`."""
    search_paths: tuple[VariablePattern, ...] = ()
    """The variables that list folders in which it searches."""

    def __post_init__(self) -> None:
        try:
            re.compile(f"(?:{self.program})")
        except re.error:
            raise ValueError(f"`{self.program}` is no regular expression") from None


class JobVariables(_Table, frozen=True, kw_only=True):
    """What is set for the jobs of every system, since any of them may import this one."""

    defaults: dict[Identifier, str] = {}
    """Values that yield to the user's own, which are a part of what is being tried."""
    overrides: dict[Identifier, str] = {}
    caches: dict[Identifier, str] = {}
    """Each variable that moves a compile cache, with the folder that is taken without it."""


class SystemDeclaration(_Table, frozen=True, kw_only=True):
    id: Id
    title: str
    aliases: tuple[str, ...] = ()
    """Further names for `--for`."""
    role: Role = "framework"
    order: int = 500
    """Its place in the examination and in the report. Lower comes first."""

    # How it is found. With none of these, it is known only by its messages.
    modules: tuple[Identifier, ...] = ()
    """Those whose import starts it. It is examined wherever the first is installed."""
    forks: tuple[Identifier, ...] = ()
    """Modules that are examined by the same code, each as a system with the module as its id."""
    always_examined: bool = False
    """Whether its examination also runs without its module, to look for other signs of it."""
    application: Application | None = None
    """For a system that is a target of its own, and is looked for in no Python."""
    packages: tuple[str, ...] = ()
    """Patterns for the distributions that provide its module. By default, its id."""
    parts: tuple[str, ...] = ()
    """Patterns for the further distributions that hold its compiled code."""
    essential: EssentialFile | None = None
    well_known: dict[str, str] = {}
    """Modules of its own and around it, each with the package that may be installed for it."""
    siblings: tuple[str, ...] = ()
    """The packages that each hold its module, and that `solve` may try in place of each other."""

    # What it is to other systems, and to the GPU.
    extends: Id | None = None
    """The framework whose import comes before its own."""
    lends_libraries: bool = False
    """Whether programs often import it first, so that others can use its libraries."""
    often_on_cpu: bool = False
    """Whether a program that imports it may well have no use for a GPU."""
    libraries: tuple[Identifier, ...] = ()
    """How the names of its own libraries start. A package that is linked to one extends it."""
    judged_by_files: tuple[str, ...] = ()
    """How the names of packages start whose binaries tell more than their stated versions."""
    trains_models: bool = False
    """Whether it is a main framework, whose CPU build is an error unless another has the GPU."""
    links_framework: bool = True
    """False for a companion whose compiled code suits any release of its framework."""
    has_fallback: bool = False
    """Whether it mostly works without its compiled extension."""
    enforces: tuple[str, ...] = ()
    """The requirements that its import checks, and refuses to go on without."""
    mismatch_cost: str | None = None
    """What may fail, if a package that pins its minor breaks even with a later one."""
    cpu_packages: tuple[str, ...] = ()
    """Those of `packages` that never have GPU support."""
    built_from_source: bool = False
    """Whether it is compiled at its installation, against the framework that is there."""
    cuda_build_variables: dict[Identifier, str] = {}
    """The variables under which its installation compiles it for CUDA."""
    job_variables: JobVariables = JobVariables()
    compiles_by_itself: bool = False
    """Whether a compiler's error in its output is of its own build, and not of an extension's."""
    compiling_jobs: dict[str, tuple[Id, ...]] = {}
    """Its jobs that compile, by name, each with the other systems that it needs.

    Where any are listed, no fault of a compiler or its cache is blamed for its other jobs.
    """
    package_for_cuda: str = ""
    """The requirement that serves a major of CUDA, for which `{cuda}` stands."""

    # What its examination starts from.
    file_options: dict[Id, FileOption] = {}
    """By name. An outside system's names start with its id, and so are none of whycuda's."""
    version: StatedVersion | None = None
    newest_known: str | None = None
    """The last release for which `loads` is known to be right."""
    dll_folders: tuple[OwnPath, ...] = ()
    """Those that its import gives to `os.add_dll_directory`."""
    adds_path_in_python: str | None = None
    """The release of Python in which it adds each folder of PATH in that way too."""
    loads: tuple[DeclaredLoad, ...] = ()
    cudnn: CudnnWork | None = None
    """What it uses cuDNN for, which decides the parts that cuDNN opens."""
    compares_cuda_in: OwnPath | None = None
    """The file in which it refuses a framework that was built for another CUDA."""

    # What a snapshot holds of it.
    facts: Identifier | None = None
    """The record in its `facts.py` that `System.facts` holds."""
    variables: tuple[VariablePattern, ...] = ()
    """Those that bear on it. A `*` stands for one or more letters."""
    variable_roles: dict[Identifier, VariableRole] = {}
    """What some of those are for, where the shared rules and the pins need to know."""
    kept_words: tuple[str, ...] = ()
    """Words that redaction keeps everywhere, even where the user has that name."""
    websites: tuple[str, ...] = ()
    """Its domains, and its accounts as `github.com/NAME`, which redaction keeps."""

    # What it adds to the core's own data.
    terms: dict[Term, tuple[str, ...]] = {}
    """Its entries in the lists by which names in logs, paths and packages are recognised."""
    switches: tuple[Switch, ...] = ()
    """The variables that `solve` tries where a failure shows their signs."""
    notes: dict[str, str] = {}
    """For a shared cause, a sentence about this system on its page."""

    def check_terms(self) -> None:
        """Raise ValueError for a term that would spoil the patterns into which it is put."""
        for term in (term for listed in self.terms.values() for term in listed):
            try:
                re.compile(f"|{term}")
                is_sound = not (re.compile(term).groups or re.match(term, ""))
            except re.error:
                is_sound = False
            if not (is_sound and re.search("[A-Za-z]", term)):
                raise ValueError(f"`{term}` is no word, nor a regular expression without groups")

    def __post_init__(self) -> None:
        if not self.modules and (self.loads or self.lends_libraries):
            raise ValueError("a system that loads anything has `modules`")

    @property
    def package_patterns(self) -> tuple[str, ...]:
        return self.packages or (self.id,)
