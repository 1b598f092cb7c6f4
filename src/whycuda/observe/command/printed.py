"""Reads tracebacks and faulthandler's stacks as Python prints them."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from whycuda.logs.cleaning.prefixes import without_colours, without_prefix
from whycuda.model.trace import Frame, RaisedError

_START = "Traceback (most recent call last):"
_FRAME = re.compile(r' +File "(.+)", line (\d+)(?:,? in (.+))?')
_RAISED = re.compile(r"(?:[\w<>]+\.)*([A-Za-z_]\w*)(?::(?: (.*))?)?")
_LEADS_TO_NEXT = re.compile(r"was the direct cause of the following|During handling of the above")
_MACHINERY = re.compile(
    r"<frozen (?:importlib|runpy|zipimport)|[\\/]_whycuda_trace[\\/]"
    r"|[\\/](?:python[\d.t]+|Lib)[\\/](?:importlib[\\/]|runpy\.py)"
)
_PATH_NAMED = re.compile(r"\[(?:Errno|WinError) -?\d+\] [^:\n]+: '([^\n]+?)'(?: ->|$)")
_FATAL = re.compile(r"(?:Fatal Python error|Windows fatal exception): (.*)")
_THREAD = re.compile(r"(Current thread|Thread|Stack) (?:0x\w+ )?.*\(most recent call first\):")
_NATIVE_FRAME = re.compile(r' +Binary file "(.+?)"')
_SIGNAL_HANDLING = re.compile(r"(?:lib)?python|libc\.so|libpthread")
_ESCAPED = re.compile(r"\\x[0-9a-f]{2}|\\u[0-9a-f]{4}")
_SIGNALS = {
    "Illegal instruction": 4,
    "Bus error": 7,
    "Floating point exception": 8,
    "Floating-point exception": 8,
    "Segmentation fault": 11,
}
_ABORT = 6
_LONGEST_MESSAGE = 40


class Dump(NamedTuple):
    """What faulthandler wrote, at a crash or on request."""

    stack: tuple[Frame, ...]
    signal: int | None
    """The signal of the crash, if it was one."""
    library: str | None


def frames_of(fields: Iterable[tuple[str, str, str]], folder: str = "") -> tuple[Frame, ...]:
    """Return the frames with these files, lines and functions, other than the machinery's."""
    kept = (it for it in fields if not _MACHINERY.search(it[0]))
    return tuple(Frame(_full(file, folder), int(line), name) for file, line, name in kept)


def plain_lines(output: str) -> list[str]:
    """Return the lines without colours, and without the ranks that launchers put before them."""
    return [without_prefix(line) for line in without_colours(output).splitlines()]


def printed_errors(lines: list[str], folder: str) -> list[tuple[RaisedError, ...]]:
    """Return each exception that has a traceback, with those that led to it after it."""
    # What stands before it is an installer's indentation, or else an unfinished progress bar.
    heads = ((at, it.removesuffix(_START)) for at, it in enumerate(lines) if it.endswith(_START))
    starts = [(at, len(before) * before.isspace()) for at, before in heads]
    chains: list[tuple[RaisedError, ...]] = []
    for (at, indent), (end, _) in zip(starts, [*starts[1:], (len(lines), 0)], strict=False):
        if error := _error([line[indent:] for line in lines[at + 1 : end]], folder):
            is_link = chains and _LEADS_TO_NEXT.search("".join(lines[max(at - 2, 0) : at]))
            chains.append((error, *(chains.pop() if is_link else ())))
    return chains


def last_dump(lines: list[str], folder: str) -> Dump | None:
    """Return the stack of the thread that crashed, or else of the main one, which comes last."""
    fatal = [(at, found[1]) for at, line in enumerate(lines) if (found := _FATAL.search(line))]
    start, manner = fatal[-1] if fatal else (0, None)
    stacks: dict[str, list[tuple[str, str, str]]] = {}
    stack, libraries = list[tuple[str, str, str]](), list[str]()
    for line in lines[start:]:
        if thread := _THREAD.match(line):
            stack = stacks["crashed" if manner and thread[1] != "Thread" else "main"] = []
        elif (frame := _FRAME.fullmatch(line)) and ", in " not in line:
            stack.append((_unescaped(frame[1]), frame[2], frame[3] or ""))
        elif native := _NATIVE_FRAME.match(line):
            libraries.append(native[1])
    if not (stacks or manner):
        return None
    frames = frames_of(reversed(stacks.get("crashed") or stacks.get("main", [])), folder)
    inner = (it for it in libraries if not _SIGNAL_HANDLING.match(os.path.basename(it)))
    return Dump(frames, _SIGNALS.get(manner, _ABORT) if manner else None, next(inner, None))


def _error(lines: list[str], folder: str) -> RaisedError | None:
    """Return the exception in the lines that follow the head of a traceback."""
    end = next((at for at, line in enumerate(lines) if line[:1].strip()), len(lines))
    if not (raised := _RAISED.fullmatch("".join(lines[end : end + 1]).rstrip())):
        return None
    found = filter(None, map(_FRAME.fullmatch, lines[:end]))
    frames = frames_of(((it[1], it[2], it[3] or "<module>") for it in found), folder)
    # Nothing marks the end of a message, so it is taken up to an empty line.
    more = [*lines[end + 1 : end + _LONGEST_MESSAGE], ""]
    is_one_line = raised[2] and not raised[2].endswith((":", "."))
    message = "\n".join([raised[2] or "", *([] if is_one_line else more[: more.index("")])])
    error = RaisedError(type=raised[1], message=message, frames=frames)
    return replace(error, path=path[1]) if (path := _PATH_NAMED.match(message)) else error


def _full(file: str, folder: str) -> str:
    return os.path.normpath(os.path.join(folder, file)) if folder and file[0] != "<" else file


def _unescaped(file: str) -> str:
    """Return a path in which faulthandler has escaped each letter beyond ASCII."""
    if os.path.exists(file):
        return file
    return _ESCAPED.sub(lambda it: chr(int(it[0][2:], 16)), file)
