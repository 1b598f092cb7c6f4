"""Takes a `siteconf.py` apart without running it.

`ast` cannot read the file: it refuses the very strings that Python 2 accepts, such as `'C:\\New'`.
So each string is set aside first, and decoded as the target's Python would.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

_PIECE = re.compile(
    r"""(?P<comment>\#[^\r\n]*)
    |(?P<string>(?<!\w)(?P<prefix>[A-Za-z]{0,2})
        (?P<quote>(?P<long>'{3}|"{3})|'|")
        (?P<body>(?:\\\r\n|\\.|(?(long)[^\\]|[^\\\r\n]))*?)(?P=quote))
    |(?P<end>\r\n|[\r\n;]|\Z)|\\\r?\n|\w+|.""",
    re.X | re.S,
)
_DEPTHS = {**dict.fromkeys("([{", 1), **dict.fromkeys(")]}", -1)}
_LINE_END = re.compile(r"\r\n|\r|\n")
_ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_]\w*)\s*=(?!=)\s*")
_ESCAPE = re.compile(r"\\(\r?\n|x[0-9a-fA-F]{2}|[0-7]{1,3}|.)", re.S)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
# After another such escape, it is rather a byte of a letter, as `configure.py` writes one.
_NAMES_A_PROCESSOR = re.compile(r"(?<!\\x[89a-f][0-9a-f])\\x(64|86)")
_UNICODE_ESCAPE = re.compile(r"u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|N\{")


class PythonString(NamedTuple):
    start: int
    end: int
    value: str
    """What Python makes of it."""
    meant: str
    """Its value with each lone backslash taken as a backslash."""
    trap: str | None
    """The first escape that spoils it."""
    refused: bool
    """Whether Python does not accept it at all."""


class Statement(NamedTuple):
    start: int
    end: int
    """Where it ends, before any comment."""
    line: int
    name: str | None
    """The name that it assigns to, if it is a plain assignment."""
    value_start: int
    literals: tuple[PythonString, ...]
    node: ast.stmt | None
    """Its syntax tree, with the values of its strings. None where it is not Python."""


def statements(text: str, *, python_2: bool) -> Iterator[Statement]:
    pieces: list[re.Match[str]] = []
    depth, line, counted = 0, 1, 0
    for piece in _PIECE.finditer(text):
        depth += _DEPTHS.get(piece[0], 0)
        if piece["end"] is not None and (depth <= 0 or not piece[0]):
            if code := [each for each in pieces if each[0].strip()]:
                line += len(_LINE_END.findall(text, counted, counted := code[0].start()))
                yield _statement(text, code, line, python_2)
            pieces, depth = [], 0
        elif not piece["comment"]:
            pieces.append(piece)


def _statement(text: str, pieces: list[re.Match[str]], line: int, python_2: bool) -> Statement:
    start, end = pieces[0].start(), pieces[-1].end()
    literals = {piece: _literal(piece, python_2) for piece in pieces if piece["string"]}
    source, place = "", start
    for piece in pieces:
        source += " " * (piece.start() > place)
        source += ascii(literals[piece].value) if piece in literals else piece[0]
        place = piece.end()
    try:
        node = next(iter(ast.parse(source).body), None)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        node = None
    assignment = _ASSIGNMENT.match(text, start, end)
    name, value_start = (assignment["name"], assignment.end()) if assignment else (None, start)
    return Statement(start, end, line, name, value_start, tuple(literals.values()), node)


def _literal(piece: re.Match[str], python_2: bool) -> PythonString:
    prefix, body = piece["prefix"].lower(), piece["body"]
    if "r" in prefix:
        return PythonString(*piece.span(), body, body, None, False)
    is_unicode = "u" in prefix or not (python_2 or "b" in prefix)
    traps: list[tuple[bool, str]] = []

    def decoded(escape: re.Match[str]) -> str:
        code = escape[1]
        if code in "\\'\"" or code.endswith("\n"):
            return code.strip()
        if is_unicode and _UNICODE_ESCAPE.match(body, escape.start(1)):
            return escape[0]  # written on purpose, and no path is looked up by it
        if code == "x" or (is_unicode and code in "NUu"):
            traps.append((True, escape[0]))
            return escape[0]
        if code[0] in "x01234567":
            number = int(code[1:], 16) if code[0] == "x" else int(code, 8)
            character = chr(number if is_unicode else number % 256)
        else:
            character = _CONTROLS.get(code, escape[0])
        if character < " " or code[0].isdigit() or _NAMES_A_PROCESSOR.match(body, escape.start()):
            traps.append((False, escape[0]))
        return character

    value = _ESCAPE.sub(decoded, body)
    refused, trap = max(traps, key=lambda each: each[0], default=(False, None))
    meant = re.sub(r"(?<!^)\\\\|^\\\\(\\)\\", lambda pair: "\\" + (pair[1] or ""), body)
    return PythonString(*piece.span(), value, meant, trap, refused)
