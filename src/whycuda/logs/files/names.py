"""Which files of a folder or an archive are logs.

The others stay unread, since source code and manuals name errors that never happened.
"""

import re
from collections.abc import Iterable

MOST_LOGS = 10_000

_PACKING_OR_ROTATION = re.compile(r"(?:\.(?:gz|xz|bz2|zst)|[.-]\d[\d_.-]{0,30})+$")
_LOG = re.compile(
    r".*\.(?:log|txt|out|err|stdout|stderr|ipynb|zip|tar|tgz|[oe]\d+|info|warning|error)"
    r"|(?:[^.]*[_-])?(?:(?:sys)?logs?|(?:std)?(?:out|err)|output|errors?|messages|dmesg|console"
    r"|journal|rank\d*)(?:[_-][^.]*)?(?:\.(?:csv|jsonl?))?"
)
_NOT_LOG = re.compile(
    r"(?:readme|licen[cs]e|changelog|changes|requirements|cmakelists)(?![a-z])|\."
)
_PACKAGE_FOLDERS = ("site-packages", "dist-packages", "node_modules", "__pycache__", "__MACOSX")


def is_log_path(path: str) -> bool:
    """Whether a relative path, with slashes of either kind, is that of a log."""
    *folders, name = re.split(r"[/\\]", path)
    name = _PACKING_OR_ROTATION.sub("", name[:255].lower())
    is_log = _LOG.fullmatch(name) and not _NOT_LOG.match(name)
    return bool(is_log) and all(map(may_hold_logs, folders))


def may_hold_logs(folder_name: str) -> bool:
    is_hidden = folder_name.startswith(".") and folder_name not in (".", "..")
    return not is_hidden and folder_name not in _PACKAGE_FOLDERS


def in_natural_order(paths: Iterable[str]) -> list[str]:
    """Sort so that `rank2` comes before `rank10`."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda it: it[0].zfill(20), path))
