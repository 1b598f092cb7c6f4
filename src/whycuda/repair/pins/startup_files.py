"""Stores a manifest of pins, with the two files that carry it out without whycuda."""

import json
import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from whycuda.host.files import read_or_empty
from whycuda.model.observed.target import Target
from whycuda.model.pins import conditions
from whycuda.model.pins.manifest import FORMAT, MANIFEST_NAME, PinManifest
from whycuda.repair.disk.changes import Change, StepError, WriteFile
from whycuda.repair.disk.environment import site_packages_of
from whycuda.repair.pins.source import script, without_types
from whycuda.repair.pins.start_lines import FOR_COPIES, FOR_PACKAGES, start_file

START_NAME = "whycuda-pins.pth"
LOADER_NAME = "whycuda-pins.py"
"""No `import` can name it, so it leaves no bytecode."""

_FOR_LIBRARIES = (conditions.library_group, conditions.still_required, conditions.library_lapses)


def read_manifest(site_packages: str) -> PinManifest:
    """Return the manifest, or an empty one in place of a damaged one, which pins nothing."""
    path = os.path.join(site_packages, MANIFEST_NAME)
    try:
        manifest = PinManifest.decode(read_or_empty(path), site_packages)
    except ValueError:
        return PinManifest()
    if manifest.format > FORMAT:
        raise StepError(f"{path} was written by a newer whycuda; upgrade to change it")
    return manifest


def install_pins(target: Target, manifest: PinManifest) -> list[Change]:
    """Return the changes that store the manifest, and have the target's Python carry it out."""
    return pin_files(site_packages_of(target), manifest) + _enable_pth_files(target)


def _enable_pth_files(target: Target) -> list[Change]:
    """Return the change by which an embedded Python reads `.pth` files: `import site`."""
    if target.reads_pth_files or not target.path_file:
        return []
    content = Path(target.path_file).read_bytes()
    end = b"\r\n" if b"\r\n" in content else b"\n"
    gap = b"" if content.endswith(b"\n") else end
    return [WriteFile(target.path_file, content + gap + b"import site" + end)]


def pin_files(site_packages: str, manifest: PinManifest) -> list[Change]:
    """Return the changes that write the manifest, its loader and the `.pth` file."""
    loader = (
        script("pins_at_import.py"),
        script("pins_files.py"),
        without_types(*FOR_PACKAGES, *FOR_COPIES, *_FOR_LIBRARIES),
    )
    texts = {
        LOADER_NAME: "\n\n".join(loader),
        MANIFEST_NAME: _manifest_file(site_packages, manifest),
        START_NAME: start_file(site_packages, manifest),
    }
    return [
        WriteFile(os.path.join(site_packages, name), text.encode("ascii"))
        for name, text in texts.items()
    ]


def _manifest_file(site_packages: str, manifest: PinManifest) -> str:
    own = os.path.join(site_packages, "")
    pins = (
        replace(pin, paths=tuple(path.removeprefix(own) for path in pin.paths))
        for pin in manifest.pins
    )
    stored = replace(manifest, format=FORMAT, pins=tuple(pins))
    return json.dumps(msgspec.to_builtins(stored), indent=2) + "\n"
