"""What a pasted text states, fact by fact."""

from typing import Literal, get_args

from whycuda.model.base import Record
from whycuda.model.description import Description, Place

FactName = Literal[
    "version", "build", "source", "cuda", "kernels", "for_framework", "for_cuda", "sees_gpu",
    "gpu", "capability", "driver", "driver_cuda", "driver_answers", "toolkit", "cudnn", "compiles",
    "python", "os", "platform", "distribution", "distribution_version", "libc", "setting",
    "visible_devices", "used_memory", "total_memory", "exclusive", "runtime", "gcc", "msvc",
    "image", "other_gpu", "driver_module", "driver_library", "linux_kernel", "module_kernel",
    "works",
]  # fmt: skip
"""The first eight are about a package. docs/extending.md says what each means."""
FACTS: tuple[FactName, ...] = get_args(FactName)
PACKAGE_FACTS = FACTS[:8]

StatementOrigin = Literal["field", "list", "prose"]
ORIGINS: tuple[StatementOrigin, ...] = get_args(StatementOrigin)
"""The most trusted first: what a tool or a form reports, a list of packages, a sentence."""


class Statement(Record, frozen=True, kw_only=True):
    fact: FactName
    value: str
    package: str = ""
    origin: StatementOrigin = "field"
    place: Place
    quote: str
    """The words that state it, without the rest of their line."""
    hinted: bool = False
    """Whether the text only suggests it, as a command that installs a package does."""

    @property
    def citation(self) -> str:
        """Its own words, and where they stand."""
        return f"`{self.quote}` ({self.place})"


class Paste(Record, frozen=True):
    description: Description
    statements: tuple[Statement, ...]
    """Those that count, the most trusted first."""
    second_environment: Place | None = None
    """Where the text starts on another environment, which was not read."""

    def all(self, fact: FactName, package: str | None = None) -> list[Statement]:
        """Return the statements of a fact, about one package or about any."""
        return [it for it in self.statements if it.fact == fact and package in (None, it.package)]

    def first(self, fact: FactName, package: str | None = None) -> Statement | None:
        """Return the most trusted statement of a fact."""
        return next(iter(self.all(fact, package)), None)

    def value(self, fact: FactName, package: str | None = None) -> str | None:
        """Return the value of the most trusted statement of a fact."""
        return next((it.value for it in self.all(fact, package)), None)
