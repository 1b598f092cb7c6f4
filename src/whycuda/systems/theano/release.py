"""An installed release: the keys that its source declares, and what it takes from NumPy."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from whycuda.sdk.files import Site, assigned, numpy_version
from whycuda.sdk.records import Mismatch
from whycuda.sdk.versions import numbers, release

from .facts import Backend
from .release_table import NEVER_RELEASED

TITLES = {"theano": "Theano", "aesara": "Aesara", "pytensor": "PyTensor"}

_VERSION_NAMES = ("short_version", "version", "__version__")
_VERSION_PARTS = ("MAJOR", "MINOR", "MICRO")
_DECLARATION = re.compile(r"""(?:AddConfigVar|config\.add)\(\s*["']([\w.]+)["']\s*,""")
_TEXT = r"""\s*["'][^"'\n]*["']\s*"""
_CHOICES = re.compile(
    rf"EnumStr\(((?:{_TEXT},?|\s*\[(?:{_TEXT},?)*\s*\],?)+)\s*(?:\)|allow_override|mutable)"
)
_QUOTED = re.compile(r"""["']([^"']*)["']""")
_NAMED_CHOICES = re.compile(r"EnumStr\(\*(\w+)\)")
_WITHDRAWN = re.compile(r"ConfigParam\([^()]*filter=(?:safe_no_dnn_|deprecated_gpuarray_sync)")
_MODES = re.compile(r"def _?filter_mode\(val\):\s*(?:if val in|str_options =) \[([^\]]*)\]")
_ALIAS = re.compile(r"\b(np|numpy)\.complex\(")
_NUMBERS = {"IntParam": "int", "FloatParam": "float"}
_BOOLEANS = ("True", "False", "true", "false", "1", "0")
_PRECISIONS = ("float32", "float64", "float16", "32", "64", "16")
# Before 0.8 a key is declared in the module that uses it, and a few still are.
_DECLARING = (
    *("configdefaults", "link/c/cmodule", "scan_module/scan_op", "sandbox/gpuarray/__init__"),
    *(f"compile/{name}" for name in ("debugmode", "mode", "profilemode", "profiling")),
    *(f"gof/{it}" for it in ("cc", "cmodule", "compiledir", "compilelock", "opt", "optdb", "vm")),
    *(f"sandbox/cuda/{name}" for name in ("__init__", "dnn", "nvcc_compiler")),
    *(f"tensor/{name}" for name in ("blas", "nnet/sigm", "opt")),
    "tests/unittest_tools",
)

Takes = dict[str, Any]
"""The fields of a `ConfigEntry` that say what its key accepts."""


class InstalledRelease:
    """An installed Theano, Aesara or PyTensor, read from its source."""

    def __init__(self, site: Site, module: str, folder: str) -> None:
        self._site, self.module, self.folder = site, module, folder
        self.package = next(iter(site.providers(folder, module, f"{module}-pymc")), None)
        self.version = self._version()
        self.numbers = numbers(self.version)
        self.separator = "." if module == "theano" and self.numbers < (1, 1) else "__"

    def read(self, name: str) -> str:
        return self._site.view.read_text(os.path.join(self.folder, name))

    def _version(self) -> str | None:
        files = ("generated_version.py", "_version.py", "version.py", "__init__.py")
        stated = [assigned(self.read(file), key) for file in files for key in _VERSION_NAMES]
        stated.append(self.package.version if self.package else None)
        checkout = self.read(os.path.join(os.pardir, "setup.py"))
        stated.append(".".join(assigned(checkout, part) or "" for part in _VERSION_PARTS))
        return next(filter(numbers, stated), None)

    @cached_property
    def backends(self) -> tuple[Backend, ...]:
        is_theano = self.module == "theano"
        is_early = is_theano and () < self.numbers < (0, 10)
        if is_early or self._site.glob(self.folder, "sandbox/cuda/nvcc_compiler.py"):
            return "cpu", "gpu", "cuda", "opencl"
        if is_theano or self._site.glob(self.folder, "gpuarray/dnn.py"):
            return "cpu", "cuda", "opencl"
        return ("cpu",)

    @cached_property
    def main_keys(self) -> dict[str, Takes]:
        """Return the keys that every import reads, or none if the source is not there."""
        keys: dict[str, Takes] = {}
        for key, takes in _declarations(self.read("configdefaults.py")):
            keys[key] = {} if key in keys else takes  # declared twice, under some condition
        return keys

    @cached_property
    def all_keys(self) -> frozenset[str]:
        sources = (self.read(f"{module}.py") for module in _DECLARING)
        return frozenset(key for source in sources for key, _ in _declarations(source))

    def knows(self, key: str) -> bool:
        """Whether this release reads a configuration key."""
        if self.main_keys:
            return key in self.main_keys or key in self.all_keys
        # With only bytecode installed, a key counts unless it is known to be dead.
        dead = [NEVER_RELEASED, *["nvcc.", "lib.cnmem"] * ("gpu" not in self.backends)]
        dead += ["device", "cuda.", "dnn."] * (self.module == "pytensor")
        return not key.startswith(tuple(dead))

    def numpy_mismatches(self) -> Iterator[Mismatch]:
        """Yield its use of aliases that NumPy has dropped. Many people have patched those out."""
        site, numpy = self._site, numpy_version(self._site) or ""
        if release(numpy) < (1, 24) or not _ALIAS.search(self.read("tensor/basic.py")):
            return
        scipy = site.package("scipy")
        needs_later = bool(scipy and release(scipy.version) >= (1, 16))  # NumPy 1.25, from there on
        consequence = "it fails at `np.bool` or `np.complex`"
        if release(site.target.python_version) >= (3, 12):
            consequence += ", and such a NumPy needs Python 3.11 or earlier"
        yield Mismatch(
            package=self.package.name if self.package else self.module,
            other="NumPy",
            wanted="1.23 or earlier",
            found=numpy,
            consequence=consequence,
            install=("numpy<1.24", *["scipy<1.16"] * needs_later),
        )

    def lacks_blas_record(self) -> bool:
        """Whether its default for `blas.ldflags` needs a record that this NumPy does not have."""
        numpy = self._site.folder_of("numpy")
        record = numpy and self._site.view.read_text(os.path.join(numpy, "distutils/__config__.py"))
        sources = map(self.read, ("configdefaults.py", "link/c/cmodule.py"))
        is_asked = any("__config__.blas_opt_info" in source for source in sources)
        return bool(is_asked and record and not re.search(r"^blas_opt_info *=", record, re.M))


def _declarations(source: str) -> Iterator[tuple[str, Takes]]:
    if "AddConfigVar(" not in source and "config.add(" not in source:
        return
    source = re.sub(r"(?m)^\s*#.*", "", source)
    _, *pieces = _DECLARATION.split(source)
    for name, rest in zip(pieces[::2], pieces[1::2], strict=True):
        found = re.search(r"\b(\w+Param|EnumStr)\(", rest)
        kind, call = (found[1], rest[found.start() :]) if found else ("", "")
        listed = _CHOICES.match(call) or (_MODES.search(source) if name == "mode" else None)
        allowed = tuple(_QUOTED.findall(listed[1])) if listed else ()
        if named := _NAMED_CHOICES.match(call):
            allowed = _constant(source, named[1])
        if name == "floatX":
            allowed = _PRECISIONS
        elif kind == "BoolParam":
            allowed = _BOOLEANS
        withdrawn = bool(_WITHDRAWN.match(call))
        takes = {"allowed": allowed, "number": _NUMBERS.get(kind), "withdrawn": withdrawn}
        yield name.replace("__", "."), takes


def _constant(source: str, name: str, depth: int = 2) -> tuple[str, ...]:
    """Return a constant's texts, if it is a tuple of them with perhaps another constant added."""
    found = re.search(rf"^{name} = \(((?:{_TEXT},?)+)\s*\)(?: \+ (\w+))?$", source, re.M)
    if not (found and depth):
        return ()
    own = tuple(_QUOTED.findall(found[1]))
    added = _constant(source, found[2], depth - 1) if found[2] else ()
    return own + added if added or not found[2] else ()
