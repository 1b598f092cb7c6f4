"""The one reader of shell scripts: sh and its kin, and the assignments of csh and fish.

Nothing is run. It reads line by line, so that a stray quote spoils only its own line. `shlex`
does not serve, since it drops the quotes that decide what expands, and knows no `$(…)`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_LINE = 4096

SUBSTITUTION = (
    r"\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\$\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}|`[^`]*`"
)
"""`$(…)`, `${…}` or backticks, up to three deep."""
_QUOTED = rf"""\\.|"(?:{SUBSTITUTION}|\\.|[^"])*"?|'[^']*'?"""
_WORD = rf"(?:[\w/=.:-]+|[<>]&|&>|{SUBSTITUTION}|{_QUOTED}|[^\s;&|()])+"
_TOKEN = re.compile(rf"#.*|({_WORD})|(&&|\|\||[;&|()])")
_LINE = re.compile(r"(?:.*\\\n)*.*\n?")
_ASSIGNMENT = re.compile(r"""(["']?)([A-Za-z_]\w*)(\+?)=(.*)""")
_DEPTH_CHANGE = {
    **dict.fromkeys(("then", "do", "case", "{"), 1),
    **dict.fromkeys(("elif", "fi", "done", "esac", "}"), -1),
    **dict.fromkeys(("if", "else", "while", "until", "!", "time", "and", "or"), 0),
}
_TESTS = ("if", "elif", "while", "until", "!")
_DECLARATIONS = ("export", "declare", "typeset", "readonly", "local")
_EXPORT_OPTION = re.compile(r"-\w*x\w*")


class ShellStatement(NamedTuple):
    """One simple command. Its words are as written: `Variables.expand` gives their meaning."""

    line: int
    is_conditional: bool
    """Whether it is in a branch, loop or function, or after `&&` or `||`."""
    assignments: dict[str, str]
    exports: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    """The program and its arguments. If there is one, the assignments are for it alone."""
    is_tested: bool = False
    """Whether the script asks how it ended, by `if`, `while`, `!` or `||`."""

    @property
    def is_lasting(self) -> bool:
        """Whether its assignments are sure to be made, and stay set after the statement."""
        return not (self.is_conditional or self.words)


def statements(script: str, mentioning: str = "") -> Iterator[ShellStatement]:
    """Yield a script's simple commands, in order.

    With the pattern `mentioning`, lines without it are passed over, and so are their conditions.
    """
    depth, is_wanted = 0, re.compile(mentioning).search
    for number, line in _joined_lines(script):
        for words, follows_condition, is_tested in _commands(line) if is_wanted(line) else ():
            words = words[2:] if words[0] == "function" else words
            while words and words[0] in _DEPTH_CHANGE:
                is_tested |= words[0] in _TESTS
                depth = max(0, depth + _DEPTH_CHANGE[words.pop(0)])
            if words:
                statement = _statement(number, follows_condition or depth > 0, words)
                yield statement._replace(is_tested=True) if is_tested else statement


def _joined_lines(script: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its continuations, and its number."""
    number = 1
    for line in _LINE.findall(script.replace("\r\n", "\n")):
        yield number, line.replace("\\\n", "")[:LONGEST_LINE].rstrip("\n")
        number += line.count("\n")


def _commands(line: str) -> Iterator[tuple[list[str], bool, bool]]:
    """Yield the words of each command, whether it follows a condition, and whether `||` follows."""
    words, follows_condition = list[str](), False
    for word, operator in [*_TOKEN.findall(line), ("", ";")]:
        if word:
            words.append(word)
        elif operator:
            if words:
                yield words, follows_condition, operator == "||"
            words, follows_condition = [], operator in ("&&", "||", "(")


def _statement(line: int, is_conditional: bool, words: list[str]) -> ShellStatement:
    match words:
        case ["setenv", name, value]:
            return ShellStatement(line, is_conditional, {name: value}, (name,))
        case ["set", option, name, *values] if values and _EXPORT_OPTION.fullmatch(option):
            return ShellStatement(line, is_conditional, {name: ":".join(values)}, (name,))
        case [verb, *declared] if verb in _DECLARATIONS:
            assignments = dict(filter(None, map(_assignment, declared)))
            is_export = verb == "export" or any(map(_EXPORT_OPTION.fullmatch, declared))
            names = (*assignments, *filter(str.isidentifier, declared)) if is_export else ()
            return ShellStatement(line, is_conditional, assignments, names)
    assignments = {}
    for at, word in enumerate(words):
        if assignment := _assignment(word):
            assignments.update([assignment])
        elif word not in ("env", "exec"):
            return ShellStatement(line, is_conditional, assignments, words=tuple(words[at:]))
    return ShellStatement(line, is_conditional, assignments)


def _assignment(word: str) -> tuple[str, str] | None:
    """Return the name and the value of `A=b`, `"A=b"` or `A+=b`."""
    if not (match := _ASSIGNMENT.fullmatch(word)):
        return None
    quote, name, appends, value = match.groups()
    return name, (f"${{{name}}}" if appends else "") + quote + value
