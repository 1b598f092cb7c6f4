"""Follows the values on a failing line back through the user's code, to where they came from.

A package that now returns something else is long gone from the stack when the program trips over
it. Scopes are ignored, since a name too many costs only a trial.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from whycuda.experiment.candidates.packages.installed import Installed
from whycuda.experiment.ownership import is_users
from whycuda.experiment.sources import names_in, statements_around, syntax_of


class Origins(NamedTuple):
    """The nearest come first."""

    packages: list[str]
    strings: list[str]
    """Some may name the files that were read."""


class _Import(NamedTuple):
    module: str
    name: str | None = None


_Bindings = dict[str, list[ast.AST | _Import]]
"""What each name in a file is given."""


def origins_of_failure(installed: Installed) -> Origins:
    process, failure = installed.process, installed.failure
    own = {it.module: it.file for it in process.imports if it.file and is_users(it.file, process)}
    bindings = cache(lambda file: _bindings(syntax_of(file, process)))
    queue, seen, found = list(_on_failing_lines(installed)), set(), Origins([], [])
    for file, value in queue:
        names = []
        if isinstance(value, ast.AST):
            names = [(file, it) for it in names_in(value, ast.Load)]
            constants = (it.value for it in ast.walk(value) if isinstance(it, ast.Constant))
            found.strings.extend(it for it in constants if isinstance(it, str))
        elif value.module in own:
            names = [(own[value.module], value.name or "")]
        else:
            found.packages.extend(installed.providers_of(value.module)[:1])
        for place, name in (it for it in names if it not in seen):
            seen.add((place, name))
            queue += ((place, it) for it in bindings(place).get(name, ()))
    if failure.place and any(it.type == "NameError" for it in failure.errors[-1:]):
        stars = (it for it in bindings(failure.place.file).get("*", ()) if isinstance(it, _Import))
        found.packages[:] = (name for it in stars for name in installed.providers_of(it.module))
    return Origins(list(dict.fromkeys(found.packages)), list(dict.fromkeys(found.strings)))


def called_by_package(installed: Installed) -> list[str]:
    """Return the other packages that a package's failing line calls. Compiled code has no frame."""
    process, last = installed.process, next(reversed(installed.failure.frames), None)
    if not (last and (owner := installed.owner_of(last.file))):
        return []
    line = statements_around(last, process)
    if not line or isinstance(line[-1], ast.Raise):
        return []
    bindings = _bindings(syntax_of(last.file, process))
    parts = (it for it in ast.iter_child_nodes(line[-1]) if isinstance(it, ast.expr))
    values = (it for part in parts for name in names_in(part, ast.Load) for it in bindings[name])
    modules = (it.module for it in values if isinstance(it, _Import))
    called = (name for module in modules for name in installed.providers_of(module)[:1])
    return [it for it in dict.fromkeys(called) if it != owner]


def _on_failing_lines(installed: Installed) -> Iterator[tuple[str, ast.AST | _Import]]:
    """Yield the expressions on the user's lines of the stack, innermost first, with their files."""
    process = installed.process
    for frame in dict.fromkeys(reversed(installed.failure.frames)):
        around = statements_around(frame, process) if is_users(frame.file, process) else []
        parts = (it for statement in around[-1:] for it in ast.iter_child_nodes(statement))
        yield from ((frame.file, it) for it in parts if isinstance(it, ast.expr | ast.withitem))


def _bindings(tree: ast.AST) -> _Bindings:
    found: _Bindings = defaultdict(list)
    for node in ast.walk(tree):
        for name, value in _bound_by(node):
            found[name].append(value)
    return found


def _bound_by(node: ast.AST) -> Iterator[tuple[str, ast.AST | _Import]]:
    match node:
        case ast.Import(aliases):
            yield from ((it.asname or it.name.split(".")[0], _Import(it.name)) for it in aliases)
        case ast.ImportFrom(str(module), aliases):
            yield from ((it.asname or it.name, _Import(module, it.name)) for it in aliases)
        case ast.Assign(targets, value):
            yield from ((name, value) for it in targets for name in names_in(it, ast.Store))
        case (
            ast.AnnAssign(target, _, ast.expr() as value)
            | ast.For(target, value)
            | ast.comprehension(target, value)
            | ast.withitem(value, ast.expr() as target)
        ):
            yield from ((name, value) for name in names_in(target, ast.Store))
        case ast.FunctionDef(name):
            yield from ((name, it) for it in ast.walk(node) if isinstance(it, ast.Return))
        case ast.ClassDef(name, bases):
            yield from ((name, it) for it in bases)
