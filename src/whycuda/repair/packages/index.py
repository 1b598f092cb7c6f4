"""Asks the environment's own installer what its indexes hold. Nothing is installed."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from whycuda.host.files import is_root_in_users_folder
from whycuda.model.requirements import requirement_name
from whycuda.observe.installed.requirements import name_of, parse_requirement
from whycuda.repair.disk import files
from whycuda.repair.disk.changes import StepError
from whycuda.repair.packages.downloads import Downloads
from whycuda.repair.packages.dry_runs import dry_run_command, would_install
from whycuda.repair.packages.installers import (
    OutOfTime,
    Unreachable,
    install_command,
    is_uv,
    run_for_target,
)

_LONGEST_QUESTION = 60
"""In seconds. A resolver that takes longer is walking back through every release."""
_NO_ANSWER = re.compile(r"No solution found|No matching distribution|ResolutionImpossible")
_UNBUILT = re.compile(r"Failed to (?:download and )?build `([\w.-]+==[^\s`]+)`")
_PINNED = re.compile(r"^([\w.-]+)==([^\s;]+)", re.M)
_PIP_LISTS = re.compile(r"(?:^Available|\(from) versions: ([^)\n]*)", re.M)
_UPLOADED = re.compile(r"upload-time = (\d{4}-\d\d-\d\d)")
_WHEELS_ONLY = ("--only-binary", ":all:")
_NOT_IN_AN_OLD_PIP = re.compile(r'unknown command "index"|no such option: --(dry-run|break-)')
_PYLOCK = "pylock.toml"
_NO_RELEASE = "0.0.0.0.0.1"


class _OldPip(StepError):
    """pip lists releases since 21.2, and has a dry run since 22.2. Ubuntu 22.04's is 22.0."""


class Index:
    """The user's configured indexes, or the one at `url`. Each method may raise `StepError`."""

    def __init__(self, downloads: Downloads, url: str | None = None) -> None:
        self._downloads, self.url = downloads, url
        self._install = install_command(downloads.target)
        self._is_uv = is_uv(self._install)

    def newest(
        self, name: str, versions: SpecifierSet, *, by: date | None = None, source: bool = False
    ) -> Version | None:
        """Return the newest of these releases with a wheel for this Python, or with `source` any.

        With `by`, it must have been out on that day, which only uv can tell.
        """
        options = () if source else _WHEELS_ONLY
        if not self._is_uv:
            listed = () if by else self._listed_by_pip(name, options)
            return max(versions.filter(listed), default=None)
        dated = ("--exclude-newer", by.isoformat()) if by else ()
        pinned = _PINNED.search(self._compiled(f"{name}{versions}", *options, *dated))
        found = Version(pinned[2]) if pinned else None
        # uv falls back on a pre-release where the range holds nothing else.
        return None if found and found.is_prerelease else found

    def oldest(self, name: str, versions: SpecifierSet) -> Version | None:
        """Return the oldest of these releases with a wheel for this Python."""
        if not self._is_uv:
            return min(versions.filter(self._listed_by_pip(name, _WHEELS_ONLY)), default=None)
        lowest = self._compiled(f"{name}{versions}", *_WHEELS_ONLY, "--resolution", "lowest")
        return Version(pinned[2]) if (pinned := _PINNED.search(lowest)) else None

    def release_date(self, name: str, version: str) -> date | None:
        """Return the day on which a release came out, if the installer and the index tell it."""
        with suppress(StepError):  # an older uv lacks this format
            lock = self._is_uv and self._compiled(f"{name}=={version}", "--format", _PYLOCK)
            return min(map(date.fromisoformat, _UPLOADED.findall(lock or "")), default=None)
        return None

    def resolve(
        self,
        wanted: Sequence[str],
        limits: Sequence[str],
        from_source: Collection[str] = (),
        *,
        by: date | None = None,
    ) -> dict[str, str] | None:
        """Return the releases that the installer would put in, or None if none suit each other."""
        words = dry_run_command(self._downloads.target)
        words += [*_WHEELS_ONLY, *(f"--no-binary={it}" for it in sorted(from_source))]
        words += ("--exclude-newer", by.isoformat()) if by and self._is_uv else ()
        words += ["--break-system-packages"] * self._downloads.target.externally_managed
        try:
            answer = self._ask([*words, *wanted], limits, self._as_constraints)
        except OutOfTime:
            return None
        except _OldPip:
            return self._newest_of_each(wanted, limits, from_source)
        if answer is None:
            return None
        return {name: it for name, it in would_install(answer.splitlines()).items() if it}

    def _as_constraints(self, file: Path) -> list[str]:
        # Many releases of uv cut this option's value at each space, which an address lacks.
        return ["--constraint", file.absolute().as_uri() if self._is_uv else str(file)]

    def _newest_of_each(
        self, wanted: Sequence[str], limits: Sequence[str], from_source: Collection[str]
    ) -> dict[str, str] | None:
        """Return the releases that suit the limits, with no regard for what those need in turn."""
        stated = list(filter(None, map(parse_requirement, (*wanted, *limits))))
        chosen = {}
        for name in map(requirement_name, wanted):
            versions = SpecifierSet(
                ",".join(str(it.specifier) for it in stated if name_of(it) == name)
            )
            if not (newest := self.newest(name, versions, source=name in from_source)):
                return None
            chosen[name] = str(newest)
        return chosen

    def _compiled(self, requirement: str, *options: str) -> str:
        words = [self._install[0], "pip", "compile", "--python", self._downloads.target.executable]
        words += ["--no-deps", "--no-header", *options]

        def as_source(file: Path) -> list[str]:
            # Otherwise uv would overwrite the `output-file` of the user's settings.
            answer = _PYLOCK if _PYLOCK in options else "answer.txt"
            return [str(file), "--output-file", str(file.with_name(answer))]

        return self._ask(words, [requirement], as_source) or ""

    def _listed_by_pip(self, name: str, options: Sequence[str]) -> list[Version]:
        pip = self._install[:2]
        try:
            answer = self._ask([*pip, "index", "versions", *options, name])
        except _OldPip:  # it lists them as it refuses one that does not exist
            options = (*options, "--no-deps", "--dest", self._downloads.scratch)
            answer = self._ask([*pip, "download", *options, f"{name}=={_NO_RELEASE}"])
        listed = []
        for version in "".join(_PIP_LISTS.findall(answer or "")).split(", "):
            with suppress(InvalidVersion):
                listed.append(Version(version))
        return listed

    def _ask(
        self,
        words: Sequence[str],
        lines: Sequence[str] = (),
        naming: Callable[[Path], list[str]] | None = None,
    ) -> str | None:
        """Return what the installer prints, or None if no release fits.

        The `lines` go into a file, and `naming` gives the further words that name it.
        """
        downloads = self._downloads

        def ask() -> str | None:
            command, printed = list(words), list[str]()
            if naming:
                file = Path(files.new_folder(downloads.scratch), "asked.txt")
                file.write_text("\n".join(lines), encoding="utf-8")
                command += naming(file)
            command += ["--index-url", self.url] if self.url else []
            command += ["--no-cache-dir"] * is_root_in_users_folder(os.path.expanduser("~"))
            try:
                run_for_target(
                    downloads.target, command, downloads.scratch, printed.append, _LONGEST_QUESTION
                )
            except Unreachable:
                raise Unreachable("the package index cannot be reached") from None
            except StepError:
                if any(map(_NOT_IN_AN_OLD_PIP.search, printed)):
                    raise _OldPip from None
                # uv builds a source archive only to read it, and older tools may yet build it.
                if "compile" in words and (unbuilt := _UNBUILT.search(" ".join(printed))):
                    return unbuilt[1]
                if not any(map(_NO_ANSWER.search, printed)):
                    raise
                if f"=={_NO_RELEASE}" not in words[-1]:
                    return None
            return "\n".join(map(str.strip, printed))

        return downloads.once((*words, self.url, tuple(lines)), ask)
