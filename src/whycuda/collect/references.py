"""A shell's references to variables, such as `$HOME` and `${CUDA_HOME:-/usr/local/cuda}`."""

import re
from collections.abc import Mapping

LONGEST_VALUE = 1 << 17
"""The kernel's limit on a variable."""

_REFERENCE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?([-+=])((?:[^{}]|\{[^{}]*\})*))?\}")


def expanded(text: str, known: Mapping[str, str]) -> str:
    """Nothing is run. An empty variable counts as one that is not set."""
    room = LONGEST_VALUE  # or a few lines of `A=$A$A` would fill the memory

    def value_of(reference: re.Match[str]) -> str:
        nonlocal room
        plain, braced, operator, word = reference.groups()
        value = known.get(plain or braced, "")
        if operator and bool(value) == (operator == "+"):
            return _REFERENCE.sub(value_of, word)
        value = value[:room]
        room -= len(value)
        return value

    return _REFERENCE.sub(value_of, text)
