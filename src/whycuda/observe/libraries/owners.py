"""Which pip, conda or dpkg package a file belongs to, and whether it is still that package's."""

import os
import re
from collections.abc import Mapping
from functools import cache, cached_property

from whycuda.loaders.view import FileView
from whycuda.model.lists import grouped
from whycuda.model.observed.libraries import Owner
from whycuda.model.observed.target import Package
from whycuda.observe.installed.packages import LibrarySizes

_DPKG = "/var/lib/dpkg"
_CONCERNS_GPU = re.compile(
    r"(cuda|libcu(?!rl|ps)|libnccl|libnv|libnpp|nvidia|libstdc\+\+6|libc6:).*\.list"
)
_VERSION_IN_PARAGRAPH = re.compile(r"(?:\n.+)*?\nVersion: (.+)")


class Owners:
    def __init__(self, view: FileView, packages: Mapping[Package, LibrarySizes]) -> None:
        self._view, self._dpkg_version = view, cache(self._read_dpkg_version)
        self._claims: dict[str, list[tuple[Package, int | None]]] = {}
        for package, listed in packages.items():
            for path, size in listed.items():
                self._claims.setdefault(self._view.entry_key(path), []).append((package, size))

    def _claims_on(self, path: str) -> list[tuple[Package, int | None]]:
        real = os.path.normcase(self._view.real_path(path))
        return self._claims.get(self._view.entry_key(path)) or self._claims.get(real, [])

    def packages_of(self, path: str) -> list[Package]:
        """Return the pip and conda packages that list a file."""
        return [package for package, _ in self._claims_on(path)]

    def of(self, path: str) -> tuple[Owner, ...]:
        real = self._view.real_path(path)
        if claims := self._claims_on(path):
            actual = self._view.size(path)
            return tuple(
                Owner(it.manager, it.name, it.version, size == actual if size else None)
                for it, size in claims
            )
        name = self._dpkg_owner(real) if real.startswith(("/usr/", "/lib", "/opt/")) else None
        return (Owner("dpkg", name, self._dpkg_version(name)),) if name else ()

    def _dpkg_owner(self, real: str) -> str | None:
        namesakes = self._dpkg_files.get(os.path.basename(real), [])
        return next((name for path, name in namesakes if self._view.entry_key(path) == real), None)

    @cached_property
    def _dpkg_files(self) -> dict[str, list[tuple[str, str]]]:
        """Each library's path and package, by the name of its file."""
        listings = filter(_CONCERNS_GPU.fullmatch, self._view.listing(f"{_DPKG}/info") or ())
        return grouped(
            (path.rpartition("/")[2], (path, listing.removesuffix(".list").partition(":")[0]))
            for listing in sorted(listings, reverse=True)
            for path in self._view.read_text(f"{_DPKG}/info/{listing}").splitlines()
            if ".so" in path
        )

    @cached_property
    def _dpkg_status(self) -> str:
        return "\n" + self._view.read_text(f"{_DPKG}/status")

    def _read_dpkg_version(self, name: str) -> str:
        start = self._dpkg_status.find(f"\nPackage: {name}\n")
        version = _VERSION_IN_PARAGRAPH.match(self._dpkg_status, start) if start >= 0 else None
        return version[1] if version else ""
