"""`whycuda probe`."""

import re
from typing import Any, get_args, get_type_hints

import click
from msgspec.structs import replace

from whycuda.cli.consent import insisting_on_consent
from whycuda.cli.numbers import WholeNumber
from whycuda.cli.options import target_options
from whycuda.cli.reporting import Form, Reporting, form_options
from whycuda.features.probe.probing import probe_cudnn
from whycuda.model.base import WhycudaError
from whycuda.model.request import Request
from whycuda.model.results.probe import Question

_ONLY_FOR = {"mode": "batchnorm"} | dict.fromkeys(("filter", "padding", "stride", "groups"), "conv")


def _choice(field: str) -> Any:
    return click.Choice(get_args(get_type_hints(Question)[field]), case_sensitive=False)


@click.command("probe")
@click.argument("operation", type=_choice("operation"))
@click.option("--shape", required=True, metavar="N,C,H,W", help="The input, whatever its layout.")
@click.option("--training/--inference", help="Default: inference.")
@click.option("--layout", type=_choice("layout"), help="Default: nchw.")
@click.option("--dtype", type=_choice("dtype"), help="Default: float.")
@click.option("--mode", type=_choice("mode"), help="For batchnorm. Default: spatial.")
@click.option("--filter", metavar="K,R,S", help="For conv: count, height, width. Default: C,3,3.")
@click.option(
    "--padding", type=WholeNumber(0), metavar="N", help="For conv. Default: half the filter."
)
@click.option("--stride", type=WholeNumber(1), metavar="N", help="For conv. Default: 1.")
@click.option("--groups", type=WholeNumber(1), metavar="N", help="For conv. Default: 1.")
@target_options
@click.option("--for", "named", metavar="PACKAGE", help="Take the cuDNN of this framework.")
@form_options
def command(request: Request, named: str | None, form: Form, **options: Any) -> None:
    """Ask cuDNN whether it accepts a call, and its largest batch.

    The status is 1 if it refuses the call.
    """
    given = {name: value for name, value in options.items() if value is not None}
    for name in sorted(given.keys() & _ONLY_FOR.keys()):
        if _ONLY_FOR[name] != given["operation"]:
            raise WhycudaError(f"--{name} is for {_ONLY_FOR[name]}, not for {given['operation']}")
    given["shape"] = _sizes(given["shape"], "--shape", "N,C,H,W")
    if given["operation"] == "conv":
        given.setdefault("filter", f"{given['shape'][1]},3,3")
        given["filter"] = _sizes(given["filter"], "--filter", "K,R,S")
        given.setdefault("padding", max(given["filter"][1:]) // 2)
    request = replace(request, named=(named,) if named else ())
    request = insisting_on_consent(request, "probe")
    Reporting(form).finish(probe_cudnn(request, Question(**given)))


def _sizes(text: str, option: str, form: str) -> tuple[int, ...]:
    """Return the numbers of a shape, also as frameworks print it: `[8, 3, 32, 32]`, `8x3x32x32`."""
    parts = re.split(r"\s*[,x]\s*|\s+", text.strip().strip("()[] "))
    are_numbers = all(re.fullmatch(r"[0-9]{1,20}", part) for part in parts)
    if len(parts) != len(form.split(",")) or not are_numbers:
        raise WhycudaError(f"{option} takes whole numbers as {form}, not {text!r}")
    return tuple(map(int, parts))
