"""The manifest of an environment's pins. Repairs write it; the loader model reads it."""

import json
from collections.abc import Mapping
from os.path import join

import msgspec
from msgspec.structs import replace

from whycuda.model.base import Record
from whycuda.model.machine import OperatingSystem
from whycuda.model.shell import list_separator

MANIFEST_NAME = "whycuda-pins.json"
"""In site-packages, beside the start-up file that carries the pins out."""

FORMAT = 2
"""Since 2, a file in site-packages is named from there, so the environment can move."""


class Pin(Record, frozen=True):
    """Files opened by path, in order and in local scope, just before a module is imported."""

    modules: tuple[str, ...]
    paths: tuple[str, ...]


class PinManifest(Record, frozen=True, kw_only=True):
    format: int = FORMAT
    pins: tuple[Pin, ...] = ()
    variables: dict[str, str | None] = {}
    """Set as the interpreter starts, which is too late for the loader's own variables."""
    prepend: dict[str, tuple[str, ...]] = {}
    """Folders that then go first in each of these lists."""
    substitutes: tuple[tuple[str, str, str], ...] = ()
    """A variable, a value that it may have, and the one that it then gets. Taken in order."""

    def applied_to(self, environ: Mapping[str, str], os: OperatingSystem) -> dict[str, str]:
        """The variables that the interpreter has once it has started."""
        merged = {**environ, **self.variables}
        for name, old, new in self.substitutes:
            if merged.get(name) == old:
                merged[name] = new
        separator = list_separator(os)
        for name, folders in self.prepend.items():
            others = (merged.get(name) or "").split(separator)
            kept = [folder for folder in others if folder and folder not in folders]
            merged[name] = separator.join([*folders, *kept])
        return {name: value for name, value in merged.items() if value is not None}


def decode_manifest(data: bytes, site_packages: str) -> PinManifest:
    """Of any format, with every path in full. Raises `ValueError` for a damaged one."""
    try:
        # The standard library's JSON carries file names that are not UTF-8; msgspec's does not.
        manifest = msgspec.convert(json.loads(data), PinManifest)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(str(error)) from None
    pins = (
        Pin(pin.modules, tuple(join(site_packages, path) for path in pin.paths))
        for pin in manifest.pins
    )
    return replace(manifest, pins=tuple(pins))
