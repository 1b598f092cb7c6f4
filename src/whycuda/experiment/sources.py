"""Reads the user's code at the place of a failure. Nothing is run."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.host.files import read_or_empty
from whycuda.host.shell.python_words import main_of
from whycuda.model.trace import Frame, TracedProcess

_EXITS = ("exit", "_exit", "quit", "abort")


def syntax_of(file: str, process: TracedProcess) -> ast.Module:
    """Return the syntax tree of a traced file. Python 2's syntax gives an empty one."""
    source: str | bytes = read_or_empty(file)
    if file == "<string>" and (main := main_of(process.arguments[1:])).kind == "code":
        source = main.value
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def statements_around(place: Frame, process: TracedProcess) -> list[ast.stmt]:
    """Return the statements that hold a line, outermost first."""
    statements = (it for it in ast.walk(syntax_of(place.file, process)) if isinstance(it, ast.stmt))
    return [it for it in statements if it.lineno <= place.line <= (it.end_lineno or it.lineno)]


def names_in(node: ast.AST, use: type[ast.expr_context]) -> Iterator[str]:
    """Yield the names that are read, or that are stored to. `self.env` counts as `env`."""
    for it in ast.walk(node):
        match it:
            case ast.Name(name, context) | ast.Attribute(ast.Name("self"), name, context):
                yield from [name] * isinstance(context, use)


def deciding_line(place: Frame, process: TracedProcess) -> Frame:
    """Return the line that a run must finish to be past the failure at `place`.

    A `raise` or an exit never finishes. It is passed when what guards it no longer leads there.
    """
    around = statements_around(place, process)
    guards = [it for it in around if isinstance(it, ast.If | ast.Try)]
    if not (guards and _never_finishes(around[-1])):
        return place
    guard = guards[-1]
    return replace(place, line=guard.lineno if isinstance(guard, ast.If) else guard.body[-1].lineno)


def _never_finishes(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(_, name))):
            return name in _EXITS
    return isinstance(statement, ast.Raise)
