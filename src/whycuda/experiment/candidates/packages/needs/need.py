"""A requirement that is not met."""

from typing import NamedTuple

from packaging.requirements import Requirement

from whycuda.experiment.inquiry import Odds

YOUR_CODE = "your code"
THE_COMMAND = "the command"


class Need(NamedTuple):
    requirement: Requirement
    asker: str
    """Who needs it, in words."""
    odds: Odds
    holder: str | None = None
    """The package whose metadata states it, and whose other releases may ask for less."""
    module: str | None = None
    """The module for whose sake it is wanted."""
    program: str | None = None
    """Or else the program."""
    group: str | None = None
    """The extra, or the words of a message, that ask for it along with others."""
