"""Keeps untrusted text harmless on a terminal, and styles it."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

import click

from whycuda.model.findings import FileLines, PinSummary, Shell

MARKS = {
    "error": ("✗", "red"),
    "warning": ("!", "yellow"),
    "note": ("·", None),
    "ok": ("✓", "green"),
    "unchecked": ("?", None),
}
SHELL_TITLES = {"cmd": "the Command Prompt", "powershell": "PowerShell"}
# Control characters, those that reverse the reading direction, and undecodable bytes.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_WINDOWS_PATH = r"(?:\b[A-Za-z]:|~)\\(?:[^\\:;,`\"]{1,80}\\)+"
_CODE = re.compile("`[^`]*`")
_NARROWEST = 30


def printable(text: str) -> str:
    """Return the text as one line, with every control character spelled out."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda match: ascii(match[0])[1:-1], text.replace("\t", " "))


def styled(text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Return a printable text with its style, which `click.echo` removes outside a terminal."""
    return click.style(printable(text), fg=colour, bold=bold or None, dim=dim or None)


def wrapped(text: str, width: int, lead: str = "") -> list[str]:
    """Return a text's wrapped lines. A Windows path and short code stay whole, to be copied."""
    width = max(width, _NARROWEST)

    def unbreakable(part: re.Match[str]) -> str:
        return part[0].replace(" ", "\0")

    def unbreakable_if_short(code: re.Match[str]) -> str:
        return unbreakable(code) if len(code[0]) <= (width - len(lead)) // 2 else code[0]

    lines = textwrap.wrap(
        _CODE.sub(unbreakable_if_short, re.sub(_WINDOWS_PATH, unbreakable, printable(text))),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]


def wrapped_unless_path(text: str, width: int, lead: str = "") -> list[str]:
    """Wrap a text, unless it may hold a path: nothing tells where a path with spaces ends."""
    return [lead + printable(text)] if "/" in text or "\\" in text else wrapped(text, width, lead)


def beside_or_below(name: str, text: str, width: int, indent: str) -> list[str]:
    """Return a name with the text beside it if that fits, or else below. `name` ends with a gap."""
    if len(line := printable(name + text).rstrip()) <= width:
        return [line]
    return [printable(name).rstrip(), *wrapped(text, width, indent)]


def heading_lines(parts: Iterable[str], width: int) -> list[str]:
    """Return a bold heading, whose lines break only between two parts."""
    lines: list[str] = []
    for part in filter(None, parts):
        if lines and len(longer := f"{lines[-1]} · {part}") <= width:
            lines[-1] = longer
        else:
            lines.append(f"  {part}" if lines else part)
    fitted = (wrapped_unless_path(it.lstrip(), width, "  " * bool(n)) for n, it in enumerate(lines))
    return [styled(line, bold=True) for each in fitted for line in each]


def paragraphs(blocks: Iterable[Iterable[str]]) -> str:
    """Join blocks of lines with a blank line between them. An empty block leaves no gap."""
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def home_as_tilde(text: str, home: str) -> str:
    if len(home) < 2:
        return text
    # A command to paste stays whole, since no shell expands `~` in quotes, and cmd never does.
    pattern = rf"(`[^`]*whycuda[^`]*`)|(?<![\w/.-]){re.escape(home)}(?=[/\\])"
    return re.sub(pattern, lambda match: match[1] or "~", text)


def local_date(date: str | None) -> str:
    try:
        return f"{datetime.fromisoformat(date or '').astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError, OSError):
        return ""


def pin_words(pin: PinSummary) -> str:
    return f"{'pin in effect' if pin.state == 'active' else 'lapsed pin'}: {pin.what}; {pin.why}"


def file_lines(files: Sequence[FileLines], indent: int, home: str, then: bool) -> Iterator[str]:
    """Yield the lines to put in each file, with no label. `then` says that commands follow."""
    for each in files:
        yield " " * indent + styled(f"in {home_as_tilde(each.file, home)}:", dim=True)
        yield from command_lines(each.lines, {}, indent + 2)
    if files and then:
        yield " " * indent + styled("then run:", dim=True)


def command_lines(
    commands: Sequence[str], by_shell: Mapping[Shell, Sequence[str]], indent: int
) -> Iterator[str]:
    """Yield each command on a line of its own, with no label, so that it can be copied whole."""
    for shell, lines in by_shell.items():
        yield " " * indent + styled(f"in {SHELL_TITLES[shell]}:", dim=True)
        yield from command_lines(lines, {}, indent + 2)
    if not by_shell:
        yield from (" " * indent + styled(line, "cyan") for line in commands)
