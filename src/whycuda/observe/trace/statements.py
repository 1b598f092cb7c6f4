"""The statement that a line of Python belongs to."""

import ast
import io
import os
import tokenize
from contextlib import suppress
from typing import NamedTuple

from whycuda.host.files import read_or_empty
from whycuda.model.command import Command
from whycuda.model.trace import Frame

_BETWEEN_STATEMENTS = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT)


class Statement(NamedTuple):
    """A simple statement, or the head of a compound one. The hook is given these fields."""

    file: str
    first: int
    last: int
    function: str

    def holds(self, frame: Frame) -> bool:
        return frame.file == self.file and self.first <= frame.line <= self.last


def ends_the_program(outermost: Frame) -> bool:
    """Whether a traceback that begins in this frame was printed by Python itself, as it died."""
    if outermost.function != "<module>" or not (source := read_or_empty(outermost.file)):
        return False
    with suppress(SyntaxError, ValueError, RecursionError):
        tries = (it for it in ast.walk(ast.parse(source)) if isinstance(it, ast.Try))
        guarded = (range(it.lineno, it.handlers[0].lineno) for it in tries if it.handlers)
        return not any(outermost.line in lines for lines in guarded)
    return False


def statement_at(place: Frame, command: Command) -> Statement:
    """Return the statement around a line, or that line alone if its source cannot be had.

    Python goes to and fro between the lines of one statement. Tokens serve for Python 2 too.
    """
    source = read_or_empty(place.file)
    if place.file == "<string>" and "-c" in command.words[:-1]:
        source = os.fsencode(command.words[command.words.index("-c") + 1])
    first = None
    with suppress(tokenize.TokenError, SyntaxError):
        lines = io.StringIO(source.decode("utf-8-sig", "replace"), newline=None)
        for token in tokenize.generate_tokens(lines.readline):
            if token.type == tokenize.NEWLINE:
                if first and first <= place.line <= token.start[0]:
                    return Statement(place.file, first, token.start[0], place.function)
                first = None
            elif token.type not in _BETWEEN_STATEMENTS:
                first = first or token.start[0]
    return Statement(place.file, place.line, place.line, place.function)
