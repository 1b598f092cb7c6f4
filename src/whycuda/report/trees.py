"""Which library loads which, as text."""

import re
from collections.abc import Iterator

from whycuda.model.trees import Branch, FileCopy, LoadTree
from whycuda.report.text import home_as_tilde, styled

_COLOURS = {"ok": None, "warning": "yellow", "error": "red"}
_MOST_SYMBOLS = 3


def tree_lines(tree: LoadTree, home: str = "") -> Iterator[str]:
    yield styled(f"{tree.title} loads:", bold=True)
    for branch in tree.branches:
        indent = "  " * (branch.depth + 1)
        words = [branch.name, _described(branch.file) if branch.file else ""]
        words.append(f"[{branch.problem}]" if branch.problem else "")
        line = indent + home_as_tilde("  ".join(filter(None, words)), home)
        yield styled(line, _COLOURS[branch.state])
        for detail in _details(branch):
            yield styled(f"{indent}    {home_as_tilde(detail, home)}", dim=True)


def short_folder(copy: FileCopy) -> str:
    folder = re.sub(r"[/\\][^/\\]*$", "", copy.path)
    return re.sub(r".*[/\\](site|dist)-packages(?=[/\\])", "…", folder)


def _described(copy: FileCopy) -> str:
    return "  ".join(filter(None, (copy.version, short_folder(copy), f"({copy.route})")))


def _details(branch: Branch) -> Iterator[str]:
    yield from (f"hidden    {_described(copy)}" for copy in branch.hidden)
    yield from (f"lacks     {name}" for name in branch.lacks[:_MOST_SYMBOLS])
    if more := branch.lacks[_MOST_SYMBOLS:]:
        yield f"          and {len(more)} more"
    if branch.state != "ok":
        yield from (f"searched  {folder}" for folder in branch.searched)
