"""What a mistaken call may have meant."""

import difflib
import os
import re
import shutil
from collections.abc import Collection, Sequence

from whycuda.host.environ import THIS_OS
from whycuda.host.shell.python_words import is_python
from whycuda.host.shell.quoting import command
from whycuda.model.base import WhycudaError
from whycuda.observe.described.files.formats import format_named
from whycuda.registry.known import applications

_INTERPRETERS = {".py": "python", ".sh": "bash"}
_LIBRARY = re.compile(r"\.(so(\.\d+)*|dll|pyd)$")


def unknown_command(words: Sequence[str], commands: Collection[str]) -> WhycudaError:
    close = difflib.get_close_matches(words[0], commands, n=1, cutoff=0.7)
    hint = f"did you mean {close[0]}?" if close and not _meant(words) else _hint(words)
    return WhycudaError(f"there is no command {words[0]!r}: {hint}")


def stray_words(words: Sequence[str], commands: Collection[str]) -> WhycudaError:
    """Return the error for words given to `check`, or after the options of a bare `whycuda`."""
    if words[0] in commands:
        return WhycudaError(f"the command comes before its options: `whycuda {words[0]} --OPTION`")
    return WhycudaError(f"check takes only options, not {words[0]!r}: {_hint(words)}")


def with_interpreter(words: Sequence[str]) -> Sequence[str]:
    """Return a command with the interpreter before it, if it starts with a script."""
    declared = {it.script: id for id, it in applications().items() if it.script}
    interpreter = (_INTERPRETERS | declared).get(os.path.splitext(words[0])[1])
    return (interpreter, *words) if interpreter else words


def did_you_mean(*words: str) -> str:
    line = command("whycuda", *words, os=THIS_OS)
    return f"did you mean `{line}`?"


def _hint(words: Sequence[str]) -> str:
    if meant := _meant(words):
        return did_you_mean(*meant)
    return "`whycuda --for NAME` checks one package, and `whycuda --help` lists the commands"


def _meant(words: Sequence[str]) -> Sequence[str]:
    first, started = words[0], with_interpreter(words)
    if started != words or (words[1:] and shutil.which(first)):
        return ("run", "--", *started)
    if os.path.isdir(first) or is_python(first):
        return ("--python", *words)
    if not os.path.isfile(first):
        return ("explain", *words) if " " in first else ()
    if first.endswith(".json") or format_named(first):
        return ("--from", *words)
    if _LIBRARY.search(first) or shutil.which(os.path.abspath(first)):
        return ("--program", *words)
    return ("explain", *words)


def hint_on_script(name: str, words: Sequence[str]) -> str:
    """Return the words to add to an error, if a script was given without its interpreter."""
    started = with_interpreter(words)
    is_script = tuple(started) != tuple(words) and os.path.isfile(words[0])
    return f"; {did_you_mean(name, '--', *started)}" if is_script else ""
