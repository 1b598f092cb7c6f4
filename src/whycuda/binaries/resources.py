"""The resources of a PE file that bear on loading: its version and its manifest."""

import re
import struct
from collections.abc import Callable

from whycuda.model.versions import dotted

VERSION, MANIFEST = 16, 24

_IS_FOLDER = 1 << 31
_MAX_RESOURCE = 1 << 16
_FIXED_INFO = rb"(?s)\xbd\x04\xef\xfe.{4}(.{8})"
_DESCRIPTION = "FileDescription\0+([^\0]*)"
_ASSEMBLY = r"dependentAssembly[^<]*<(?:\w+:)?assemblyIdentity\b[^>]*?\bname\s*=\s*[\"']([\w.+ -]+)"


def first_of_kind(read: Callable[[int, int], bytes], root: int, kind: int) -> bytes:
    """Return the first resource of a kind. They lie three folders deep: kind, name and language."""
    place = 0
    try:
        for wanted in (kind, None, None) if root else ():
            count = sum(struct.unpack("<12xHH", read(root + place, 16)))
            entries = struct.iter_unpack("<II", read(root + place + 16, 8 * count))
            place = next(to for name, to in entries if wanted in (name, None)) & ~_IS_FOLDER
        address, size = struct.unpack("<II", read(root + place, 8))
    except (struct.error, StopIteration):
        return b""
    return read(address, min(size, _MAX_RESOURCE))


def file_version(resource: bytes) -> str | None:
    if not (fixed := re.search(_FIXED_INFO, resource)):
        return None
    minor, major, revision, build = struct.unpack("<4H", fixed[1])
    return dotted((major, minor, build, revision))


def description(resource: bytes) -> str:
    stated = re.search(_DESCRIPTION, resource.decode("utf-16-le", "replace"))
    return stated[1] if stated else ""


def assemblies(manifest: bytes) -> tuple[str, ...]:
    return tuple(re.findall(_ASSEMBLY, manifest.replace(b"\0", b"").decode("latin-1")))
