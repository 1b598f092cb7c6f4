"""Options that take a number. click's own say "0.0 is not in the range 0<x<=1000000"."""

import math
from contextlib import suppress
from typing import Any

import click

from whycuda.model.base import WhycudaError


class WholeNumber(click.IntRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        with suppress(click.BadParameter):
            return int(super().convert(value, param, ctx))
        end = "up" if self.max is None else f"to {self.max}"
        raise _refusal(param, f"a whole number from {self.min} {end}", value)


class Duration(click.FloatRange):
    def __init__(self) -> None:
        super().__init__(0, 10**6, min_open=True)

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        with suppress(click.BadParameter):
            if not math.isnan(number := float(super().convert(value, param, ctx))):
                return number
        raise _refusal(param, f"a number above 0 and up to {self.max}, with no unit", value)


def _refusal(option: click.Parameter | None, wanted: str, value: str) -> WhycudaError:
    return WhycudaError(f"{option.opts[0] if option else 'that'} takes {wanted}, not {value!r}")
