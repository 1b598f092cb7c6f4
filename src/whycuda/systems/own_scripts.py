"""What the user's scripts and notebooks in the working folder plainly do. They are never run."""

import os
import re

from whycuda.systems.site import Site

_MOST_SCRIPTS = 200
_LARGEST = 4 << 20


def script_that_calls(site: Site, function: str) -> str | None:
    """The name of the first one with such a call outside a comment."""
    view, folder = site.view, site.target.working_folder
    names = [name for name in view.names(folder) if name.endswith((".py", ".ipynb"))]
    for name in names[:_MOST_SCRIPTS]:
        path = os.path.join(folder, name)
        status = view.status(path)
        text = view.read_text(path) if status and status.st_size <= _LARGEST else ""
        if function in text and re.search(rf"^[^#\n]*\b{function}\(", text, re.M):
            return name
    return None
