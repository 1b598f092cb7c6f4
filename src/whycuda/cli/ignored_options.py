"""Refuses a call in which an option would be dropped or would have no effect."""

import copy
import fnmatch
from collections.abc import Mapping
from typing import Any, NamedTuple

import click

from whycuda.cli.options import APPLICATIONS, TARGETS
from whycuda.model.base import WhycudaError


class _Clash(NamedTuple):
    """Beside any of the parameters in `given`, those that match `unused` have no effect."""

    given: tuple[str, ...]
    unused: tuple[str, ...]
    why: str


_CLASHES = (
    _Clash(("saved",), ("static", "deep", "file_*"), "a file is judged by what it holds"),
    _Clash(("second",), TARGETS, "two snapshots are compared, and nothing here is examined"),
    _Clash(("program", *APPLICATIONS), ("file_*",), "it is for a package of Python"),
    _Clash(("slurm",), ("ssh_options",), "srun starts the checks, and not ssh"),
)


def refuse_ignored_options(command: click.Command, words: list[str]) -> None:
    """Raise `WhycudaError` if `command` would ignore a part of its command line."""
    given = _every_value(command, words)
    labels = {param.name: _label(param) for param in command.params}
    for param in command.params:
        if isinstance(param, click.Option) and not param.multiple and param.name in given:
            _refuse_repeat(param, list(dict.fromkeys(given[param.name])))
    for clash in _CLASHES:
        cause = next((name for name in clash.given if name in given), None)
        all_unused = (name for it in clash.unused for name in fnmatch.filter(given, it))
        if cause and (unused := next(all_unused, None)):
            raise WhycudaError(f"{labels[unused]} has no effect with {labels[cause]}: {clash.why}")


def _every_value(command: click.Command, words: list[str]) -> Mapping[str, Any]:
    """Parse as if each option could be repeated, since click keeps only its last value."""
    lenient = copy.copy(command)
    lenient.params = [copy.copy(param) for param in command.params]
    for param in lenient.params:
        param.multiple = isinstance(param, click.Option)
    # Other mistakes are left for the real parse to report.
    context = click.Context(lenient, resilient_parsing=True, **command.context_settings)
    values = lenient.make_parser(context).parse_args(list(words))[0]
    return {name: value for name, value in values.items() if isinstance(value, (str, list))}


def _refuse_repeat(option: click.Option, values: list[object]) -> None:
    if len(values) < 2:
        return
    if option.secondary_opts:
        raise WhycudaError(f"give only one of {_label(option)} and {option.secondary_opts[0]}")
    shown = (repr(value) if isinstance(value, str) else "none" for value in values)
    raise WhycudaError(f"{_label(option)} takes one value, and was given {' and '.join(shown)}")


def _label(param: click.Parameter) -> str:
    if isinstance(param, click.Option):
        return max(param.opts, key=len)
    return param.human_readable_name.strip("[]")
