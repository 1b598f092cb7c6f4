"""Picks the cases that a command line names."""

import fnmatch
from collections.abc import Sequence
from typing import Protocol, TypeVar

import click


class Labelled(Protocol):
    name: str
    cause: str | None


AnyCase = TypeVar("AnyCase", bound=Labelled)


def choose(cases: Sequence[AnyCase], patterns: Sequence[str]) -> list[AnyCase]:
    """By name or by cause. A mistyped pattern is refused, or the run would pass without it."""

    def matches(case: AnyCase, pattern: str) -> bool:
        return bool(fnmatch.filter([case.name, case.cause or "healthy"], pattern))

    for pattern in patterns:
        if not any(matches(case, pattern) for case in cases):
            raise click.UsageError(f"no case matches {pattern!r}")
    return [case for case in cases if any(matches(case, each) for each in patterns or ("*",))]
