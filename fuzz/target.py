"""What a fuzz target is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Target(NamedTuple):
    read: Callable[[bytes], bool]
    """Whether the input was accepted. It catches only the error that its parser documents."""
    seeds: Sequence[bytes]
    """Sound inputs."""
