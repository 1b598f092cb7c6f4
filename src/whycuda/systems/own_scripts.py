"""What the user's scripts and notebooks under the working folder plainly do. They are never run."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from whycuda.loaders.view import FileView
from whycuda.systems.site import Site

_MOST_SCRIPTS, _MOST_FOLDERS = 500, 100
_LARGEST = 4 << 20
_SIGNS_OF_INSTALLED_CODE = ("pyvenv.cfg", "conda-meta", ".dist-info")


def script_that_calls(site: Site, function: str) -> str | None:
    """The nearest one with such a call outside a comment, as named from the working folder."""
    view, folder = site.view, site.target.working_folder
    for path in islice(_scripts(view, folder), _MOST_SCRIPTS):
        status = view.status(path)
        text = view.read_text(path) if status and status.st_size <= _LARGEST else ""
        if function in text and re.search(rf"^[^#\n]*(?<!def )\b{function}\(", text, re.M):
            return os.path.relpath(path, folder)
    return None


def _scripts(view: FileView, top: str) -> Iterator[str]:
    folders = [top]
    for folder in folders:  # it grows meanwhile, so the nearest come first
        names = view.names(folder)
        if folder != top and any(name.endswith(_SIGNS_OF_INSTALLED_CODE) for name in names):
            continue
        for name in names:
            path = os.path.join(folder, name)
            if name.endswith((".py", ".ipynb")):
                yield path
            elif "." not in name and len(folders) < _MOST_FOLDERS and view.is_folder(path):
                folders.append(path)
