"""The systems that stand alone. Each module is named after the package that it examines.

It has a `TITLE` and `examine(site, folder)`, and is imported only where that package is installed.
"""

import os

_FIRST = ("tensorflow", "jax", "cupy", "onnxruntime")
_FILES = sorted(file for file in os.listdir(os.path.dirname(__file__)) if file.endswith(".py"))

NAMES = tuple(dict.fromkeys([*_FIRST, *(file[:-3] for file in _FILES if file[0].isalpha())]))
"""In the order of the report."""
