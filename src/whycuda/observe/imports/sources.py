"""Reads a package's Python files for an import of something that the environment does not have.

This only raises a doubt, which a real import then settles. So it reads with patterns, where
parsing every file would cost a healthy environment more than the rest of the check.
"""

import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, islice

from whycuda.host.text import decode
from whycuda.loaders.view import MAX_TEXT
from whycuda.observe.loads.site import Site

MOST_FILES = 150
_HEAD = 6000
_AFTER_NAME = re.compile(r"|\.py|(?:\.[\w-]+)?\.(?:so|pyd)")
# A pattern that starts with a line's end is found several times faster than one with `^`.
_IMPORT = re.compile(
    r"\n( {0,4})(?:from +([\w.]+) +import +(?:\(([^)]*)\)|([\w, ]+|\*))|import +([\w.]+))"
)
_UNINDENTED = re.compile(r"\n[^\s#)]")
_BRANCH = re.compile(r"(?:if|elif|else)\b.*")
# Such a branch does not run, or is meant for other releases and systems than those that are here.
_NOT_FOR_HERE = re.compile(r"TYPE_CHECKING|__main__|False|(?i:version|platform)|os\.name")
_LONG_STRING = re.compile(r"(\"\"\"|''').*?\1", re.S)
# A module that supplies names lazily mostly lists them, so `__getattr__` hides none.
_NAMES_UNSEEN = re.compile(r"import \*|globals\(\)\.update|globals\(\)\[\w+\] =|exec\(")
_EXTENDS_PATH = re.compile(r"\nsys\.path\.(?:insert|append|extend)\(")
_REMOVED = ("distutils", "imp")


class Sources:
    """Looks up imports, and remembers each, since most files import the same few modules."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._places: dict[str, list[str]] = {"": list(site.target.import_path)}
        self._text_of = cache(site.view.read_text)
        self._is_absent, self._file_of = cache(self._lacks), cache(self._own_file)

    def imports_something_absent(self, module: str, most_files: int = MOST_FILES) -> bool:
        """Follow the statements that run on `import module`, within the package's own files."""
        site, top = self._site, module.partition(".")[0]
        if not (folder := site.folder_of(top) or next(iter(site.on_import_path(top)), None)):
            return False
        first = {os.path.join(folder, "__init__.py"): top} | self._own_files(folder, module, ())
        queue, queued = [(path, package, True) for path, package in first.items()], set(first)
        for path, package, is_reached in islice(queue, most_files):
            text = self._head_of(path)
            if _EXTENDS_PATH.search(text):
                return False  # what it imports from here on may lie anywhere
            for target, names, is_sure in _statements(text, package):
                if target.partition(".")[0] != top:
                    if self._is_absent(target, names, is_sure and is_reached):
                        return True
                elif len(queue) < most_files:
                    own, will_run = self._own_files(folder, target, names), is_sure and is_reached
                    queue += ((it, own[it], will_run) for it in own if it not in queued)
                    queued.update(own)
        return False

    def _head_of(self, path: str) -> str:
        """Return the part of the file in which its imports mostly are, after a line's end."""
        most = MAX_TEXT if path.endswith("__init__.py") else _HEAD
        data = self._site.view.read_bytes(path, most)
        text = "\n" + decode(data).replace("\r\n", "\n")
        return text if len(data) < most else text[: text.rfind("\n\n") + 1]

    def _own_files(self, folder: str, target: str, names: tuple[str, ...]) -> dict[str, str]:
        """Return the files that the statement runs, each with the package that it is a part of."""
        packages = list(accumulate(target.split("."), "{}.{}".format))[1:]
        modules = (*packages, *(f"{target}.{name}" for name in names))
        return dict(filter(None, (self._file_of(folder, module) for module in modules)))

    def _own_file(self, folder: str, module: str) -> tuple[str, str] | None:
        view, stem = self._site.view, os.path.join(folder, *module.split(".")[1:])
        if view.has_entry(stem) and view.has_entry(path := os.path.join(stem, "__init__.py")):
            return path, module
        return (f"{stem}.py", module.rpartition(".")[0]) if view.has_entry(f"{stem}.py") else None

    def _lacks(self, target: str, names: tuple[str, ...], is_sure: bool) -> bool:
        site, (top, *parts) = self._site, target.split(".")
        if top in site.editable or (top in sys.stdlib_module_names and top not in _REMOVED):
            return False
        if not self._places_of(top):  # a branch mostly asks whether the package is there
            is_shimmed = top == "distutils" and site.folder_of("setuptools")
            return is_sure and not (is_shimmed or is_in_working_folder(site, top))
        module = top
        for part in parts:
            if not self._places_of(f"{module}.{part}"):
                return not self._may_define(module, part, as_module=True)
            module = f"{module}.{part}"
        return any(
            not self._may_define(module, name) and not self._places_of(f"{module}.{name}")
            for name in names
        )

    def _places_of(self, module: str) -> list[str]:
        """Return the folders and files that could provide the module."""
        if module not in self._places:
            parent, _, name = module.rpartition(".")
            self._places[module] = [
                os.path.join(folder, entry)
                for folder in self._places_of(parent)
                for entry in sorted(
                    entry
                    for entry in self._site.view.listing(folder) or ()
                    if entry.startswith(name) and _AFTER_NAME.fullmatch(entry, len(name))
                )
            ]
        return self._places[module]

    def _may_define(self, module: str, name: str, *, as_module: bool = False) -> bool:
        """Whether the module could supply the name, though no file has it."""
        places = self._places_of(module)
        if any(place.endswith((".so", ".pyd")) for place in places):
            return True  # a folder beside it holds only its stubs
        is_package = not places[0].endswith(".py")
        if as_module and not is_package:
            return True
        text = self._text_of(os.path.join(places[0], "__init__.py") if is_package else places[0])
        return _has_word(text, name) or (not as_module and bool(_NAMES_UNSEEN.search(text)))


def _has_word(text: str, word: str) -> bool:
    """Whether the text holds the whole word. Compiling a pattern for each would be slower."""
    start = text.find(word)
    while start >= 0:
        around = text[max(start - 1, 0) : start] + text[start + len(word) : start + len(word) + 1]
        if not any(letter.isalnum() or letter == "_" for letter in around):
            return True
        start = text.find(word, start + 1)
    return False


def is_in_working_folder(site: Site, module: str) -> bool:
    stem = os.path.join(site.target.working_folder, module)
    return site.view.is_file(f"{stem}.py") or site.view.is_folder(stem)


def _statements(text: str, package: str) -> Iterator[tuple[str, tuple[str, ...], bool]]:
    """Yield each import at the top level or in a branch there, and whether it is sure to run."""
    text = _LONG_STRING.sub("''", text)
    for match in _IMPORT.finditer(text):
        indent, source, bracketed, plain, whole = match.groups()
        if indent and not _is_in_branch(text, match.start(1)):
            continue
        target = source or whole
        if dots := len(target) - len(target.lstrip(".")):
            target = ".".join(filter(None, (package.rsplit(".", dots - 1)[0], target[dots:])))
        listed = re.sub(r"#.*", "", bracketed or plain or "")
        yield target, tuple(re.findall(r"(?:^|,)\s*(\w+)", listed)), not indent


def _is_in_branch(text: str, position: int) -> bool:
    """Whether the line is under an `if` at the top level that is likely to let it run."""
    while position >= 0:
        position = text.rfind("\n", 0, position)
        if position < 0 or _UNINDENTED.match(text, position):
            head = _BRANCH.match(text, position + 1)
            if not head or _NOT_FOR_HERE.search(head[0]):
                return False
            if head[0].startswith("if"):
                return True
    return False
