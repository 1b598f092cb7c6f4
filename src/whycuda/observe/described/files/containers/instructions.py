"""Splits a Dockerfile into its instructions.

The parsers on PyPI lack here-documents or need a compiled copy of Docker's own.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from whycuda.observe.projects.texts import Malformed

_KEYWORDS = (
    *("ADD", "ARG", "CMD", "COPY", "ENTRYPOINT", "ENV", "EXPOSE", "FROM", "HEALTHCHECK", "LABEL"),
    *("MAINTAINER", "ONBUILD", "RUN", "SHELL", "STOPSIGNAL", "USER", "VOLUME", "WORKDIR"),
)
_MOST_INSTRUCTIONS = 1000
_ESCAPE = re.compile(r"(?:#.*\n){0,3}# *escape *= *`", re.I)
_FLAG = re.compile(r"--([\w-]+)(?:=(\S*))?\s*")
_HERE_DOCUMENT = re.compile(r"""(?<!\S)\d?<<-?(["']?)([A-Za-z_]\w*)\1""")
_FEEDS_A_SHELL = re.compile(r"(?:\S*/)?(?:(?:ba)?sh(?: +-\w+| +pipefail)*)?")


class Instruction(NamedTuple):
    keyword: str
    flags: tuple[tuple[str, str], ...]
    text: str
    """What follows the flags. For a here-document that a shell runs, its body."""
    line: int
    written: tuple[str, ...]
    """Its lines, as they are in the file."""

    def flag(self, name: str) -> str | None:
        return dict(self.flags).get(name)

    def line_of(self, word: str) -> int:
        """Return the number of the first of its lines that has this word."""
        having = (at for at, it in enumerate(self.written) if word in it.replace(";", " ").split())
        return self.line + next(having, 0)

    @property
    def listed_words(self) -> list[str] | None:
        """Its words, if it has the form `["a", "b"]`."""
        try:
            words = json.loads(self.text) if self.text.startswith("[") else None
        except (ValueError, RecursionError):
            return None
        return words if words and all(isinstance(it, str) for it in words) else None


def instructions_in(text: str) -> Iterator[Instruction]:
    """Yield each instruction, with its continued lines joined. Raise `Malformed`."""
    escape, lines = "`" if _ESCAPE.match(text) else "\\", text.split("\n")
    numbered = enumerate(lines, 1)
    for count, (first, line) in enumerate(it for it in numbered if _has_content(it[1])):
        last, parts = first, [line.strip()]
        while parts[-1].endswith(escape):
            parts[-1] = parts[-1][:-1]
            last, line = next((it for it in numbered if _has_content(it[1])), (last, ""))
            parts.append(line.rstrip())
        keyword, rest = (*"".join(parts).split(maxsplit=1), "", "")[:2]
        if (keyword := keyword.upper()) not in _KEYWORDS:
            raise Malformed(f"line {first} is not an instruction")
        if count >= _MOST_INSTRUCTIONS:
            raise Malformed(f"it has over {_MOST_INSTRUCTIONS:,} instructions")
        flags, at = [], 0
        while flag := _FLAG.match(rest, at):
            flags.append((flag[1], flag[2] or ""))
            at = flag.end()
        rest, body = rest[at:], []
        for _, end in _HERE_DOCUMENT.findall(rest) if keyword in ("RUN", "COPY", "ADD") else ():
            for last, line in numbered:  # noqa: B007
                if line.strip() == end:
                    break
                body.append(line)
        if body and _FEEDS_A_SHELL.fullmatch(_HERE_DOCUMENT.sub("", rest).strip()):
            rest = "\n".join(body)
        yield Instruction(keyword, tuple(flags), rest, first, tuple(lines[first - 1 : last]))


def _has_content(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")
